// A case in a list.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";
import { moment, rezoned, span, zone } from "../core/times.js";
import { count } from "../core/words.js";
import { severityBadge, tag } from "./basics.js";
import { incidentTone, statusTag } from "./incident-row.js";

export const caseBadge = (item) => severityBadge(item.severity, incidentTone(item));

/** Who has it, while it is open. */
export const workTag = ({ status, assignee, investigating }) =>
  status === "open" &&
  (assignee || investigating) &&
  tag([investigating && "Investigating", assignee].filter(Boolean).join(": "), "note");

export function caseRow(item, { href = link("cases", item.id), isCurrent, hasLeft } = {}) {
  const { id, first_seen: first, last_seen: last } = item;
  return h(
    "li",
    { key: id, "data-id": id },
    h(
      "a.row.case-row",
      { href, draggable: "false", class: hasLeft && "faded", "aria-current": isCurrent && "true" },
      caseBadge(item),
      h("b.case-title", item.title),
      h("span.sentence", rezoned(item.summary)),
      h(
        "small.title",
        h("span.when", { title: `${span(first, last)} ${zone(last)}` }, moment(last)),
        h("span.when", count(item.incident_count, "incident")),
        item.synthetic && tag("Demo"),
        statusTag(item) || workTag(item),
      ),
    ),
  );
}
