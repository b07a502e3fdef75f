// Imports ES modules from their source text, where there is no server to request them from.

const RELATIVE_IMPORT = / from "\.\/([\w-]+\.js)";$/gm;

/**
 * Import the module `entryName`, resolving its relative imports to object URLs.
 * @param {Record<string, string>} sources Source text by file name. Imports must have no cycle.
 * @param {string} entryName
 */
export function importModules(sources, entryName) {
  /** @type {Record<string, string>} */
  const urls = {};
  /** @returns {string} */
  const getUrl = (/** @type {string} */ name) => {
    if (name in urls) return urls[name];
    const source = sources[name].replace(RELATIVE_IMPORT, (_, path) => ` from "${getUrl(path)}";`);
    const blob = new Blob([source, `//# sourceURL=em-player/${name}`], { type: "text/javascript" });
    return (urls[name] = URL.createObjectURL(blob));
  };
  return import(getUrl(entryName));
}
