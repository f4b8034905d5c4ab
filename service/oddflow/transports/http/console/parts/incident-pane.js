// One incident: what happened, why it was reported, its case, what else its host did, and what was ruled.

import { link, withQuery } from "../core/address.js";
import { h, lede } from "../core/dom.js";
import { live } from "../core/live.js";
import { confirmBriefly } from "../core/notices.js";
import { moment, rezoned } from "../core/times.js";
import { number } from "../core/words.js";
import { placeholder, section, tag } from "./basics.js";
import { eventList, NONE_KEPT } from "./events.js";
import { evidence, timing } from "./evidence.js";
import { hostName, hostOf, hostPage } from "./host-name.js";
import { headline, incidentBadge, incidentTone, parties, statusTag } from "./incident-row.js";
import { labelEntry } from "./label-entry.js";
import { particulars } from "./particulars.js";
import { exampleRecord, reasons } from "./record.js";
import { incidentSubject, rulingForm } from "./ruling-form.js";

const OTHERS_SHOWN = 5;
const CASE_REFRESH_MS = 10_000; // a case comes with all its incidents
const FAMILIES = { dos: "a flood", probe: "a probe", r2l: "a break-in", u2r: "a gain of privilege" };

/** `listed` is the list's copy, which is shown at once while the whole incident loads. */
export function incidentPane(id, { listed, back, onRuled }) {
  const fetched = live(`incidents/${encodeURIComponent(id)}`);
  const incident = fetched.data ?? (fetched.error ? null : listed);
  return h(
    "article.pane.detail",
    { key: id, "data-id": id },
    h(
      "div.pane-body",
      h("a.back", { href: back }, "‹ Back to the list"),
      incident ? account(incident) : placeholder(fetched, "This incident cannot be shown"),
    ),
    incident && rulingForm(incidentSubject(incident), onRuled),
  );
}

function account(incident) {
  const { timeline, rulings } = incident;
  const grounds = incident.evidence.map((each) => evidence(each, incident.summary));
  return [
    heading(incident),
    h(
      "div.stack",
      { class: incidentTone(incident) },
      timeline?.records.length > 1 && timing(timeline),
      particulars(incident),
      grounds.length > 0 && section("Why it was reported", grounds),
    ),
    incident.reasons?.length > 0 && section("What set it apart", reasons(incident.reasons)),
    incident.example && exampleRecord(incident.example, incident.kind === "audit"),
    rulings.length > 0 &&
      section(
        "Rulings",
        h(
          "ol.history",
          rulings.map((label) => labelEntry(label)),
        ),
      ),
    incident.case && incident.kind !== "audit" && caseOf(incident),
    incident.host && othersOf(incident),
    incident.kind !== "audit" && eventsOf(incident),
    incident.record_ids.length > 0 && recordIds(incident),
  ];
}

function heading(incident) {
  const { family, reopened } = incident;
  const host = hostOf(incident);
  return h(
    "header.stack",
    h(
      "div.line",
      incidentBadge(incident),
      h("h1", headline(incident)),
      host.address && h("a.subject", { href: hostPage(host) }, hostName(host)),
      incident.synthetic && tag("Demo"),
      family && tag(`Resembles ${FAMILIES[family] ?? family}`),
      statusTag(incident) || tag(incident.notify ? "Open, its case notifies" : "Open"),
    ),
    lede(rezoned(incident.summary)),
    reopened && h("p.callout.warn", reopened),
    incident.quieted && h("p.callout", `The site file quiets it. ${incident.quieted}`),
  );
}

function eventsOf({ id, peers, addresses, records, synthetic }) {
  const shortfall = (kept, all) => {
    if (kept > 0) return kept < all && `Of its ${number(all)} records, ${number(all - kept)} are not kept.`;
    if (synthetic) return "None are kept, as demo traffic never is.";
    return peers.length > 0 || addresses.length > 1
      ? NONE_KEPT
      : "None are kept, as its records did not have both addresses.";
  };
  return eventList("The events behind it", { filter: { incident: id }, order: "oldest", records, shortfall });
}

function recordIds({ record_ids: ids, records }) {
  const share = h("small", ids.length < records && `${ids.length} of ${number(records)}`);
  const list = h(
    "ul.record-ids",
    ids.map((each) => h("li", h("code", each))),
  );
  return section(["Record ids", share, h("button.pill", { onclick: copyIds }, "Copy")], list);
}

function caseOf({ id, case: caseId }) {
  const { data } = live(`cases/${encodeURIComponent(caseId)}`, { every: CASE_REFRESH_MS });
  if (!data) return null;
  const others = data.incidents.filter((each) => each.id !== id);
  const worst = others.toSorted((one, other) => other.severity - one.severity).slice(0, OTHERS_SHOWN);
  const whole = others.length > 0 ? `All ${number(data.incident_count)} incidents ›` : "Open the case ›";
  return section(
    ["Its case", h("a", { href: link("cases", data.id) }, h("small", whole))],
    h("h3", data.title),
    others.length > 0
      ? [h("p", rezoned(data.summary)), brief(others.filter((each) => worst.includes(each)))]
      : h("p.quiet", "This is its only incident."),
  );
}

function othersOf(incident) {
  const { id, host, machine } = incident;
  const whose = machine ? { machine } : { host };
  const { data } = live(withQuery("incidents", { ...whose, sort: "severity", limit: OTHERS_SHOWN + 1 }));
  const others = data?.items.filter((each) => each.id !== id).slice(0, OTHERS_SHOWN);
  return section(
    ["What else this host did", h("a", { href: hostPage(hostOf(incident)) }, h("small", "All about it ›"))],
    others?.length === 0 && h("p.quiet", "It has no other incident."),
    brief(others ?? []),
  );
}

export const brief = (incidents) =>
  h(
    "ul.brief",
    incidents.map((each) =>
      h(
        "li",
        { key: each.id },
        h(
          "a",
          { href: link("incidents", each.id) },
          incidentBadge(each),
          h("b", headline(each)),
          h("span.parties", parties(each)),
          statusTag(each),
          h("small.when", moment(each.first_seen)),
        ),
      ),
    ),
  );

// The newer clipboard interface is missing on a page served over plain HTTP to another machine.
function copyIds() {
  getSelection().selectAllChildren(document.querySelector(".record-ids"));
  confirmBriefly(
    document.execCommand("copy") ? "The record ids are copied." : "The record ids are selected.",
  );
}
