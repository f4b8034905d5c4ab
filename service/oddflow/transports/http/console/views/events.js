// The kept events: filtered, plotted, sorted, summed up by peer or host, and exported. A search is costly and
// rows must not move, so nothing is polled.

import { filter, here, link, withQuery } from "../core/address.js";
import { download } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { live, refresh } from "../core/live.js";
import { clock, moment, zoneName } from "../core/times.js";
import { count, duration, named, number, sentence } from "../core/words.js";
import { choice, emptiness, pager, paging, placeholder } from "../parts/basics.js";
import { barChart } from "../parts/charts.js";
import { connectionSheet } from "../parts/connection.js";
import { eventTable } from "../parts/event-cells.js";
import { eventFilterBar, eventFilters, refilter } from "../parts/event-filters.js";
import { ORDERS, unreadable } from "../parts/events.js";
import { tallyTable } from "../parts/tallies.js";

const MOST_EXPORTED = 100_000;
const FORMATS = { csv: "CSV", jsonl: "JSON Lines" };
const NOUNS = { events: "event", peers: "peer", hosts: "host" };
const TALLY_ORDERS = [
  ["events", "Most events"],
  ["bytes", "Most bytes"],
  ["newest", "Last seen"],
  ["oldest", "First seen"],
];

let before = {}; // the list that stays while another page of it is fetched
let exporting = {};

const once = (path, query) => live(withQuery(path, query), { every: Infinity });

/** `id` is a connection's. */
export function eventsView(id) {
  if (id) return connectionSheet(id);
  const [filters, { query }] = [eventFilters(), here()];
  const show = Object.hasOwn(NOUNS, query.show) ? query.show : "events";
  const orders = show === "events" ? ORDERS : TALLY_ORDERS;
  const order = query.order ?? orders[0][0];
  const path = show === "events" ? "events" : `events/${show}`;
  const fetched = once(path, { ...filters, until: query.newest ?? filters.until, order, ...paging() });
  const key = withQuery(path, filters);
  if (fetched.data || fetched.error || before.key !== key) before = { key, data: fetched.data };
  const { data } = before;

  // Newer events would push the rest onto later pages, so paging starts from the newest that was shown.
  const isSlipping = show === "events" && order === "newest" && !query.page;
  const turn = (page) =>
    filter({
      page: page > 1 && page,
      newest: page > 1 && (query.newest ?? (isSlipping && data.items[0]?.time)),
    });
  const pages = data && pager(data.total, undefined, undefined, turn);
  const tab = (each) =>
    h(
      "a",
      {
        href: link("events", null, { ...filters, show: each !== "events" && each }),
        "aria-current": each === show && "page",
      },
      named(each),
    );

  return h(
    "div.sheet.stack.explorer",
    h(
      "header.line.spread",
      h("h1", "Events"),
      h("button", { onclick: () => (query.newest && refilter(), refresh()) }, "Refresh"),
    ),
    eventFilterBar(),
    plot(once("events/counts", filters).data),
    h(
      "section.card.stack.events",
      { "aria-busy": String(!fetched.data && !fetched.error) },
      h(
        "div.line",
        h("nav.tabs", { "aria-label": "What to list" }, Object.keys(NOUNS).map(tab)),
        choice("Order", order, orders, (order) => refilter({ order })),
        h("b.whole-word.total", data && count(data.total, NOUNS[show])),
        pages,
      ),
      unreadable(data),
      !data
        ? placeholder(fetched, "They cannot be listed")
        : data.items.length === 0
          ? nothing(data)
          : show === "events"
            ? [exports({ ...filters, order }, data.total), eventTable(data.items)]
            : tallyTable(show, data.items, filters),
    ),
  );
}

const nothing = ({ total }) =>
  total > 0
    ? emptiness("There is no such page")
    : emptiness(
        "No kept event matches",
        h("p", h("a", { href: link("health") }, "Health"), " says how far back they reach."),
      );

function plot(data) {
  if (!data?.counts.length) return null;
  const [start, step] = [+new Date(data.start), 1000 * data.step_seconds];
  const end = start + step * data.counts.length;
  const at = (time) => (data.step_seconds < 60 ? clock(time) : moment(time));
  const bars = data.counts.map((value, place) => ({
    value,
    title: `${at(start + place * step)}: ${count(value, "event")}`,
  }));
  const onRange = (since, until) => refilter({ since, until });
  return h(
    "section.card.stack",
    h(
      "h2",
      h("span.whole-word", "Over time"),
      h("small", `each bar is ${duration(data.step_seconds)}; drag to narrow; ${zoneName()}`),
    ),
    barChart(bars, { name: "Events over time", say: number, sayTime: at, start, end, onRange }),
  );
}

function exports(query, total) {
  const isCut = total > MOST_EXPORTED;
  const key = JSON.stringify(query);
  const { isBusy, error } = exporting.key === key ? exporting : {};
  const save = async (format) => {
    const own = (exporting = { key, isBusy: true });
    redraw();
    const path = withQuery("events/export", { ...query, format, limit: isCut && MOST_EXPORTED });
    const name = `events${isCut ? `-first-${MOST_EXPORTED}-of-${total}` : ""}.${format}`;
    await download(path, name).catch((error) => (own.error = error));
    own.isBusy = false;
    redraw();
  };
  return h(
    "div.line.exports",
    h(
      "small",
      isBusy
        ? "Exporting…"
        : isCut
          ? `Export the first ${number(MOST_EXPORTED)} of ${number(total)} as`
          : "Export all as",
    ),
    Object.entries(FORMATS).map(([format, text]) =>
      h("button.pill", { disabled: isBusy, onclick: () => save(format) }, text),
    ),
    error && h("p.problem", { role: "alert" }, `Not exported. ${sentence(error.message)}`),
  );
}
