// One host: its cases, what it did and what was done to it, beside what it usually does.

import { link, withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { SteadyList } from "../core/steady.js";
import { zoned } from "../core/times.js";
import { bytes, count, listed, named, number } from "../core/words.js";
import { card, facts, placeholder, table } from "../parts/basics.js";
import { caseRow } from "../parts/case-row.js";
import { eventList, NONE_KEPT } from "../parts/events.js";
import { hostName } from "../parts/host-name.js";
import { hostBadge } from "../parts/host-row.js";
import { headline, incidentRow, otherSide } from "../parts/incident-row.js";
import { lanes } from "../parts/lanes.js";
import { peerLink } from "../parts/peer-name.js";
import { period } from "../parts/period.js";

const CASES_SHOWN = 5;
const PEERS_SHOWN = 12;
const OTHERS_SHOWN = 10; // for each of its addresses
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
  const { true: suffered, false: done } = Object.groupBy(list.items, (each) => each.direction === "inbound");
  const cut = host.total_incidents > host.incidents.length && [
    `This page has the ${number(host.incidents.length)} incidents that matter most. `,
    h("a", { href: everything }, `See all ${number(host.total_incidents)} ›`),
  ];
  return h(
    "div.sheet.stack.host",
    h("header.line", hostBadge(host), h("h1", hostName(host)), h("span.quiet", tally), list.offer()),
    cut && h("p.callout.calm", cut),
    h(
      "div.columns",
      h(
        "div.stack.steady",
        cases(host),
        done && card("What it did, in order", story(host, done)),
        suffered && card("What was done to it from outside", story(host, suffered)),
        listCard(
          "Its incidents",
          list.items.map((each) => incidentRow(each)),
        ),
        involvement(host),
      ),
      h(
        "div.stack",
        identity(host),
        peers(host),
        card("What it usually does", usual(host.profile)),
        h("div.card", latestEvents(host)),
      ),
    ),
  );
}

const more = (href, text) => h("a", { href }, h("small", `${text} ›`));

const listCard = (title, rows) =>
  h("section.card.flush", h("h2", title), rows.length ? h("ol.rows", rows) : h("p.empty", "It has none."));

function cases({ machine }) {
  const { items = [], total } = live(withQuery("cases", { machine, limit: CASES_SHOWN })).data ?? {};
  const all = link("cases", null, { q: machine, status: "any" });
  return (
    items.length > 0 &&
    listCard(
      ["Its cases", total > items.length && more(all, `All ${number(total)}`)],
      items.map((each) => caseRow(each)),
    )
  );
}

// Each incident that notifies has a lane. The others share one for each behaviour.
function story({ machine }, incidents) {
  const began = (some) => Math.min(...some.map((each) => new Date(each.first_seen)));
  const groups = Map.groupBy(incidents, (each) => (each.notify ? each.id : each.behaviours[0]));
  const lane = (some) => {
    const [worst, behaviour] = [some[0], some[0].behaviours[0]];
    const [name, note, href] =
      some.length === 1
        ? [headline(worst), otherSide(worst), link("incidents", worst.id)]
        : [
            named(behaviour),
            count(some.length, "quiet incident"),
            link("incidents", null, { q: machine, status: "any", behaviour }),
          ];
    return { name: [h("span", name), h("small.parties", note)], href, incidents: some };
  };
  return lanes([...groups.values()].sort((one, other) => began(one) - began(other)).map(lane));
}

// While it had each address.
function involvement({ machine, address, addresses }) {
  const pages = (addresses.length > 0 ? addresses : [{ address }]).flatMap((stay) => {
    const path = withQuery("incidents", { ...stay, besides: machine, sort: "severity", limit: OTHERS_SHOWN });
    return live(path, stay.until ? { every: PAST_REFRESH_MS } : {}).data ?? [];
  });
  const others = new Map(pages.flatMap(({ items }) => items.map((each) => [each.id, each])));
  const isCut = pages.some(({ items, total }) => total > items.length);
  const all = link("incidents", null, { q: address, status: "any" });
  return (
    others.size > 0 &&
    listCard(
      ["Other hosts’ incidents that involve it", isCut && more(all, "There are more")],
      [...others.values()]
        .sort((one, other) => other.severity - one.severity)
        .map((each) => incidentRow(each)),
    )
  );
}

// A host that is known only from posted records has no addresses on record.
const eventFilter = ({ machine, address, addresses }) => (addresses.length > 0 ? { machine } : { address });

function peers(host) {
  const main = ({ peers: [peer], names, domains }) =>
    domains[0] ?? (Object.hasOwn(names, peer) ? names[peer] : peer);
  const found = [...new Set(list.items.map(main).filter(Boolean))].slice(0, PEERS_SHOWN);
  return card(
    ["Its peers", more(link("events", null, { ...eventFilter(host), show: "peers" }), "All of them")],
    found.length > 0 && [
      h("small", "The main peer of each of its worst incidents:"),
      h(
        "ul.line.host-peers",
        found.map((each) => h("li", { key: each }, peerLink(each))),
      ),
    ],
  );
}

function identity({ name, users, roles, addresses, profile }) {
  const known = [
    ["Name", name],
    ["Users", listed(users)],
    ["Roles", listed(roles.map(named))],
    ["MAC address", profile?.mac],
  ];
  const held = ({ since, until }) =>
    since && until ? period(since, until) : since ? `Since ${zoned(since)}` : `Until ${zoned(until)}`;
  const stays = addresses
    .filter(({ since, until }) => since || until)
    .map((each) => [each.address, held(each)]);
  return (
    (known.some(([, value]) => value) || stays.length > 0) &&
    card("Who it is", facts(known), stays.length > 0 && [h("h3", "Its addresses"), facts(stays.reverse())])
  );
}

const latestEvents = (host) =>
  eventList("Its events", {
    filter: eventFilter(host),
    order: "newest",
    records: host.profile?.connections,
    shortfall: (kept) => kept === 0 && NONE_KEPT,
  });

function usual(profile) {
  if (!profile) return h("p.quiet", "Nothing is known of its ordinary traffic.");
  const habits = (title, all) =>
    all.length > 0 &&
    table(
      [title, "Connections#", "Peers#"],
      all.map(({ protocol, port, connections, peers }) => [
        protocol === "icmp" ? "ICMP" : `${protocol.toUpperCase()} ${port}`,
        number(connections),
        number(peers),
      ]),
    );
  return [
    habits("It uses", profile.uses),
    habits("It serves", profile.serves),
    h(
      "small",
      profile.uses.length + profile.serves.length > 0
        ? "Its busiest services, up to ten of each kind. Only conversations that went on for an hour count, and none from a serious incident."
        : "None of its ordinary conversations has gone on for an hour yet.",
    ),
    h("h3", "All its traffic"),
    facts([
      ["Seen", period(profile.first_seen, profile.last_seen)],
      ["Connections", number(profile.connections)],
      ["Sent", bytes(profile.bytes_sent)],
      ["Received", bytes(profile.bytes_received)],
    ]),
  ];
}
