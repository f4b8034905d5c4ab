// Labels: every ruling, newest first.

import { withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { SteadyList } from "../core/steady.js";
import { count } from "../core/words.js";
import { emptiness, pager, paging, placeholder } from "../parts/basics.js";
import { labelEntry } from "../parts/label-entry.js";

const list = new SteadyList();

export function labelsView() {
  // An undone label keeps its place, so that no other Undo slides under the pointer.
  const listing = live(withQuery("feedback", { undone: true, ...paging() }));
  list.follow(listing);
  return h(
    "section.listing.alone",
    h(
      "div.caption",
      h("b.total", listing.data && `${count(listing.data.total, "label")}, newest first`),
      list.offer(),
    ),
    h(
      "div.steady",
      { key: listing.path },
      h(
        "ol.labels",
        list.items.map((label) => labelEntry(label, true)),
      ),
      !listing.data
        ? placeholder(listing)
        : !list.items.length &&
            emptiness(
              "No labels yet",
              h("p", "Rule an incident normal or an attack, and its label appears here."),
            ),
    ),
    pager(listing.data?.total),
  );
}
