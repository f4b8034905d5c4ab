// One search, through cases, incidents, labels, hosts, peers and the kept events.

import { here, link, withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { emptiness, placeholder } from "../parts/basics.js";
import { caseRow } from "../parts/case-row.js";
import { eventTable } from "../parts/event-cells.js";
import { unreadable } from "../parts/events.js";
import { excerpt, rowExcerpt } from "../parts/excerpt.js";
import { hostRow } from "../parts/host-row.js";
import { incidentRow } from "../parts/incident-row.js";
import { labelEntry } from "../parts/label-entry.js";
import { peerLink } from "../parts/peer-name.js";
import { tallyTable } from "../parts/tallies.js";

const ROWS = 5; // of each list
const HINT =
  "It takes an address with a port or not, a block, a machine, a user, a domain or a URL, defanged too, a uid, " +
  "or the id of a case, an incident, a label or a machine.";

export function searchView() {
  const q = here().query.q?.trim();
  if (!q) return emptiness("Search", h("p", HINT));
  const fetched = live(withQuery("search", { q, limit: ROWS }), { every: Infinity });
  const { data } = fetched;
  if (!data) return h("div.sheet", placeholder(fetched, "That cannot be searched for"));
  const { text, filter, labels } = data;
  const events = (more) => link("events", null, { ...filter, ...more });
  const tallies = (title, what) =>
    excerpt(title, data[what], events({ show: what }), (rows) => tallyTable(what, rows, filter));
  const isByText = !filter.id && labels.length === 0;
  const list = (view) => isByText && link(view, null, { q: text, status: view !== "hosts" && "any" });
  const cards = [
    excerpt("Label", { items: labels, total: labels.length }, null, (items) =>
      h(
        "ol",
        items.map((each) => labelEntry(each, true)),
      ),
    ),
    rowExcerpt("Hosts", data.machines, list("hosts"), hostRow),
    rowExcerpt("Cases", data.cases, list("cases"), caseRow),
    rowExcerpt("Incidents", data.incidents, list("incidents"), incidentRow),
    data.machines.total === 0 && tallies("Hosts", "hosts"),
    tallies("Peers", "peers"),
    excerpt("Events", data.events, events(), (items) => h("div.events", eventTable(items))),
  ];
  return h(
    "div.sheet.stack.results",
    h(
      "header",
      h(
        "h1",
        "Search for ",
        h("span.sought", text),
        filter.port != null && h("span.whole-word", `, port ${filter.port}`),
      ),
      remarks(data),
    ),
    unreadable(data.events),
    cards.some(Boolean)
      ? cards
      : emptiness(
          "Nothing matches",
          h("p", HINT),
          h("p", "Events are found only by a whole domain, user or uid."),
        ),
  );
}

function remarks({ filter: { peer, id, port }, incidents, events }) {
  const isQuiet = events.total > 0 && incidents.total === 0;
  return h(
    "p.line.quiet",
    isQuiet && h("span", "This traffic made no incident."),
    port != null && incidents.total > 0 && h("span", "Cases and incidents are of any port."),
    peer && !peer.includes("/") && h("span", "Open the peer ", peerLink(peer)),
    id && events.total > 0 && h("a", { href: link("events", id) }, "Open the connection ›"),
  );
}
