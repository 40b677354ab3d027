// Keeps an open page true: it renews the parts that are marked `data-live`, and says so when it cannot.

const INTERVAL_MS = 3000;
const PATIENCE_MS = 8000;

/** The page's address, without a login that was typed into it, which `fetch` would refuse. */
const here = location.origin + location.pathname;
/** How far this machine's clock is ahead of the service's. */
let clockSkewMs = 0;
let lastContact = new Date();
let isSignedOut = false;

/**
 * @param {number} seconds
 * @returns {string}
 */
function describe(seconds) {
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}m`;
  return `${Math.floor(seconds / 3600)}h`;
}

/**
 * Behind a proxy, only the browser is sure to know where the service is.
 * @returns {void}
 */
function correctCommands() {
  const base = new URL(".", here).href.slice(0, -1).replaceAll("'", "%27");
  for (const span of document.querySelectorAll(".base-url")) span.textContent = base;
}

/** @returns {void} */
function showAges() {
  for (const span of document.querySelectorAll("[data-since]")) {
    const ageMs = Date.now() - clockSkewMs - Number(span.getAttribute("data-since"));
    span.textContent = `, ${describe(Math.max(0, Math.round(ageMs / 1000)))} ago`;
  }
}

/**
 * Puts a new part in the place of an old one, and keeps the visitor's place in it.
 * @param {Element} part
 * @param {Element} fresh
 * @returns {void}
 */
function renew(part, fresh) {
  const stops = () => [...part.querySelectorAll("a, button, [tabindex]")];
  /** @type {(stop: Element) => string} */
  const nameOf = (stop) => stop.getAttribute("aria-label") ?? stop.outerHTML;
  const focused = stops().find((stop) => stop === document.activeElement);
  const scrolled = [...part.querySelectorAll(".scroll")].map((table) => table.scrollLeft);

  part.replaceChildren(...fresh.childNodes);
  part.querySelectorAll(".scroll").forEach((table, index) => (table.scrollLeft = scrolled[index] ?? 0));
  const successor = focused && stops().find((stop) => nameOf(stop) === nameOf(focused));
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/**
 * @param {string} url
 * @returns {Promise<void>}
 */
async function refresh(url) {
  const reply = await fetch(new URL(url, here), { signal: AbortSignal.timeout(PATIENCE_MS) });
  isSignedOut = reply.status === 401;
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!page.getElementById("freshness")) throw new Error(`HTTP ${reply.status}`);
  clockSkewMs = Date.now() - Date.parse(reply.headers.get("date") ?? "") || 0;
  const selection = getSelection();
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    // Text that is being copied stays. The header still tells how the cluster is.
    const isSelected = selection?.isCollapsed === false && part.contains(selection.anchorNode);
    if (fresh && (!isSelected || part.id === "freshness")) renew(part, fresh);
  }
  lastContact = new Date();
}

/**
 * @param {string} url
 * @returns {Promise<void>}
 */
async function keepTrue(url) {
  const notice = document.getElementById("unreachable");
  for (;;) {
    await new Promise((resolve) => {
      setTimeout(resolve, INTERVAL_MS);
      document.onvisibilitychange = resolve;
    });
    if (document.hidden || !notice) continue;
    const isReachable = await refresh(url).then(() => true, () => false);
    const since = lastContact.toLocaleTimeString();
    const text = isSignedOut
      ? `Your token is no longer accepted, so all of this is from ${since}. Reload the page to log in again.`
      : `headroom has not answered since ${since}, so all of this is old.`;
    // A screen reader would announce it each time.
    if (!isReachable && notice.textContent !== text) notice.textContent = text;
    notice.hidden = isReachable;
    document.body.classList.toggle("unreachable", !isReachable);
    correctCommands();
    showAges();
  }
}

correctCommands();
const refreshUrl = document.body.dataset.refresh;
if (refreshUrl) void keepTrue(refreshUrl);
