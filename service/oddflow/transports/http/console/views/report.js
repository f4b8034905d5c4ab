// The weekly report: cases and how they ended, the budget, the sensors' gaps, and what was quieted.

import { here, link, withQuery } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { rezoned, span, utcDay, zone, zoned } from "../core/times.js";
import { count, duration, number } from "../core/words.js";
import { card, figure, placeholder, severityBadge, table, toneOf } from "../parts/basics.js";
import { barChart } from "../parts/charts.js";
import { downloadButton } from "../parts/download.js";

const REFRESH_MS = 15_000;

export function reportView() {
  const { until, days } = here().query;
  const answer = live(withQuery("report", { until, days }), { every: REFRESH_MS });
  const report = answer.data;
  if (!report) return placeholder(answer);
  return h(
    "div.sheet.stack.report",
    heading(report, days),
    h("div.card", figures(report.counts)),
    card("Cases, and how they ended", cases(report.cases)),
    h("div.cards", card("The budget", budget(report)), card("What the sensors missed", missed(report))),
    card(
      "What was quieted or skipped",
      tally("Quieted by the site file", "Incidents", report.quieted_by_site_file),
      tally("Quieted by labels", "Incidents", report.quieted_by_labels),
      tally("Skipped, since the service first ran", "Number", report.skipped),
    ),
    card(
      "What this leaves out",
      report.notes.map((note) => h("p.quiet", rezoned(note))),
    ),
  );
}

function heading({ since, until, is_latest: isLatest }, days) {
  const turn = (text, to) => h("a.button", { href: link("report", "", { until: to, days }) }, text);
  return h(
    "header.line.spread",
    h("h1", `${utcDay(since)} to ${utcDay(new Date(until) - 1)}`, h("small", " in UTC")),
    h(
      "div.line",
      turn("Earlier", since),
      !isLatest && turn("Later", new Date(2 * new Date(until) - new Date(since)).toJSON()),
      downloadButton(
        "Download",
        withQuery("report", { until, days, format: "html" }),
        `oddflow-report-${since.slice(0, 10)}.html`,
      ),
    ),
  );
}

const figures = ({ total, attack, normal, open, median_decision_seconds: wait }) =>
  h(
    "dl.figures",
    figure("Cases", number(total)),
    figure("Attacks", number(attack), "", attack > 0 && "bad"),
    figure("Normal", number(normal)),
    figure("Still open", number(open), "", open > 0 && "warn"),
    figure("To a decision", wait == null ? "–" : duration(Math.max(1, Math.round(wait))), "the median"),
  );

const cases = (reported) =>
  reported.length ? h("ol.outcomes", reported.map(outcome)) : h("p.quiet", "No case notified.");

const outcome = (each) =>
  h(
    "li",
    { key: each.id },
    severityBadge(each.severity, toneOf(each.severity, each.status !== "normal")),
    h(
      "div",
      h("a", { href: link("cases", each.id) }, each.title),
      h(
        "p",
        `${each.outcome} `,
        h("span.quiet", `${count(each.incident_count, "incident")} from `, h("time", zoned(each.first_seen))),
      ),
      each.note && h("blockquote", each.note),
    ),
  );

function budget({ budget, days, since: start, until: end }) {
  const bars = days.map(({ start, notified, unconfirmed }) => ({
    value: unconfirmed,
    whole: notified,
    title: `${utcDay(start)}: ${count(notified, "case")}, ${number(unconfirmed)} not ruled an attack`,
  }));
  const over = days.filter((day) => day.unconfirmed > budget).length;
  return [
    barChart(bars, { name: "Notifying cases each day", say: number, budget, start, end, sayTime: utcDay }),
    h(
      "small",
      `The budget of ${count(budget, "benign case")} a day was `,
      over ? `exceeded on ${count(over, "day")}. ` : "kept. ",
      "A case counts on the day that it began, unless it is ruled an attack, which turns it pale.",
    ),
  ];
}

const missed = ({ gaps, flows_since: isKnown, absent_logs: absent }) => [
  !gaps.length && h("p.quiet", isKnown ? "The flows have no gap." : "Not known."),
  gaps.map(({ since, until }) =>
    h(
      "p",
      h("b", `No flow for ${duration((new Date(until) - new Date(since)) / 1000)}, `),
      `from ${span(since, until)} ${zone(until)}.`,
    ),
  ),
  Object.entries(absent).map(([kind, helps]) =>
    h("p", h("b", `No ${kind} events. `), `They would show ${helps}.`),
  ),
];

function tally(heading, unit, reasons) {
  const rows = Object.entries(reasons).map(([reason, amount]) => [reason, number(amount)]);
  return rows.length ? table([heading, `${unit}#`], rows) : h("p.quiet", `${heading}: nothing.`);
}
