// Incidents: what is open, the most severe first.

import { filter, here, link, withQuery } from "../core/address.js";
import { download } from "../core/api.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { tell } from "../core/notices.js";
import { count, sentence } from "../core/words.js";
import { choice, emptiness, pager, paging } from "../parts/basics.js";
import { chosenFilters, filterBar } from "../parts/filters.js";
import { incidentPane } from "../parts/incident-pane.js";
import { incidentRow } from "../parts/incident-row.js";
import { overview } from "../parts/overview.js";
import { welcome } from "../parts/welcome.js";
import { workbench } from "../parts/workbench.js";

const STATES = {
  "": ["Open", { status: "open" }],
  notify: ["Open, case notifies", { status: "open", notify: "true" }],
  quiet: ["Open, not notifying", { status: "open", notify: "false" }],
  attack: ["Attacks", { status: "attack" }],
  normal: ["Normal", { status: "normal" }],
  quieted: ["Quieted by the site file", { quieted: "true" }],
  any: ["Any status", {}],
};
const SORTS = [
  ["", "Most severe"],
  ["last_seen", "Last active"],
  ["first_seen", "Newest"],
  ["records", "Most records"],
];

export function incidentsView() {
  const { sort = "" } = here().query;
  const filters = { ...chosenFilters(STATES), sort: sort || "severity" };
  const listing = live(withQuery("incidents", { ...filters, ...paging() }));
  const total = listing.data?.total;
  const exporter = (text, format, name) =>
    h(
      "button.plain",
      {
        onclick: () =>
          download(withQuery("incidents/export", { ...filters, format }), name).catch((error) =>
            tell("export", "bad", `The export failed. ${sentence(error.message)}`),
          ),
      },
      text,
    );
  return workbench({
    listing,
    row: incidentRow,
    pane: incidentPane,
    head: filterBar(
      STATES,
      choice("Order", sort, SORTS, (value) => filter({ sort: value })),
    ),
    caption: [
      h("b.total", listing.data && count(total, "incident")),
      total > 0 &&
        h(
          "span.line",
          "Export",
          exporter("CSV", "csv", "incidents.csv"),
          exporter("ECS", "ecs", "incidents.ecs.jsonl"),
        ),
    ],
    foot: pager(total),
    empty,
    aside: overview,
  });
}

function empty() {
  const stored = live("incidents?limit=0").data?.total;
  if (stored === 0) return welcome();
  const { query } = here();
  const isFiltered = Object.keys(query).length > 0;
  return (
    stored > 0 &&
    emptiness(
      isFiltered ? "No incident matches" : "No incident is open",
      h(
        "p.line",
        query.status !== "any" &&
          h(
            "a",
            { href: link("incidents", null, { ...query, page: "", status: "any" }) },
            "Look among ruled ones too",
          ),
        isFiltered && h("a", { href: link("incidents", null, {}) }, "Clear the filters"),
      ),
    )
  );
}
