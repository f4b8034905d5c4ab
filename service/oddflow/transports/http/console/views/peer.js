// One peer, by address or by name: what it is, who talks to it, and what came of that.

import { link } from "../core/address.js";
import { h, redraw } from "../core/dom.js";
import { live } from "../core/live.js";
import { zoned } from "../core/times.js";
import { bytes, capitalised, number } from "../core/words.js";
import { card, emptiness, facts, placeholder } from "../parts/basics.js";
import { eventList, unreadable } from "../parts/events.js";
import { excerpt, rowExcerpt } from "../parts/excerpt.js";
import { incidentRow } from "../parts/incident-row.js";
import { peerFacts, peerLink } from "../parts/peer-name.js";
import { peerRuling } from "../parts/peer-ruling.js";
import { tallyTable } from "../parts/tallies.js";

const REFRESH_MS = 60_000; // it reads all the kept events
const [FEW, ALL] = [10, 5000];
let unfolded = {}; // the peer whose lists are shown whole

export function peerView(id) {
  if (!id)
    return emptiness(
      "No peer is named",
      h("a", { href: link("events", null, { show: "peers" }) }, "List all peers"),
    );
  const path = `peers/${encodeURIComponent(id)}`;
  const fetched = live(path, { every: REFRESH_MS });
  const { data } = fetched;
  if (!data) return h("div.sheet", placeholder(fetched, "This peer cannot be shown"));
  const { peer, traffic } = data;
  const others = data.is_address ? "names" : "addresses";
  const all = unfolded.id === id && live(`${path}?limit=${ALL}`, { every: REFRESH_MS }).data;
  const aliases = (all || data)[others];
  const unfold =
    aliases.total > FEW &&
    !all &&
    h("button", { onclick: () => ((unfolded = { id }), redraw()) }, "Show more");
  return h(
    "div.sheet.stack.peer",
    h("header.line.spread", h("h1", peer), h("div.line", data.lookups.map(lookup))),
    unreadable(data.hosts),
    h(
      "div.cards",
      about(data),
      card("In the kept events", traffic ? seen(traffic) : h("p.quiet", "It is in none of them.")),
    ),
    excerpt(
      "Who talks to it",
      data.hosts,
      link("events", null, { peer, show: "hosts", order: "bytes" }),
      (rows) => tallyTable("hosts", rows, { peer }),
    ),
    rowExcerpt(
      "Its incidents",
      data.incidents,
      link("incidents", null, { q: peer, status: "any" }),
      incidentRow,
    ),
    card("Allow it, or rule it an attack", peerRuling(peer)),
    excerpt(`Its ${others}`, aliases, null, (rows) => [tallyTable(others, rows, { peer }), unfold]),
    traffic &&
      h(
        "div.card",
        eventList("Its events", {
          filter: { peer },
          order: "newest",
          records: traffic.events,
          shortfall: () => null,
        }),
      ),
  );
}

const lookup = ({ site, url }) =>
  h(
    "a.button.lookup",
    { href: url, target: "_blank", rel: "noreferrer", referrerpolicy: "no-referrer" },
    `Open in ${site} ↗`,
  );

function about({ peer, is_address: isAddress, is_home: isHome, facts: known, incidents }) {
  const kind = !isAddress
    ? "A name, with all under it"
    : isHome
      ? "One of the site’s own addresses"
      : "An outside address";
  return card(
    "What it is",
    facts([
      ["Kind", [kind, isHome && [". ", h("a", { href: link("hosts", peer) }, "Its page as a host ›")]]],
      [
        "Known as",
        capitalised(peerFacts(known)) || (!isHome && "Nothing: it is on none of the built-in lists"),
      ],
      ["Domain", known.domain && known.domain !== peer && peerLink(known.domain)],
      ["Incidents", incidents.total ? number(incidents.total) : "None"],
    ]),
  );
}

const seen = (traffic) =>
  facts([
    ["First seen", h("time", zoned(traffic.first_seen))],
    ["Last seen", h("time", zoned(traffic.last_seen))],
    ["Connections", number(traffic.connections)],
    ["Sent to it", traffic.connections > 0 && bytes(traffic.bytes_sent)],
    ["Received from it", traffic.connections > 0 && bytes(traffic.bytes_received)],
  ]);
