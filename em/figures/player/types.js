// The JSON that embed.py sends, and the types that several modules share.

/**
 * @typedef {[number, number]} Point
 * @typedef {[left: number, top: number, right: number, bottom: number]} Box
 * @typedef {{ left: number, top: number, width: number, height: number }} Rectangle
 * @typedef {{ foreground: string, background: string, font: string }} Theme
 */

/**
 * A position in the transition between two frames. `progress` runs from 0 to 1.
 * @typedef {{ from: number, to: number, progress: number }} Playhead
 */

/**
 * @typedef {object} EncodedTrack
 * @property {string} base64 The distinct states, concatenated.
 * @property {"uint8" | "float32"} dtype
 * @property {number} size Values per state.
 * @property {number[] | null} stateIndices The state of each frame; null if there is one state.
 */

/**
 * @typedef {object} Style
 * @property {string[]} colours
 * @property {string[]} symbols
 * @property {Record<string, Point[]>} outlines The polygon of each symbol.
 * @property {string} muted
 * @property {number[]} greyThresholds For 1, 2 and more groups, the percent that is fully grey.
 * @property {Record<string, string>} phases
 * @property {number} minCaptionSeconds
 */

/**
 * @typedef {object} Axis
 * @property {Point} range
 * @property {string} title
 * @property {[position: number, text: string][] | null} ticks
 * @property {"log" | "arcsinh" | null} scale The transform already applied to the coordinates.
 */

/**
 * Coordinates are fractions of the panel's axes.
 * @typedef {import("./track.js").Track} Track
 * @typedef {{ x: Track, y: Track, truth?: boolean, transient?: boolean }} MarkBase
 * @typedef {MarkBase & {
 *   kind: "Line", colour: string, width: number, dash: string, fill: number,
 * }} Line
 * @typedef {MarkBase & {
 *   kind: "Dots", colours: string[], symbols: string[], sizes: number[],
 * }} Dots
 * @typedef {MarkBase & {
 *   kind: "Labels", colour: string, texts: string[][], position: string, wideOnly: boolean,
 * }} Labels
 * @typedef {MarkBase & {
 *   kind: "ScatterLayer", colour: string, responsibilities: Track | null, radius: number,
 *   opacity: number, hollow: boolean, tooltips: string[], sd: { x: Track | null, y: Track | null },
 * }} ScatterLayer
 * @typedef {Line | Dots | Labels | ScatterLayer} Mark
 */

/**
 * @typedef {object} Handles
 * @property {Point[]} positions
 * @property {string[]} colours
 * @property {string[]} names
 * @property {string} hint
 * @property {boolean} horizontalOnly
 * @property {boolean} moveOnClick
 */

/** @typedef {{ position: Point, text: string, colour: string }} GroupLabel */

/**
 * @typedef {object} Panel
 * @property {Axis} x
 * @property {Axis} y
 * @property {Mark[]} marks
 * @property {Box} box Fractions of the stage.
 * @property {string} title
 * @property {Handles | null} handles
 * @property {GroupLabel[]} groupLabels Shown on the last frame.
 * @property {string | null} backgroundImage A data URL.
 * @property {number[]} scrubPositions An x for each frame, or empty.
 */

/**
 * @typedef {object} Table
 * @property {string[]} header
 * @property {string[][][]} cells Indexed by frame, row and column.
 * @property {Box} box
 * @property {(string | null)[]} columnColours
 * @property {(string | null)[]} rowColours
 * @property {number} footerRowCount
 */

/**
 * @typedef {{ text: string, colour: string, glyph: string, truth: boolean }} LegendEntry
 * @typedef {{
 *   title: string, caption: string, phase: string, formula: string, seconds: number,
 * }} Frame
 */

/**
 * @typedef {object} Scene
 * @property {string} title
 * @property {Frame[]} frames
 * @property {Panel[]} panels
 * @property {Table | null} table
 * @property {LegendEntry[]} legend
 * @property {string[]} groupNames
 * @property {string} note
 * @property {number} zoom
 * @property {string} fastCaption Replaces captions that are shown too briefly to read.
 * @property {Style} style
 */

/**
 * The argument of `mount`. A view is rebuilt only when `id` changes.
 * @typedef {object} ViewData
 * @property {"player" | "chart" | "pad" | "recorder" | "download"} kind
 * @property {string} id
 * @property {string} content A JSON scene or figure, or a file in base64.
 * @property {string} [key] Identifies the view across unmounts.
 * @property {string} [plotlyUrl] Where to load plotly.js, unless the page includes it.
 * @property {string} [name] A download's file name.
 * @property {string} [css] The player's style sheet, for the recorder.
 * @property {string} [runId] Equal for animations that differ only in text and colour.
 * @property {number} [height]
 * @property {boolean} [autoplay]
 * @property {boolean} [loop]
 * @property {boolean} [movable]
 */

/**
 * A player's state that outlives its animation.
 * @typedef {object} PlayerState
 * @property {number} speed
 * @property {boolean} formula
 * @property {boolean} truth
 * @property {string | null} focusedLabel The label of the focused control; null for no focus.
 * @property {{ runId?: string, frame: number, isPlaying: boolean } | null} position
 */

/**
 * @typedef {object} ViewContext
 * @property {HTMLElement} root
 * @property {ViewData} data
 * @property {PlayerState} state
 * @property {(value: unknown) => void} send Pass a JSON value to Python.
 * @property {() => void} toggleFullscreen
 */

/** @typedef {{ start(): void, stop(): void, refresh(): void }} View */

/**
 * The part of plotly.js that is used.
 * @typedef {Record<string, unknown>} Attributes
 * @typedef {{ data: Attributes[], layout: Attributes }} Figure
 * @typedef {object} Plotly
 * @property {(plot: HTMLElement, data: Attributes[], layout: Attributes, config: Attributes)
 *   => Promise<unknown>} react
 * @property {(plot: HTMLElement, frame: Attributes, options: Attributes)
 *   => Promise<unknown>} animate
 * @property {(figure: Figure, options: Attributes) => Promise<string>} toImage
 * @property {(plot: HTMLElement) => void} purge
 */

export {};
