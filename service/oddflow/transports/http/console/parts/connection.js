// One connection: the DNS query that led to it, its flow, and all that went on inside it.

import { here, link, withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { zoned } from "../core/times.js";
import { named } from "../core/words.js";
import { card, facts, placeholder } from "./basics.js";
import { eventEnd, eventTable } from "./event-cells.js";
import { unreadable } from "./events.js";
import { excerpt, rowExcerpt } from "./excerpt.js";
import { incidentRow } from "./incident-row.js";

const FIELDS_OF = 20; // events, the first of a connection

export function connectionSheet(id) {
  const fetched = live(withQuery("events/connection", { id, address: here().query.address }), {
    every: Infinity,
  });
  const { data } = fetched;
  if (!data) return h("div.sheet", placeholder(fetched, "This connection cannot be shown"));
  const first = data.items.find(({ kind }) => kind === "flow") ?? data.items[0];
  const events = (items) => h("div.events", eventTable(items));
  return h(
    "div.sheet.stack",
    h(
      "header",
      h("h1", "Connection ", h("code", id)),
      first &&
        h(
          "p",
          eventEnd(first, "src"),
          " → ",
          eventEnd(first, "dst"),
          h("span.quiet", ", ", h("time", zoned(first.time))),
        ),
    ),
    unreadable(data),
    rowExcerpt(
      "Incidents that it is behind",
      { items: data.incidents, total: data.incidents.length },
      null,
      incidentRow,
    ),
    card(
      "The DNS query that led to it",
      data.query
        ? events([data.query])
        : h("p.quiet", "None of its source’s kept queries gave this destination in the day before."),
    ),
    excerpt("Its events", data, link("events", null, { id, order: "oldest" }), events),
    excerpt("Every field", { ...data, items: data.items.slice(0, FIELDS_OF) }, null, (items) =>
      items.map(fields),
    ),
  );
}

const fields = ({ kind, ...event }) =>
  h(
    "details.fields",
    h("summary", named(kind)),
    facts(
      Object.entries(event).map(([name, value]) => [
        name,
        value != null && h("code", [value].flat().join(" ")),
      ]),
    ),
  );
