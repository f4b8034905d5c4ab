// The page scrolls within its parts, so the browser cannot put a step of its history back in place. This does.

const PARTS = ["main", ".listing .steady", ".pane-body"];
const PATIENCE_MS = 5000; // for the data that makes a part long enough

const places = new Map(); // by address, and then by part
let wanted = null;

addEventListener(
  "scroll",
  () =>
    wanted ||
    places.set(
      location.hash,
      PARTS.map((part) => document.querySelector(part)?.scrollTop ?? 0),
    ),
  { capture: true, passive: true },
);

// Following a link makes a new step, which has no state. Steps get one as they are drawn.
addEventListener("popstate", ({ state }) => {
  wanted = state && { tops: places.get(location.hash) ?? [], until: performance.now() + PATIENCE_MS };
});
for (const kind of ["wheel", "pointerdown", "keydown"])
  addEventListener(kind, () => (wanted = null), { passive: true });

/** After each drawing. */
export function restoreScroll() {
  if (!history.state) history.replaceState("drawn", "");
  if (!wanted) return;
  const isShort = wanted.tops.map((top, at) => {
    const part = document.querySelector(PARTS[at]);
    if (part && top) part.scrollTop = top;
    return top > (part?.scrollTop ?? 0) + 1;
  });
  if (!isShort.includes(true) || performance.now() > wanted.until) wanted = null;
}
