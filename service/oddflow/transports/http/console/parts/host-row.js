// A host in a list.

import { h } from "../core/dom.js";
import { moment, rezoned, zoned } from "../core/times.js";
import { listed, named, number } from "../core/words.js";
import { severityBadge, toneOf } from "./basics.js";
import { hostName, hostPage } from "./host-name.js";

export const hostBadge = ({ severity, notify }) => severityBadge(severity, toneOf(severity, notify));

export const doings = ({ does, suffers }) =>
  [listed(does.map(named)), suffers.length > 0 && `Done to it: ${listed(suffers.map(named))}`]
    .filter(Boolean)
    .join(". ");

export function hostRow(host) {
  const { machine, open_incidents: open, last_seen: last } = host;
  return h(
    "li",
    { key: machine, "data-id": machine },
    h(
      "a.row",
      { href: hostPage(host), draggable: "false" },
      hostBadge(host),
      h("span.title", h("b", hostName(host)), h("span.parties", doings(host))),
      h("small.when", { title: zoned(last) }, moment(last)),
      h("span.sentence", rezoned(host.summary ?? "Nothing stands out.")),
      h("small.spark", open > 0 && `${number(open)} open`),
    ),
  );
}
