// One host: all that it did, in order, beside what it usually does.

import { link, withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { SteadyList } from "../core/steady.js";
import { span, zone } from "../core/times.js";
import { bytes, count, number } from "../core/words.js";
import { facts, placeholder, section, table } from "../parts/basics.js";
import { hostBadge } from "../parts/host-row.js";
import { headline, incidentRow, otherSide } from "../parts/incident-row.js";
import { lanes } from "../parts/lanes.js";

const LANES = 12;
const list = new SteadyList();

export function hostView(address) {
  const fetched = live(`hosts/${encodeURIComponent(address)}`);
  const host = fetched.data;
  const everything = link("incidents", null, { q: address, status: "any" });
  list.follow({ path: address, data: host && { items: host.incidents } });
  if (!host) {
    const search = fetched.error && h("p.empty", h("a", { href: everything }, "Search the incidents for it"));
    return h("div.sheet", placeholder(fetched, "This host cannot be shown"), search);
  }
  const inOrder = list.items.slice(0, LANES).sort((one, other) => new Date(one.first_seen) - new Date(other.first_seen));
  const involved = live(withQuery("incidents", { address, sort: "severity" })).data?.items.filter((each) => each.host !== host.address);
  return h("div.sheet.stack",
    h("header.line", hostBadge(host), h("h1", host.address),
      h("span.quiet", `${count(host.total_incidents, "incident")}, ${number(host.open_incidents)} open`),
      list.offer()),
    h("div.columns",
      h("div.stack.steady",
        inOrder.length > 0 && h("div.card", section("What it did, in order",
          lanes(inOrder.map((each) => ({ name: [headline(each), h("small.parties", otherSide(each))], href: link("incidents", each.id), incidents: [each] }))))),
        h("section.card.flush",
          h("h2", "Its incidents", host.total_incidents > list.items.length && h("a", { href: everything }, h("small", "See all ›"))),
          h("ol.rows", list.items.map((each) => incidentRow(each))),
          !list.items.length && h("p.empty", "It has none.")),
        involved?.length > 0 && h("section.card.flush",
          h("h2", "Other hosts’ incidents that involve it"),
          h("ol.rows", involved.map((each) => incidentRow(each))))),
      h("div.card", section("What it usually does", host.profile ? usual(host.profile) : h("p.quiet", "Nothing is known of its ordinary traffic.")))));
}

function usual(profile) {
  const habits = (title, all) => all.length > 0 && table([title, "Connections#", "Peers#"],
    all.map(({ protocol, port, connections, peers }) => [`${protocol.toUpperCase()} ${port}`, number(connections), number(peers)]));
  return [
    facts([
      ["Seen", `${span(profile.first_seen, profile.last_seen)} ${zone(profile.last_seen)}`],
      ["Connections", number(profile.connections)],
      ["Sent", bytes(profile.bytes_sent)],
      ["Received", bytes(profile.bytes_received)],
    ]),
    habits("It uses", profile.uses),
    habits("It serves", profile.serves),
  ];
}
