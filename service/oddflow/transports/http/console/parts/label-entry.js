// One label: who ruled what, how far it reaches, what it has done, and its Undo.

import { link } from "../core/address.js";
import { h, singleClick } from "../core/dom.js";
import { isUndoing, undo } from "../core/rulings.js";
import { moment, zoned } from "../core/times.js";
import { count, named } from "../core/words.js";
import { tag } from "./basics.js";
import { rulingTag } from "./incident-row.js";

function lifetime({ state, expires, undone, lapsed }) {
  if (state === "undone") return `Undone on ${moment(undone)}`;
  if (state === "lapsed") return `Lapsed on ${moment(lapsed)}: it grew well beyond what was ruled`;
  if (state === "replaced") return "Replaced by a later ruling";
  return expires ? `${state === "expired" ? "Expired" : "Expires"} on ${moment(expires)}` : "Does not expire";
}

function effect({ audit, incidents, suppressed, raised }) {
  if (audit) return "Audit sample";
  return [
    `Rules ${count(incidents, "incident")}`,
    suppressed > 0 && `suppressed ${count(suppressed, "alert")}`,
    raised > 0 && `raised ${count(raised, "alert")}`,
  ]
    .filter(Boolean)
    .join(", ");
}

/** `isLinked` adds links to what it was given on. */
export function labelEntry(label, isLinked = false) {
  const isInForce = label.state === "in-force";
  return h(
    "li.label",
    { key: label.id, "data-id": label.id, class: !isInForce && "faded" },
    h(
      "div.title",
      rulingTag(label.label),
      h("b", label.author ?? "No name"),
      h("small", zoned(label.created)),
      !isInForce && tag(named(label.state)),
    ),
    h(
      "button",
      { disabled: !isInForce || isUndoing(label), onclick: singleClick(() => undo(label)) },
      "Undo",
    ),
    h("p", label.summary),
    label.note && h("p.quote", label.note),
    h(
      "small.line",
      h("span", effect(label)),
      h("span", lifetime(label)),
      isLinked &&
        ["incident", "case", "peer"].map(
          (kind) => label[kind] && h("a", { href: link(`${kind}s`, label[kind]) }, `Open the ${kind}`),
        ),
    ),
  );
}
