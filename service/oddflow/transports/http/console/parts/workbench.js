// A list of cases or incidents beside the one that is open, worked by pointer or by key. A phone shows one at a time.

import { go, here, link } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { ownRuling, undoLast } from "../core/rulings.js";
import { SteadyList } from "../core/steady.js";
import { focus, placeholder } from "./basics.js";
import { press } from "./ruling-form.js";

const LEFT_REFRESH_MS = 5000;
const list = new SteadyList();
let justRuled = null; // the one that is still open, because none came after it

const position = () => list.items.findIndex(({ id }) => id === here().id);

const isWaiting = (item) => item.status === "open" && !list.hasLeft(item) && !ownRuling(item.id);

function open(item) {
  const { view, query } = here();
  go(link(view, item?.id, query));
  const row = document.querySelector(".row[aria-current]");
  if (document.activeElement.matches(".row")) row?.focus({ preventScroll: true });
  row?.scrollIntoView({ block: "nearest" });
}

function move(step) {
  const next = list.items[position() + step];
  if (next) open(next);
}

// After a ruling, on to the next that needs one. The ruled row stays where it is.
function advance(coveredIds) {
  const below = position() < 0 ? [] : list.items.slice(position() + 1);
  const next = below.find((item) => isWaiting(item) && !coveredIds.includes(item.id));
  if (next) open(next);
  else justRuled = here().id;
}

// A key that was meant for the next one must not rule the last one again.
const ruleByKey = (label) => here().id !== justRuled && press(label);

function undoAndReturn() {
  const subject = undoLast();
  if (subject && (subject.kind === "case") === (here().view === "cases")) open(subject);
}

// A row that the listing no longer has is asked for by itself, since a colleague may have ruled it since.
function upToDate(item) {
  const path = `${here().view === "cases" ? "cases" : "incidents"}/${item.id}`;
  const fresh = list.hasLeft(item) && live(path, { every: LEFT_REFRESH_MS }).data;
  return fresh ? { ...fresh, id: item.id } : item;
}

export const WORKBENCH_KEYS = {
  j: () => move(1),
  k: () => move(-1),
  n: () => ruleByKey("normal"),
  a: () => ruleByKey("attack"),
  u: undoAndReturn,
  c: () => focus("#case-note, .note-field"),
  Escape: () => open(null),
};

/**
 * `listing` is from `live`, and `row` and `pane` draw one of its items. `empty` and `aside` are drawn only if
 * needed: without rows, and with nothing open.
 */
export function workbench({ listing, row, pane, head, caption, foot, empty, aside }) {
  const { view, id, query } = here();
  list.follow(listing, Boolean(id));
  if (id !== justRuled || !ownRuling(id)) justRuled = null;
  const rows = list.items.map((item) =>
    row(upToDate(item), {
      href: link(view, item.id, query),
      isCurrent: item.id === id,
      hasLeft: list.hasLeft(item),
    }),
  );
  return h(
    "div.workbench",
    { class: `of-${view}${id && " has-detail"}` },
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
      ? pane(id, { listed: list.items[position()], back: link(view, null, query), onRuled: advance })
      : h("aside.pane", h("div.pane-body", aside(list.items))),
  );
}
