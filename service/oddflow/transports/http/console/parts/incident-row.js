// An incident in a list. A row's height never depends on its text, so that an update moves nothing.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";
import { ownRuling } from "../core/rulings.js";
import { moment, rezoned, span, zone } from "../core/times.js";
import { count, named } from "../core/words.js";
import { severityBadge, tag, toneOf } from "./basics.js";
import { sparkline } from "./charts.js";
import { hostName, hostOf } from "./host-name.js";

const KINDS = { "near-miss": "Near miss", audit: "Audit sample" };

export const incidentTone = ({ severity, notify, status }) => toneOf(severity, notify && status !== "normal");

export const headline = ({ kind, behaviours }) =>
  KINDS[kind] ?? (behaviours.map(named).join(", ") || "Alert");

// An audit sample is ruled blind.
export const incidentBadge = (incident) =>
  incident.kind === "audit"
    ? h("span.severity.note", "?")
    : severityBadge(incident.severity, incidentTone(incident));

export const rulingTag = (label) => tag(named(label), label === "attack" ? "bad" : "good");

/** By name, where they have one. The peers of DNS queries are the domains that they ask about. */
export function peersOf({ peers, peer_count: peerCount, names, domains }) {
  const named = peers.map((each) => (Object.hasOwn(names, each) ? names[each] : each));
  const called = domains.length > 0 ? domains : [...new Set(named)];
  return {
    first: called[0],
    many: called[0] === peers[0] ? Math.max(peerCount, called.length) : called.length,
  };
}

export function otherSide(incident) {
  const { first, many } = peersOf(incident);
  return many > 1 ? count(many, incident.direction === "internal" ? "host" : "peer") : first;
}

/** Who talked to whom, in a few words. */
export const parties = (incident) =>
  [hostName(hostOf(incident)), otherSide(incident)]
    .filter(Boolean)
    .join(incident.direction === "inbound" ? " ← " : " → ");

/** Of an incident or a case. */
export function statusTag({ id, status, quieted, feedback, reopened }) {
  const own = ownRuling(id);
  if (own && !own.stored) return tag("Saving…", "note");
  if (quieted && !feedback) return tag("Quieted");
  return status === "open" ? reopened && tag("Reopened", "warn") : rulingTag(status);
}

export function incidentRow(incident, { href = link("incidents", incident.id), isCurrent, hasLeft } = {}) {
  const { id, first_seen: first, last_seen: last } = incident;
  return h(
    "li",
    { key: id, "data-id": id },
    h(
      "a.row",
      { href, draggable: "false", class: hasLeft && "faded", "aria-current": isCurrent && "true" },
      incidentBadge(incident),
      h(
        "span.title",
        h("b", headline(incident)),
        h("span.parties", parties(incident)),
        incident.synthetic && tag("Demo"),
        statusTag(incident),
      ),
      h("small.when", { title: `${span(first, last)} ${zone(last)}` }, moment(last)),
      h("span.sentence", rezoned(incident.summary)),
      h(
        "span.spark",
        { class: incidentTone(incident) },
        incident.timeline?.records.length > 1 && sparkline(incident.timeline.records),
      ),
    ),
  );
}
