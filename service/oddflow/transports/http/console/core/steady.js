// A list that does not move while someone works in it. Its rows stay up to date, and a new order waits.

import { h, isSelected, redraw } from "./dom.js";

const AFTER_TOUCH_MS = 10_000;

let touched = -Infinity; // a finger does not hover
addEventListener("touchstart", () => (touched = performance.now()), { passive: true });

// The list's element has the class `steady`.
function isInUse() {
  const list = document.querySelector(".steady");
  if (!list) return false;
  const isPointedAt = matchMedia("(hover: none)").matches
    ? performance.now() - touched < AFTER_TOUCH_MS
    : list.matches(":hover");
  return isPointedAt || list.matches(":focus-within") || list.scrollTop > 0 || isSelected(list);
}

export class SteadyList {
  items = [];
  #latest = [];
  #places = new Set();
  #path = null;

  constructor(keyOf = (item) => item.id) {
    this.keyOf = keyOf;
  }

  /** Takes in a listing from `live`. `isHeld` keeps the order even when nobody points at the list. */
  follow({ path, data }, isHeld = false) {
    if (!data) {
      [this.items, this.#latest, this.#path] = [[], [], null];
      return;
    }
    const fresh = new Map(data.items.map((item) => [this.keyOf(item), item]));
    const stays = path === this.#path && this.items.length > 0 && (isHeld || isInUse());
    this.items = stays ? this.items.map((item) => fresh.get(this.keyOf(item)) ?? item) : data.items;
    [this.#latest, this.#places, this.#path] = [data.items, new Set(fresh.keys()), path];
  }

  /** Whether a row is shown only because the list is holding still. */
  hasLeft = (item) => !this.#places.has(this.keyOf(item));

  catchUp() {
    this.#path = null;
    redraw();
  }

  /** A button that shows what is waiting, if anything is. */
  offer() {
    const [now, latest] = [this.items, this.#latest].map((items) => items.map(this.keyOf));
    if (now.join() === latest.join()) return null;
    const arrived = latest.filter((key) => !now.includes(key)).length;
    const text = arrived ? `Show ${arrived} new` : "Update the list";
    return h("button.pill", { class: arrived && "primary", onclick: () => this.catchUp() }, text);
  }
}
