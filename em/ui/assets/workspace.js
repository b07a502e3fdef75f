// Holds this tab's workspace token in browser storage, which is private to the app's origin.

const TOKEN_KEY = "em-lab-token";
const UNLOADED_KEY = "em-lab-unloaded";

/**
 * @typedef {{ token: string | null, copy: boolean }} Claim
 * @typedef {{ claim: Claim, sendClaim: () => void }} Tab
 */

/** Return the workspace that this page load continues, and whether another tab may be using it. */
function readClaim(/** @type {string} */ cookieName) {
  const tabToken = sessionStorage.getItem(TOKEN_KEY);
  // A duplicated tab inherits sessionStorage from a page that has not unloaded.
  const isReload = sessionStorage.getItem(UNLOADED_KEY) !== null;
  sessionStorage.removeItem(UNLOADED_KEY);
  // The cookie ends with the browser session, so the computer's next user starts afresh.
  const isSameBrowserSession = document.cookie.includes(`${cookieName}=`);
  const latestToken = isSameBrowserSession ? localStorage.getItem(TOKEN_KEY) : null;
  return { token: tabToken ?? latestToken, copy: !(tabToken && isReload) };
}

/** Stop Streamlit adding a history entry when a page fills in its empty query string. */
function mergeInitialHistoryEntries() {
  const pushState = history.pushState.bind(history);
  history.pushState = (state, title, url) => {
    const isSamePage = new URL(url ?? "", location.href).pathname === location.pathname;
    if (isSamePage && !location.search) history.replaceState(state, title, url);
    else pushState(state, title, url);
  };
}

/** @returns {Tab} */
function initializeTab(/** @type {string} */ cookieName) {
  const tab = { claim: readClaim(cookieName), sendClaim: () => {} };
  addEventListener("pagehide", () => sessionStorage.setItem(UNLOADED_KEY, ""));
  addEventListener("pageshow", () => sessionStorage.removeItem(UNLOADED_KEY));
  // A reconnection starts a new server session, and Streamlit does not rerun an idle page.
  addEventListener("message", (event) => {
    if (event.source === window && event.data?.type === "WEBSOCKET_CONNECTED") tab.sendClaim();
  });
  mergeInitialHistoryEntries();
  return tab;
}

/**
 * @param {{
 *   data: { token: string | null, cookieName: string, reload: boolean },
 *   setStateValue: (name: string, value: object) => void,
 * }} component
 */
export default function syncToken({ data, setStateValue }) {
  const globals = /** @type {{ emLabTab?: Tab }} */ (globalThis);
  const tab = (globals.emLabTab ??= initializeTab(data.cookieName));
  // The time makes each claim a change of state, which is what triggers a rerun.
  tab.sendClaim = () => setStateValue("claim", { ...tab.claim, time: Date.now() });
  if (data.reload) {
    location.replace(new URL(".", location.href));
  } else if (data.token) {
    tab.claim = { token: data.token, copy: false };
    sessionStorage.setItem(TOKEN_KEY, data.token);
    localStorage.setItem(TOKEN_KEY, data.token);
    document.cookie = `${data.cookieName}=1; path=/; SameSite=Lax`;
  } else {
    tab.sendClaim();
  }
}
