// One incident: what happened, why it was reported, what else its host did, and what was ruled.

import { link, withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { confirmBriefly } from "../core/notices.js";
import { rezoned, span, zone } from "../core/times.js";
import { bytes, count, duration, number } from "../core/words.js";
import { facts, hostLink, placeholder, section, tag } from "./basics.js";
import { evidence, timing } from "./evidence.js";
import { headline, incidentBadge, incidentTone, parties, statusTag } from "./incident-row.js";
import { labelEntry } from "./label-entry.js";
import { exampleRecord, reasons } from "./record.js";
import { rulingForm } from "./ruling-form.js";

const OTHERS_SHOWN = 5;
const FAMILIES = { dos: "a flood", probe: "a probe", r2l: "a break-in", u2r: "a gain of privilege" };
const DIRECTIONS = { outbound: "From the host to the outside", inbound: "From the outside to the host", internal: "Within the site" };

/** `listed` is the list's copy, which is shown at once while the whole incident loads. */
export function incidentPane(id, { listed, back, onRuled }) {
  const fetched = live(`incidents/${encodeURIComponent(id)}`);
  const incident = fetched.data ?? (fetched.error ? null : listed);
  return h("article.pane.detail", { key: id, "data-id": id },
    h("div.pane-body",
      h("a.back", { href: back }, "‹ Back to the list"),
      incident ? story(incident) : placeholder(fetched, "This incident cannot be shown")),
    incident && rulingForm(incident, onRuled));
}

function story(incident) {
  const { host, rulings, record_ids: ids } = incident;
  return [
    h("header.stack",
      h("div.line",
        incidentBadge(incident),
        h("h1", headline(incident)),
        host && h("span.subject", hostLink(host)),
        incident.synthetic && tag("Demo"),
        incident.family && tag(`Resembles ${FAMILIES[incident.family] ?? incident.family}`),
        statusTag(incident) || tag(incident.notify ? "Open, notifies" : "Open")),
      h("p.lede", rezoned(incident.summary)),
      incident.reopened && h("p.callout.warn", incident.reopened),
      incident.part_of && h("p.callout.note", "These records are part of ", h("a", { href: link("incidents", incident.part_of) }, "a larger incident"), ". A ruling here is a ruling on that.")),
    h("div.stack", { class: incidentTone(incident) },
      incident.timeline?.records.length > 1 && timing(incident.timeline),
      particulars(incident),
      incident.evidence.length > 0 && section("Why it was reported", incident.evidence.map((each) => evidence(each, incident.summary)))),
    incident.reasons?.length > 0 && section("What set it apart", reasons(incident.reasons)),
    incident.example && exampleRecord(incident.example, incident.kind === "audit"),
    rulings.length > 0 && section("Rulings", h("ol.history", rulings.map((label) => labelEntry(label)))),
    host && othersOf(incident),
    ids.length > 0 && section(
      ["Record ids", h("small", ids.length < incident.records && `${ids.length} of ${number(incident.records)}`), h("button.pill", { onclick: copyIds }, "Copy")],
      h("ul.record-ids", ids.map((each) => h("li", h("code", each))))),
  ];
}

function particulars(incident) {
  const { first_seen: first, last_seen: last, peers, ports, names, records, alerts, suppressed } = incident;
  const seconds = (new Date(last) - new Date(first)) / 1000;
  const more = (shown, total) => total > shown.length && h("span.quiet", `and ${number(total - shown.length)} more`);
  const search = (address) => h("a", { href: link("incidents", null, { q: address, status: "any" }), title: "Its other incidents" }, address);
  return facts([
    ["When", `${span(first, last)} ${zone(last)}${seconds >= 1 ? ` (${duration(seconds)})` : ""}`],
    [peers.length > 1 ? "Peers" : "Peer", peers.length > 0 && h("span.line",
      peers.map((peer) => h("span", search(peer), Object.hasOwn(names, peer) && ` (${names[peer]})`)),
      more(peers, incident.peer_count))],
    [ports.length > 1 ? "Ports" : "Port", ports.length > 0 && h("span.line",
      h("span", `${incident.protocol?.toUpperCase() ?? ""} ${ports.join(", ")}`),
      more(ports, incident.port_count))],
    ["Direction", DIRECTIONS[incident.direction]],
    ["Traffic", [
      count(records, "record"),
      incident.bytes_sent + incident.bytes_received > 0 && `, ${bytes(incident.bytes_sent)} sent, ${bytes(incident.bytes_received)} received`,
      incident.kind !== "audit" && alerts > 0 && `, ${count(alerts, "alert")}`,
      incident.kind !== "audit" && suppressed > 0 && `, ${number(suppressed)} suppressed by a label`,
    ]],
    ["Top addresses", !incident.host && incident.addresses.length > 0 && h("ul", incident.addresses.slice(0, 5).map(({ address, field, records: seen }) =>
      h("li", search(address), h("span.quiet", ` as ${field.startsWith("src") ? "source" : "destination"}, ${count(seen, "record")}`))))],
    ["Incident", h("code", incident.id)],
  ]);
}

function othersOf({ id, host }) {
  const { data } = live(withQuery("incidents", { host, sort: "severity", limit: OTHERS_SHOWN + 1 }));
  const others = data?.items.filter((each) => each.id !== id).slice(0, OTHERS_SHOWN);
  return section(["What else this host did", h("a", { href: link("hosts", host) }, h("small", "All about it ›"))],
    others?.length === 0 && h("p.quiet", "It has no other incident."),
    h("ul.brief", others?.map((each) => h("li", { key: each.id }, h("a", { href: link("incidents", each.id) },
      incidentBadge(each), h("b", headline(each)), h("span.parties", parties(each)), statusTag(each),
      h("small.when", span(each.first_seen, each.last_seen)))))));
}

// The newer clipboard interface is missing on a page served over plain HTTP to another machine.
function copyIds() {
  getSelection().selectAllChildren(document.querySelector(".record-ids"));
  confirmBriefly(document.execCommand("copy") ? "The record ids are copied." : "The record ids are selected.");
}
