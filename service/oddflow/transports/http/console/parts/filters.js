// The search and the filters of a list of cases or of incidents. They live in the address.

import { filter, here } from "../core/address.js";
import { h } from "../core/dom.js";
import { allowed, live } from "../core/live.js";
import { fromInput, toInput, zoneName } from "../core/times.js";
import { named } from "../core/words.js";
import { choice, searchBox } from "./basics.js";

const SEVERITIES = [
  ["", "Any severity"],
  ...["5", "6", "7", "8", "9"].map((each) => [each, `${each} or more`]),
];
const HOURS = [
  ["1", "Last hour"],
  ["12", "Last 12 hours"],
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
];

/** The address's filters, as the API takes them. `states` has the text and the query of each `status`. */
export function chosenFilters(states) {
  const { q, status = "", behaviour, severity, since, until } = here().query;
  const state = Object.hasOwn(states, status) ? states[status][1] : { status };
  return { q: q?.trim(), ...state, behaviour, min_severity: severity, since, until };
}

export function filterBar(states, ...more) {
  const { status = "", behaviour = "", severity = "", since, until } = here().query;
  const latest = live("status").data?.flows.latest;
  const behaviours = allowed("incidents", "behaviour") ?? [behaviour].filter(Boolean);
  const period = since || until ? "between" : "";

  // A period becomes a fixed start, and is then shown as one, so that a shared link shows the same. It
  // counts back from the traffic, which may be old.
  const choosePeriod = (value) => {
    const end = Math.min(Date.now(), latest ? new Date(latest) : Infinity);
    filter({ since: value && new Date(end - 3_600_000 * (Number(value) || 24)).toISOString(), until: "" });
  };
  const bound = (text, name, value) =>
    h(
      "label",
      text,
      h("input", {
        type: "datetime-local",
        value: toInput(value),
        onchange: (event) => filter({ [name]: fromInput(event.target.value) }),
      }),
    );

  return h(
    "div.filters",
    searchBox("Filter by address, block, name, user or id"),
    choice(
      "Status",
      status,
      Object.entries(states).map(([value, [text]]) => [value, text]),
      (value) => filter({ status: value }),
    ),
    choice("Severity", severity, SEVERITIES, (value) => filter({ severity: value })),
    choice(
      "Behaviour",
      behaviour,
      [["", "Any behaviour"], ...behaviours.map((each) => [each, named(each)])],
      (value) => filter({ behaviour: value }),
    ),
    choice("Time", period, [["", "Any time"], ...HOURS, ["between", "Between…"]], choosePeriod),
    more,
    period &&
      h("div.period.line", bound("From", "since", since), bound("to", "until", until), h("span", zoneName())),
  );
}
