// One host: all that it did, in order, beside what it usually does.

import { link, withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { SteadyList } from "../core/steady.js";
import { span, zone, zoned } from "../core/times.js";
import { bytes, count, listed, named, number } from "../core/words.js";
import { card, facts, placeholder, table } from "../parts/basics.js";
import { eventList, NONE_KEPT } from "../parts/events.js";
import { hostName } from "../parts/host-name.js";
import { hostBadge } from "../parts/host-row.js";
import { headline, incidentRow, otherSide } from "../parts/incident-row.js";
import { lanes } from "../parts/lanes.js";

const LANES = 12;
const PAST_REFRESH_MS = 60_000;
const list = new SteadyList();

const fetchHost = (id) => live(`hosts/${encodeURIComponent(id)}`);

export function hostTitle(id) {
  const host = fetchHost(id).data;
  return host && hostName(host);
}

/** `id` is a machine's, or an address, which stands for its latest holder. */
export function hostView(id) {
  const fetched = fetchHost(id);
  const host = fetched.data;
  const everything = link("incidents", null, { q: host?.machine ?? id, status: "any" });
  list.follow({ path: id, data: host && { items: host.incidents } });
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
    h("header.line", hostBadge(host), h("h1", hostName(host)), h("span.quiet", tally), list.offer()),
    h(
      "div.columns",
      h(
        "div.stack.steady",
        list.items.length > 0 && card("What it did, in order", chronicle(list.items.slice(0, LANES))),
        incidentCard(["Its incidents", seeAll], list.items),
        involvement(host),
      ),
      h("div.stack", identity(host), card("What it usually does", habits), h("div.card", latestEvents(host))),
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

// While it had each address.
function involvement({ machine, address, addresses }) {
  const found = (addresses.length > 0 ? addresses : [{ address }]).flatMap((stay) => {
    const path = withQuery("incidents", { ...stay, sort: "severity" });
    return live(path, stay.until ? { every: PAST_REFRESH_MS } : {}).data?.items ?? [];
  });
  const others = [...new Map(found.map((each) => [each.id, each])).values()]
    .filter((each) => (each.machine ? each.machine !== machine : each.host !== address))
    .sort((one, other) => other.severity - one.severity);
  return others.length > 0 && incidentCard("Other hosts’ incidents that involve it", others);
}

function identity({ name, users, roles, addresses, profile }) {
  const known = [
    ["Name", name],
    ["Users", listed(users)],
    ["Roles", listed(roles.map(named))],
    ["MAC address", profile?.mac],
  ];
  const held = ({ since, until }) =>
    since && until
      ? `${span(since, until)} ${zone(until)}`
      : since
        ? `Since ${zoned(since)}`
        : `Until ${zoned(until)}`;
  const stays = addresses
    .filter(({ since, until }) => since || until)
    .map((each) => [each.address, held(each)]);
  return (
    (known.some(([, value]) => value) || stays.length > 0) &&
    card("Who it is", facts(known), stays.length > 0 && [h("h3", "Its addresses"), facts(stays.reverse())])
  );
}

// A host that is known only from posted records has no addresses on record.
const latestEvents = ({ machine, address, addresses, profile }) =>
  eventList("Its events", {
    filter: addresses.length > 0 ? { machine } : { address },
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
