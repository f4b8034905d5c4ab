// Kept events, a page at a time. A search is costly and rows must not move, so nothing is polled: a page is
// fetched when the analyst asks for it.

import { link, withQuery } from "../core/address.js";
import { call } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { allowed, live } from "../core/live.js";
import { count, named, number, sentence } from "../core/words.js";
import { choice, pager, section } from "./basics.js";
import { eventTable } from "./event-cells.js";

const ROWS = 10;
const SETTLE_MS = 150; // an incident that is only passed on the way to another is not searched for
export const ORDERS = [
  ["newest", "Newest first"],
  ["oldest", "Oldest first"],
  ["largest", "Most bytes"],
  ["longest", "Longest"],
];

export const NONE_KEPT =
  "None are kept. They have expired, were scored before events were kept, or are not stored yet.";

export const kinds = () => [
  ["", "Any kind"],
  ...(allowed("events", "kind") ?? []).map((each) => [each, named(each)]),
];

export const unreadable = (data) =>
  data?.unreadable > 0 &&
  h(
    "p.callout.warn",
    `Files with ${count(data.unreadable, "event")} could not be read, so some may be missing here.`,
  );

let shown = {};

/**
 * `filter` is for `GET /v1/events`. `records` is how many the subject has had, and so tells that there is
 * news. `shortfall` says what is missing, given how many are kept and `records` as it then was.
 */
export function eventList(title, { filter, order, records, shortfall }) {
  const key = JSON.stringify(filter);
  if (shown.key !== key || !document.querySelector(".events")) {
    const fresh = (shown = { key, filter, order, records, kind: "", page: 1 });
    setTimeout(() => shown === fresh && !fresh.request && load(), SETTLE_MS);
  }
  const { data, error, request, kind } = shown;
  const hasNews = records !== shown.records;
  const restart = (changes) => load({ records, page: 1, until: null, ...changes });
  const refresh = () => restart(shown.order === "oldest" && { page: shown.page });

  // An incident can be listed before its events are stored, so an empty list looks once more when any are.
  const stored = live("status").data?.events.count;
  shown.stored ??= stored;
  const mayHaveCome = hasNews || (stored !== shown.stored && !shown.hasRetried);
  if (data?.total === 0 && !kind && mayHaveCome && !request && !error) restart({ hasRetried: true });

  const missing =
    data &&
    !data.unreadable &&
    (kind ? data.total === 0 && "None of this kind are kept." : shortfall(data.total, shown.records));
  return h(
    "div.events",
    { "aria-busy": String(Boolean(request)) },
    section(
      [
        title,
        h("small", data?.total > 0 && number(data.total)),
        h("button.pill", { class: hasNews && "primary", onclick: refresh }, hasNews ? "Show new" : "Refresh"),
      ],
      error && h("p.problem", { role: "alert" }, `They cannot be listed. ${sentence(error.message)}`),
      unreadable(data),
      missing && h("p.quiet", missing),
      !data && !error && h("p.quiet.loading", "Loading…"),
      (data?.total > 0 || kind) &&
        h(
          "div.line",
          choice("Kind of event", kind, kinds(), (kind) => restart({ kind })),
          choice("Order of events", shown.order, ORDERS, (order) => restart({ order })),
          pager(data.total, shown.page, ROWS, turn),
        ),
      data?.total > 0 && [
        eventTable(data.items),
        h(
          "a",
          { href: link("events", null, { ...filter, kind, order: shown.order }) },
          "Filter, plot and export these events ›",
        ),
      ],
    ),
  );
}

// Newer events would push the rest onto later pages, so paging starts from the newest that was shown.
const turn = (page) =>
  load({ page, until: shown.order === "newest" && (shown.until || shown.data.items[0]?.time) });

// What is on screen stays, with its page number, until the answer has come. Choices add up until then.
async function load(chosen) {
  const [list, request] = [shown, new AbortController()];
  const changes = (list.pending = { ...list.pending, ...chosen });
  const { filter, kind, order, until, page } = { ...list, ...changes };
  const path = withQuery("events", { ...filter, kind, order, until, limit: ROWS, offset: ROWS * (page - 1) });
  list.request?.abort();
  list.request = request;
  const outcome = await call("GET", path, { signal: request.signal }).then(
    (data) => ({ ...changes, pending: null, data, error: null }),
    (error) => ({ error }),
  );
  if (request.signal.aborted) return;
  Object.assign(list, outcome, { request: null });
  redraw();
}
