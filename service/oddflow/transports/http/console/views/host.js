// One host: all that it did, in order, beside what it usually does.

import { link, withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { SteadyList } from "../core/steady.js";
import { span, zone } from "../core/times.js";
import { bytes, count, number } from "../core/words.js";
import { card, facts, placeholder, table } from "../parts/basics.js";
import { eventList, NONE_KEPT } from "../parts/events.js";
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
  const tally = `${count(host.total_incidents, "incident")}, ${number(host.open_incidents)} open`;
  const seeAll =
    host.total_incidents > list.items.length && h("a", { href: everything }, h("small", "See all ›"));
  const habits = host.profile
    ? usual(host.profile)
    : h("p.quiet", "Nothing is known of its ordinary traffic.");
  return h(
    "div.sheet.stack",
    h("header.line", hostBadge(host), h("h1", host.address), h("span.quiet", tally), list.offer()),
    h(
      "div.columns",
      h(
        "div.stack.steady",
        list.items.length > 0 && card("What it did, in order", chronicle(list.items.slice(0, LANES))),
        incidentCard(["Its incidents", seeAll], list.items),
        involvement(host),
      ),
      h("div.stack", card("What it usually does", habits), h("div.card", latestEvents(host))),
    ),
  );
}

function chronicle(incidents) {
  const lane = (incident) => ({
    name: [headline(incident), h("small.parties", otherSide(incident))],
    href: link("incidents", incident.id),
    incidents: [incident],
  });
  return lanes(
    incidents.sort((one, other) => new Date(one.first_seen) - new Date(other.first_seen)).map(lane),
  );
}

function incidentCard(title, incidents) {
  const rows = incidents.map((each) => incidentRow(each));
  return h(
    "section.card.flush",
    h("h2", title),
    rows.length ? h("ol.rows", rows) : h("p.empty", "It has none."),
  );
}

function involvement({ address }) {
  const { data } = live(withQuery("incidents", { address, sort: "severity" }));
  const others = data?.items.filter(({ host }) => host !== address);
  return others?.length > 0 && incidentCard("Other hosts’ incidents that involve it", others);
}

const latestEvents = ({ address, profile }) =>
  eventList("Its events", {
    filter: { address },
    order: "newest",
    records: profile?.connections,
    shortfall: (kept) => kept === 0 && NONE_KEPT,
  });

function usual(profile) {
  const habits = (title, all) =>
    all.length > 0 &&
    table(
      [title, "Connections#", "Peers#"],
      all.map(({ protocol, port, connections, peers }) => [
        `${protocol.toUpperCase()} ${port}`,
        number(connections),
        number(peers),
      ]),
    );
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
