// Beside a list while nothing is open: how much needs attention, and the site's worst hosts.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { count, number } from "../core/words.js";
import { figure, section } from "./basics.js";
import { hostName, hostPage } from "./host-name.js";
import { doings, hostBadge } from "./host-row.js";
import { inputFigure } from "./input.js";

const HOSTS_REFRESH_MS = 10_000;
const HOSTS_SHOWN = 8;
const KEYS = [
  ["j k", "next, previous"],
  ["n", "normal"],
  ["a", "attack"],
  ["u", "undo"],
  ["c", "note"],
  ["f", "filter"],
  ["/", "find anything"],
  ["Esc", "close"],
];

export function overview() {
  const status = live("status").data;
  if (!status) return null;
  const urgent = status.notifying_cases;
  const worst = live(`hosts?limit=${HOSTS_SHOWN}`, { every: HOSTS_REFRESH_MS }).data?.items ?? [];
  const hosts = worst.filter(({ severity }) => severity > 0);
  return [
    h(
      "dl.figures",
      figure("Need attention", count(urgent, "case"), "open, and notifying", urgent > 0 && "bad"),
      figure("Open incidents", number(status.open_incidents), "quieter ones too"),
      inputFigure(status, "Input"),
    ),
    hosts.length > 0 &&
      section(
        ["The worst hosts", h("a", { href: link("hosts") }, h("small", "All hosts ›"))],
        h(
          "ul.brief",
          hosts.map((host) =>
            h(
              "li",
              { key: host.machine },
              h(
                "a",
                { href: hostPage(host) },
                hostBadge(host),
                h("b", hostName(host)),
                h("small.doings", doings(host)),
              ),
            ),
          ),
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
