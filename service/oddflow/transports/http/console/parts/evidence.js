// The grounds for an incident: its timing, and the named parts of each behaviour's severity.

import { h } from "../core/dom.js";
import { moment, rezoned } from "../core/times.js";
import { count, duration, named, number } from "../core/words.js";
import { barChart } from "./charts.js";

export function timing({ start, step_seconds: step, records }) {
  const at = (index) => new Date(start).getTime() + 1000 * step * index;
  const bars = records.map((value, index) => ({
    value,
    title: `${moment(at(index))}: ${count(value, "record")}`,
  }));
  const name = `Records in each ${duration(step)}`;
  return h(
    "div",
    h("small", name),
    barChart(bars, { name, say: number, start: at(0), end: at(records.length) }),
  );
}

/** Its sentence is left out where the incident's `summary` has said it. */
export function evidence({ behaviour, severity, sentence, scores, technique, quieted }, summary) {
  const page = technique && `https://attack.mitre.org/techniques/${technique.id.replace(".", "/")}/`;
  return h(
    "div.evidence",
    h(
      "div.line.spread",
      h("h3", `${named(behaviour)}, ${severity.toFixed(1)}`),
      technique &&
        h(
          "a",
          { href: page, target: "_blank", rel: "noreferrer" },
          h("small", `ATT&CK ${technique.id} ${technique.name}`),
        ),
    ),
    !summary.includes(sentence) && h("p", rezoned(sentence)),
    quieted && h("p.quiet", `This counts for nothing. ${quieted}`),
    h(
      "dl.scores",
      Object.entries(scores).map(([name, score]) => [
        h("dt", named(name)),
        h(
          "dd",
          h("svg", { "aria-hidden": "true" }, h("rect", { width: `${10 * Math.max(score, 0)}%`, height: 6 })),
        ),
        h("dd.number", `${score < 0 ? "−" : "+"}${Math.abs(score).toFixed(1)}`),
      ]),
    ),
  );
}
