// A host in a list.

import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { moment, rezoned } from "../core/times.js";
import { named, number } from "../core/words.js";
import { severityBadge, toneOf } from "./basics.js";
import { hostName, hostPage } from "./host-name.js";

export function hostBadge({ severity }) {
  const threshold = live("status").data?.incident_threshold ?? Infinity;
  return severityBadge(severity, toneOf(severity, severity >= threshold));
}

export function hostRow(host) {
  const { machine, behaviours, open_incidents: open, last_seen: last } = host;
  return h(
    "li",
    { key: machine, "data-id": machine },
    h(
      "a.row",
      { href: hostPage(host), draggable: "false" },
      hostBadge(host),
      h("span.title", h("b", hostName(host)), h("span.parties", behaviours.map(named).join(", "))),
      h("small.when", last && moment(last)),
      h("span.sentence", rezoned(host.summary ?? "Nothing stands out.")),
      h("small.spark", open > 0 && `${number(open)} open`),
    ),
  );
}
