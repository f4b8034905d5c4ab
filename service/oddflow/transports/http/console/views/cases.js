// Cases, the front page: the few that need a person, worst first.

import { here, link, withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { session } from "../core/session.js";
import { count } from "../core/words.js";
import { emptiness, pager, paging } from "../parts/basics.js";
import { casePane } from "../parts/case-pane.js";
import { caseRow } from "../parts/case-row.js";
import { chosenFilters, filterBar } from "../parts/filters.js";
import { overview } from "../parts/overview.js";
import { welcome } from "../parts/welcome.js";
import { workbench } from "../parts/workbench.js";

const states = () => ({
  "": ["Need attention", { status: "open", notify: "true" }],
  ...(session.author.trim() && { mine: ["Mine", { status: "open", assignee: session.author.trim() }] }),
  investigating: ["Being investigated", { investigating: "true" }],
  open: ["Open, quiet ones too", { status: "open" }],
  attack: ["Attacks", { status: "attack" }],
  normal: ["Normal", { status: "normal" }],
  any: ["Any status", {}],
});

export function casesView() {
  const listing = live(withQuery("cases", { ...chosenFilters(states()), ...paging() }));
  const total = listing.data?.total;
  const { open_incidents: open = 0, notifying_incidents: notifying = 0 } = live("status").data ?? {};
  const quiet = link("incidents", null, { status: "quiet" });
  return workbench({
    listing,
    row: caseRow,
    pane: casePane,
    head: filterBar(states()),
    caption: h("b.total", listing.data && `${count(total, "case")}, worst first`),
    foot: [
      pager(total),
      open > notifying &&
        h(
          "a.outside-cases",
          { href: quiet },
          `${count(open - notifying, "more open incident")}, not notifying ›`,
        ),
    ],
    empty,
    aside: overview,
  });
}

function empty() {
  const stored = live("incidents?limit=0").data?.total;
  if (!stored) return stored === 0 && welcome();
  const { query } = here();
  const isFiltered = Object.keys(query).length > 0;
  const problem = live("status").data?.flows.problem;
  return emptiness(
    isFiltered
      ? "No case matches"
      : problem
        ? "No case is open, but the input has a problem"
        : "No case needs attention",
    h(
      "p.line",
      query.status !== "any" &&
        h("a", { href: link("cases", null, { ...query, page: "", status: "any" }) }, "Look among all cases"),
      isFiltered && h("a", { href: link("cases", null, {}) }, "Clear the filters"),
    ),
  );
}
