// Peers, hosts or names, each with the sums of its events.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";
import { moment, zone } from "../core/times.js";
import { bytes, listed, number } from "../core/words.js";
import { table } from "./basics.js";
import { endLink } from "./event-cells.js";
import { peerLink } from "./peer-name.js";

/** The filter that narrows events to one row, by what the rows are. */
export const NARROWING = {
  peers: ({ address, name }) => ({ peer: address ?? name }),
  hosts: ({ address, machine }) => (machine ? { machine } : { address }),
  names: ({ name }) => ({ name }),
  addresses: ({ address }) => ({ address }),
};
const HEADINGS = { peers: "Peer", hosts: "Host", names: "Name", addresses: "Address" };

/** `filter` gave the events that were summed. */
export function tallyTable(what, rows, filter) {
  const usualZone = zone(rows[0].last_seen);
  const when = (time) => h("time", moment(time), zone(time) !== usualZone && ` ${zone(time)}`);
  const cells = (row) => [
    who(row),
    labelled(
      "Events",
      h("a", { href: link("events", null, { ...filter, ...NARROWING[what](row) }) }, number(row.events)),
    ),
    labelled("Sent", row.connections ? bytes(row.bytes_sent) : "–"),
    labelled("Received", row.connections ? bytes(row.bytes_received) : "–"),
    labelled("First seen", when(row.first_seen)),
    labelled(`Last seen (${usualZone})`, when(row.last_seen)),
  ];
  const headings = [
    HEADINGS[what],
    "Events#",
    "Sent#",
    "Received#",
    "First seen#",
    `Last seen (${usualZone})#`,
  ];
  return h("div.tallies", table(headings, rows.map(cells)));
}

// Where the table is too narrow for its headings, each cell shows its own.
const labelled = (label, value) => h("span", { "data-label": label }, value);

function who(row) {
  const { address, name, machine, users } = row;
  if (!address) return peerLink(name);
  return [endLink(row), " ", h("small", machine ? listed(users) : name && peerLink(name))];
}
