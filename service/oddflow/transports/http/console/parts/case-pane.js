// One case: who is in it, its story in order of time, why it is believed, and who is working on it.

import { link } from "../core/address.js";
import { h, lede } from "../core/dom.js";
import { live } from "../core/live.js";
import { rezoned, span, zone } from "../core/times.js";
import { count, named, number } from "../core/words.js";
import { facts, placeholder, section, tag } from "./basics.js";
import { caseBadge, workTag } from "./case-row.js";
import { casework } from "./casework.js";
import { eventList, NONE_KEPT } from "./events.js";
import { hostName, hostOf, hostPage } from "./host-name.js";
import { headline, incidentBadge, otherSide, statusTag } from "./incident-row.js";
import { reach } from "./reach.js";
import { rulingForm } from "./ruling-form.js";

const REFRESH_MS = 5000;
const MOST_STEPS = 20;
const MOST_REASONS = 4; // of one behaviour

/** `listed` is the list's copy, whose heading is shown while the whole case loads. */
export function casePane(id, { listed, back, onRuled }) {
  const fetched = live(`cases/${encodeURIComponent(id)}`, { every: REFRESH_MS });
  const whole = fetched.data;
  const known = whole ?? (fetched.error ? null : listed);
  return h(
    "article.pane.detail",
    { key: id, "data-id": id },
    h(
      "div.pane-body",
      h("a.back", { href: back }, "‹ Back to the list"),
      known && heading(known),
      whole ? account(whole) : placeholder(fetched, "This case cannot be shown"),
    ),
    known && rulingForm({ kind: "case", id: known.id, words: `the case “${known.title}”` }, onRuled),
  );
}

function heading(item) {
  const { hosts, host_count: hostCount, users, first_seen: first, last_seen: last } = item;
  const machines = hosts.map((each) => h("a", { href: hostPage(each) }, hostName({ ...each, users: [] })));
  const search = (q) => h("a", { href: link("search", null, { q }) }, q);
  return h(
    "header.stack",
    h("div.case-heading", caseBadge(item), h("h1", item.title)),
    h(
      "div.line",
      statusTag(item) || workTag(item) || tag(item.notify ? "Open, and notifying" : "Open"),
      item.synthetic && tag("Demo"),
      item.tactics.map((each) => tag(named(each))),
    ),
    facts([
      ["When", `${span(first, last)} ${zone(last)}`],
      [
        hostCount > 1 ? "Machines" : "Machine",
        hostCount > 0 &&
          h(
            "span.line",
            machines,
            hostCount > hosts.length && `and ${number(hostCount - hosts.length)} more`,
          ),
      ],
      [users.length > 1 ? "Users" : "User", users.length > 0 && h("span.line", users.map(search))],
    ]),
  );
}

function account(item) {
  const { id, incidents, incident_count: total } = item;
  const ranked = incidents.toSorted(
    (one, other) => other.notify - one.notify || other.severity - one.severity,
  );
  const main = new Set(ranked.filter((each) => each.notify || !ranked[0].notify).slice(0, MOST_STEPS));
  const steps = incidents.filter((each) => main.has(each));
  const picture = steps.length > 1 && reach(steps);
  const everything = link("incidents", null, { q: id, status: "any" });
  const records = incidents.reduce((sum, each) => sum + each.records, 0);
  return [
    picture && section("Who reached whom", picture),
    section(
      "What happened, in order",
      h("ol.story", steps.map(step)),
      total > steps.length &&
        h(
          "p",
          h("a", { href: everything }, `It has ${count(total - steps.length, "lesser incident")} too ›`),
        ),
    ),
    section("Why it is believed", grounds(item, steps)),
    casework(item),
    eventList("The events behind it", {
      filter: { case: id },
      order: "oldest",
      records,
      shortfall: (kept) => kept === 0 && NONE_KEPT,
    }),
  ];
}

function step(incident, at) {
  const { id, host, direction } = incident;
  return h(
    "li",
    { key: id, "data-id": id },
    h("span.step", at + 1),
    h(
      "div.line",
      h("a", { href: link("incidents", id) }, h("b", headline(incident))),
      host && h("span", hostName(hostOf(incident))),
      otherSide(incident) && h("span", direction === "inbound" ? "← " : "→ ", otherSide(incident)),
      statusTag(incident),
    ),
    incidentBadge(incident),
    h("div.quiet", lede(rezoned(incident.summary))),
  );
}

function grounds({ severity, threshold, notify, tactics }, steps) {
  const evidence = steps.flatMap((each) => each.evidence).filter((each) => !each.quieted);
  const worstFirst = evidence.toSorted((one, other) => other.severity - one.severity);
  const verdict = `Its severity of ${severity.toFixed(1)} ${notify ? "reached" : "is under"} the ${threshold.toFixed(1)} from which a case notifies.`;
  return [
    h(
      "p",
      verdict,
      tactics.length > 1 && ` Evidence of ${tactics.length} tactics adds up, and repeats add nothing.`,
    ),
    facts([...Map.groupBy(worstFirst, (each) => each.behaviour).values()].map(([worst]) => reasons(worst))),
  ];
}

function reasons({ behaviour, severity, scores }) {
  const parts = Object.entries(scores).filter(([name]) => name !== "top of the scale");
  const [raising, lowering] = [1, -1].map((sign) =>
    parts
      .filter(([, points]) => sign * points >= 0.5)
      .sort(([, one], [, other]) => sign * (other - one))
      .slice(0, MOST_REASONS)
      .map(([name]) => name),
  );
  const against = lowering.length > 0 && h("span.quiet", ` Against it: ${lowering.join(", ")}.`);
  return [
    `${named(behaviour)}, ${severity.toFixed(1)}`,
    [`${named(raising.join(", ") || "a little of each")}.`, against],
  ];
}
