// Keeps the page current without disturbing its reader: focus and a selection stay.
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const freshness = /** @type {HTMLElement} */ (document.getElementById("freshness"));
const controls = () => [...main.querySelectorAll("a")];
/** @type {(control: Element | null) => string} */
const identity = (control) => `${control?.getAttribute("href")} ${control?.textContent}`;
let shown = main.innerHTML;

/** @returns {Promise<void>} */
async function refresh() {
  if (document.hidden || getSelection()?.isCollapsed === false) return;
  const response = await fetch(location.origin + location.pathname, { signal: AbortSignal.timeout(10000) });
  if (response.status >= 500) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const next = page.querySelector("main");
  if (!next) throw new Error("not one of our pages");
  freshness.textContent = "";
  if (next.innerHTML === shown) return;

  shown = next.innerHTML;
  const focused = identity(document.activeElement);
  main.replaceChildren(...next.childNodes);
  document.title = page.title;
  controls().find((control) => identity(control) === focused)?.focus({ preventScroll: true });
}

const tick = () => refresh().catch(() => (freshness.textContent = "Not up to date: the server does not answer"));
setInterval(tick, 5000);
document.addEventListener("visibilitychange", tick);
