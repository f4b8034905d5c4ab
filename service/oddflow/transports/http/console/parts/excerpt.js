// A card with the first few of a list. It says how many there are, and leads to the rest.

import { h } from "../core/dom.js";
import { number } from "../core/words.js";

function heading(title, { items, total }, href) {
  const isCut = total > items.length;
  return h(
    "h2",
    title,
    h("small.whole-word", isCut ? `${number(items.length)} of ${number(total)}` : number(total)),
    href && h("a.whole-word", { href }, h("small", isCut ? "See all ›" : "Open ›")),
  );
}

/** Nothing, if the page is empty. `draw` is given its items. */
export const excerpt = (title, page, href, draw) =>
  page.total > 0 && h("section.card.stack", { key: title }, heading(title, page, href), draw(page.items));

/** The same, for a list whose rows reach the card's edges. */
export const rowExcerpt = (title, page, href, row) =>
  page.total > 0 &&
  h(
    "section.card.flush",
    { key: title },
    heading(title, page, href),
    h(
      "ol.rows",
      page.items.map((each) => row(each)),
    ),
  );
