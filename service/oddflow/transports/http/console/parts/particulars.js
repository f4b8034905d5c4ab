// An incident's plain facts: when, with whom, on which ports, and how much.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";
import { span, zone } from "../core/times.js";
import { bytes, count, duration, number } from "../core/words.js";
import { facts } from "./basics.js";
import { peerFacts, peerLink } from "./peer-name.js";

const TOP_ADDRESSES = 5;
const DIRECTIONS = {
  outbound: "From the host to the outside",
  inbound: "From the outside to the host",
  internal: "Within the site",
};

export function particulars(incident) {
  const { host, peers, ports, addresses } = incident;
  return facts([
    ["When", when(incident)],
    [peers.length > 1 ? "Peers" : "Peer", peers.length > 0 && peerList(incident)],
    [ports.length > 1 ? "Ports" : "Port", ports.length > 0 && portList(incident)],
    ["Direction", DIRECTIONS[incident.direction]],
    ["Traffic", traffic(incident)],
    ["Top addresses", !host && addresses.length > 0 && addresses.slice(0, TOP_ADDRESSES).map(topAddress)],
    ["Incident", h("code", incident.id)],
  ]);
}

function when({ first_seen: first, last_seen: last }) {
  const seconds = (new Date(last) - new Date(first)) / 1000;
  return [`${span(first, last)} ${zone(last)}`, seconds >= 1 && ` (${duration(seconds)})`];
}

const hostLink = (address) => h("a", { href: link("hosts", address) }, address);

const more = (shown, total, href) =>
  total > shown.length && h(href ? "a" : "span.quiet", { href }, `and ${number(total - shown.length)} more`);

// Addresses of which the same is known share a line.
function peerList({ id, peers, peer_count: total, names, direction, peer_facts: known }) {
  const linkTo = direction === "internal" ? hostLink : peerLink;
  const [nameOf, factsOf] = [names, known].map((each) => new Map(Object.entries(each)));
  const about = (peer) => [nameOf.get(peer), peerFacts(factsOf.get(peer) ?? {})];
  const alike = [...Map.groupBy(peers, (peer) => JSON.stringify(about(peer))).values()];
  const entry = (some) => {
    const [name, words] = about(some[0]);
    const called = name && !some.includes(name) && h("span", "(", peerLink(name), ")");
    return h("p.line", some.map(linkTo), called, words && h("small", words));
  };
  return [alike.map(entry), more(peers, total, link("events", null, { incident: id, show: "peers" }))];
}

const portList = ({ protocol, ports, port_count: total }) =>
  h("span.line", h("span", `${protocol?.toUpperCase() ?? ""} ${ports.join(", ")}`), more(ports, total));

function traffic({ kind, records, bytes_sent: sent, bytes_received: received, alerts, suppressed }) {
  const showsVerdicts = kind !== "audit";
  return [
    count(records, "record"),
    sent + received > 0 && `, ${bytes(sent)} sent, ${bytes(received)} received`,
    showsVerdicts && alerts > 0 && `, ${count(alerts, "alert")}`,
    showsVerdicts && suppressed > 0 && `, ${number(suppressed)} suppressed by a label`,
  ];
}

function topAddress({ address, field, records }) {
  const side = /src|orig|source/i.test(field) ? "source" : "destination";
  return h("p", peerLink(address), h("span.quiet", ` as ${side}, ${count(records, "record")}`));
}
