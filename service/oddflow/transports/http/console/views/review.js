// Review: what would teach the model most. What is urgent is under Cases.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { count } from "../core/words.js";
import { emptiness, facts, PAGE_ROWS } from "../parts/basics.js";
import { incidentPane } from "../parts/incident-pane.js";
import { incidentRow } from "../parts/incident-row.js";
import { workbench } from "../parts/workbench.js";

export function reviewView() {
  const listing = live(`review?limit=${PAGE_ROWS}`);
  return workbench({
    listing,
    row: incidentRow,
    pane: incidentPane,
    caption: h(
      "b.total",
      listing.data && `${count(listing.data.total, "item")} to review, the most useful first`,
    ),
    empty: () =>
      emptiness(
        "Nothing to review",
        h("p", "Doubtful records and random samples appear here as traffic is scored."),
      ),
    aside: ([first]) =>
      h(
        "div.stack",
        h("h1", "Teach the model"),
        h("p", "These are the records whose labels tell the detector most. What is urgent is under Cases."),
        facts([
          ["Alert", "Records that alerted. A “normal” label quiets their like."],
          ["Near miss", "Records that almost alerted. An “attack” label makes their like alert."],
          [
            "Audit sample",
            "One record drawn at random, with its verdict hidden. Its label measures the false-positive rate.",
          ],
        ]),
        first &&
          h(
            "p",
            h("a.button.primary", { href: link("review", first.id) }, "Start with the first", h("kbd", "j")),
          ),
      ),
  });
}
