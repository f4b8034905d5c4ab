// Labels: every ruling, newest first.

import { filter, here, withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { SteadyList } from "../core/steady.js";
import { count } from "../core/words.js";
import { choice, emptiness, pager, paging, placeholder, searchBox } from "../parts/basics.js";
import { labelEntry } from "../parts/label-entry.js";

const RULINGS = [
  ["", "Either ruling"],
  ["normal", "Normal"],
  ["attack", "Attack"],
];
const STATES = [
  ["", "Any state"],
  ["true", "In force"],
  ["false", "No longer in force"],
];
const list = new SteadyList();

export function labelsView() {
  // An undone label keeps its place, so that no other Undo slides under the pointer.
  const { q, label = "", in_force: state = "" } = here().query;
  const listing = live(
    withQuery("feedback", { undone: true, q: q?.trim(), label, in_force: state, ...paging() }),
  );
  list.follow(listing);
  return h(
    "section.listing.alone",
    h(
      "div.filters",
      searchBox("Filter by author, note, address, name or id"),
      choice("Ruling", label, RULINGS, (value) => filter({ label: value })),
      choice("State", state, STATES, (value) => filter({ in_force: value })),
    ),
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
              q || label || state ? "No label matches" : "No labels yet",
              h("p", "Rule a case or an incident normal or an attack, and its label appears here."),
            ),
    ),
    pager(listing.data?.total),
  );
}
