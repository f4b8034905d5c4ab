// One incident: what happened, why it was reported, what else its host did, and what was ruled.

import { link, withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { confirmBriefly } from "../core/notices.js";
import { rezoned, span } from "../core/times.js";
import { number } from "../core/words.js";
import { hostLink, placeholder, section, tag } from "./basics.js";
import { eventList, NONE_KEPT } from "./events.js";
import { evidence, timing } from "./evidence.js";
import { headline, incidentBadge, incidentTone, parties, statusTag } from "./incident-row.js";
import { labelEntry } from "./label-entry.js";
import { particulars } from "./particulars.js";
import { exampleRecord, reasons } from "./record.js";
import { rulingForm } from "./ruling-form.js";

const OTHERS_SHOWN = 5;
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
    incident && rulingForm(incident, onRuled),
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
    incident.host && othersOf(incident),
    incident.kind !== "audit" && eventsOf(incident),
    incident.record_ids.length > 0 && recordIds(incident),
  ];
}

function heading(incident) {
  const { host, family, reopened } = incident;
  return h(
    "header.stack",
    h(
      "div.line",
      incidentBadge(incident),
      h("h1", headline(incident)),
      host && h("span.subject", hostLink(host)),
      incident.synthetic && tag("Demo"),
      family && tag(`Resembles ${FAMILIES[family] ?? family}`),
      statusTag(incident) || tag(incident.notify ? "Open, notifies" : "Open"),
    ),
    h("p.lede", rezoned(incident.summary)),
    reopened && h("p.callout.warn", reopened),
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

function othersOf({ id, host }) {
  const { data } = live(withQuery("incidents", { host, sort: "severity", limit: OTHERS_SHOWN + 1 }));
  const others = data?.items.filter((each) => each.id !== id).slice(0, OTHERS_SHOWN);
  return section(
    ["What else this host did", h("a", { href: link("hosts", host) }, h("small", "All about it ›"))],
    others?.length === 0 && h("p.quiet", "It has no other incident."),
    h(
      "ul.brief",
      others?.map((each) =>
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
            h("small.when", span(each.first_seen, each.last_seen)),
          ),
        ),
      ),
    ),
  );
}

// The newer clipboard interface is missing on a page served over plain HTTP to another machine.
function copyIds() {
  getSelection().selectAllChildren(document.querySelector(".record-ids"));
  confirmBriefly(
    document.execCommand("copy") ? "The record ids are copied." : "The record ids are selected.",
  );
}
