// The incident list's search and filters. They live in the address.

import { filter, here } from "../core/address.js";
import { h } from "../core/dom.js";
import { allowed, live } from "../core/live.js";
import { fromInput, toInput, zone } from "../core/times.js";
import { named } from "../core/words.js";
import { choice, searchBox } from "./basics.js";

const STATUSES = [
  ["", "Open"],
  ["notify", "Open, case notifies"],
  ["attack", "Attacks"],
  ["normal", "Normal"],
  ["quieted", "Quieted by the site file"],
  ["any", "Any status"],
];
const SORTS = [
  ["", "Most severe"],
  ["last_seen", "Last active"],
  ["first_seen", "Newest"],
  ["records", "Most records"],
];
const HOURS = [
  ["1", "Last hour"],
  ["12", "Last 12 hours"],
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
];

/** The address's filters, as `GET /v1/incidents` takes them. */
export function chosenFilters() {
  const { q, status = "open", behaviour, since, until, sort = "severity" } = here().query;
  const special = { any: {}, notify: { status: "open", notify: "true" }, quieted: { quieted: "true" } };
  const state = special[status] ?? { status };
  return { q: q?.trim(), ...state, behaviour, since, until, sort };
}

export function filterBar() {
  const { status = "", behaviour = "", sort = "", since, until, last } = here().query;
  const latest = live("status").data?.flows.latest;
  const behaviours = allowed("incidents", "behaviour") ?? [behaviour].filter(Boolean);
  const period = last ?? (since || until ? "between" : "");

  // A period becomes a fixed start, so that a shared link shows the same incidents. It ends with the
  // traffic, which may be old.
  const choosePeriod = (value) => {
    const end = Math.min(Date.now(), latest ? new Date(latest) : Infinity);
    const start = value && new Date(end - 3_600_000 * (Number(value) || 24)).toISOString();
    filter({ since: start, until: "", last: value });
  };
  const bound = (text, name, value) =>
    h(
      "label",
      text,
      h("input", {
        type: "datetime-local",
        value: toInput(value),
        onchange: (event) => filter({ [name]: fromInput(event.target.value), last: "between" }),
      }),
    );

  return h(
    "div.filters",
    searchBox("Search by address, block, name, user or id"),
    choice("Status", status, STATUSES, (value) => filter({ status: value })),
    choice(
      "Behaviour",
      behaviour,
      [["", "Any behaviour"], ...behaviours.map((each) => [each, named(each)])],
      (value) => filter({ behaviour: value }),
    ),
    choice("Time", period, [["", "Any time"], ...HOURS, ["between", "Between…"]], choosePeriod),
    choice("Order", sort, SORTS, (value) => filter({ sort: value })),
    period &&
      h("div.period.line", bound("From", "since", since), bound("to", "until", until), h("span", zone())),
  );
}
