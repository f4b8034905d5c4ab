// Hosts: the site's own machines, worst first.

import { here, withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { SteadyList } from "../core/steady.js";
import { count } from "../core/words.js";
import { emptiness, pager, paging, placeholder, searchBox } from "../parts/basics.js";
import { hostRow } from "../parts/host-row.js";

const list = new SteadyList((host) => host.machine);

export function hostsView() {
  const text = here().query.q?.trim();
  const listing = live(withQuery("hosts", { q: text, ...paging() }));
  list.follow(listing);
  return h(
    "section.listing.alone",
    h("div.filters", searchBox("Search by address, block, name or user")),
    h(
      "div.caption",
      h("b.total", listing.data && `${count(listing.data.total, "host")}, worst first`),
      list.offer(),
    ),
    h(
      "div.steady",
      { key: listing.path },
      h("ol.rows", list.items.map(hostRow)),
      !listing.data ? placeholder(listing) : !list.items.length && empty(text),
    ),
    pager(listing.data?.total),
  );
}

const empty = (text) =>
  text
    ? emptiness("No host matches")
    : emptiness(
        "No host has been seen",
        h(
          "p",
          "Hosts are the site’s own addresses, and demo traffic has none. If yours are public ones, name them with ",
          h("code", "--home"),
          ".",
        ),
      );
