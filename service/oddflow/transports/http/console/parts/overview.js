// Beside the list while no incident is open: how much needs attention, and which hosts did what when.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { count, named, number } from "../core/words.js";
import { figure, section } from "./basics.js";
import { hostName, hostOf, hostPage } from "./host-name.js";
import { incidentBadge } from "./incident-row.js";
import { inputFigure } from "./input.js";
import { lanes } from "./lanes.js";

const HOSTS_SHOWN = 12;
const KEYS = [
  ["j k", "next, previous"],
  ["n", "normal"],
  ["a", "attack"],
  ["u", "undo"],
  ["/", "search"],
  ["Esc", "close"],
];

// Those of the incidents whose case notifies, or else of the worst one.
function mainBehaviours(incidents) {
  const main = incidents.filter((each, at) => each.notify || at === 0);
  return [...new Set(main.flatMap((each) => each.behaviours))].map(named).join(", ");
}

/** `listed` are the incidents in the list. */
export function overview(listed) {
  const status = live("status").data;
  if (!status) return null;
  const urgent = status.notifying_cases;
  const bySeverity = listed.filter(({ host }) => host).sort((one, other) => other.severity - one.severity);
  const weight = (incidents) => incidents.reduce((sum, { severity }) => sum + severity, 0); // it settles a tie
  const hosts = [...Map.groupBy(bySeverity, (each) => hostPage(hostOf(each)))]
    .sort(([, one], [, other]) => other[0].severity - one[0].severity || weight(other) - weight(one))
    .slice(0, HOSTS_SHOWN);
  return [
    h(
      "dl.figures",
      figure("Need attention", count(urgent, "case"), "open, and notifying", urgent > 0 && "bad"),
      figure("Open incidents", number(status.open_incidents), "quieter ones too"),
      inputFigure(status, "Input"),
    ),
    hosts.length > 0 &&
      section(
        ["The worst hosts in this list", h("a", { href: link("hosts") }, h("small", "All hosts ›"))],
        lanes(
          hosts.map(([href, incidents]) => ({
            href,
            name: [
              incidentBadge(incidents[0]),
              h(
                "span.two-lines",
                h("b", hostName(hostOf(incidents[0]))),
                h("small", mainBehaviours(incidents)),
              ),
            ],
            incidents,
          })),
        ),
      ),
    h(
      "p.part.line.keys",
      KEYS.map(([keys, does]) =>
        h(
          "small",
          keys.split(" ").map((key) => h("kbd", key)),
          does,
        ),
      ),
    ),
  ];
}
