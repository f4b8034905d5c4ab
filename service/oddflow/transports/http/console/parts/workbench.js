// A list of incidents beside the one that is open, worked by pointer or by key. A phone shows one at a time.

import { go, here, link } from "../core/address.js";
import { h } from "../core/dom.js";
import { ownRuling, undoLast } from "../core/rulings.js";
import { SteadyList } from "../core/steady.js";
import { placeholder } from "./basics.js";
import { incidentPane } from "./incident-pane.js";
import { incidentRow } from "./incident-row.js";
import { press } from "./ruling-form.js";

const list = new SteadyList();

const position = () => list.items.findIndex(({ id }) => id === here().id);

const isWaiting = (incident) => incident.status === "open" && !list.hasLeft(incident) && !ownRuling(incident);

function open(incident) {
  const { view, query } = here();
  go(link(view, incident?.id, query));
  const row = document.querySelector(".row[aria-current]");
  if (document.activeElement.matches(".row")) row?.focus({ preventScroll: true });
  row?.scrollIntoView({ block: "nearest" });
}

function move(step) {
  const next = list.items[position() + step];
  if (next) open(next);
}

// After a ruling, on to the next incident that needs one. The ruled row stays where it is.
function advance(coveredIds) {
  const below = position() < 0 ? [] : list.items.slice(position() + 1);
  const next = below.find((incident) => isWaiting(incident) && !coveredIds.includes(incident.id));
  if (next) open(next);
}

function undoAndReturn() {
  const incident = undoLast();
  if (incident) open(incident);
}

export const WORKBENCH_KEYS = {
  j: () => move(1),
  k: () => move(-1),
  n: () => press("normal"),
  a: () => press("attack"),
  u: undoAndReturn,
  Escape: () => open(null),
};

/**
 * `listing` is from `live`. `empty` and `aside` are drawn only if needed: without rows, and with no
 * incident open.
 */
export function workbench({ listing, head, caption, foot, empty, aside }) {
  const { view, id, query } = here();
  list.follow(listing, Boolean(id));
  const rows = list.items.map((incident) =>
    incidentRow(incident, {
      href: link(view, incident.id, query),
      isCurrent: incident.id === id,
      hasLeft: list.hasLeft(incident),
    }),
  );
  return h(
    "div.workbench",
    { class: id && "has-detail" },
    h(
      "section.listing",
      { "aria-label": "List" },
      head,
      h("div.caption", caption, list.offer()),
      h(
        "div.steady",
        { key: listing.path },
        h("ol.rows", rows),
        !listing.data ? placeholder(listing) : !rows.length && empty(),
      ),
      foot,
    ),
    id
      ? incidentPane(id, { listed: list.items[position()], back: link(view, null, query), onRuled: advance })
      : h("aside.pane", h("div.pane-body", aside(list.items))),
  );
}
