// Charts. Each is drawn in a box of 100 by 100 and stretched to fit, with its words outside it in plain text.

import { h } from "../core/dom.js";
import { moment } from "../core/times.js";

const SPARK_BARS = 24;

export const canvas = (kind, name, ...marks) =>
  h(
    "svg",
    { class: kind, viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": name },
    marks,
  );

function bar(at, of, value, top) {
  const height = value && Math.max(3, (100 * value) / top);
  return { x: (100 * (at + 0.12)) / of, width: 76 / of, y: 100 - height, height };
}

export function sparkline(values) {
  const merged = Math.ceil(values.length / SPARK_BARS);
  const sums = [];
  for (const [at, value] of values.entries())
    sums[Math.floor(at / merged)] = (sums[Math.floor(at / merged)] ?? 0) + value;
  const top = Math.max(...sums);
  const shapes = sums.map((sum, at) => bar(at, Math.max(sums.length, SPARK_BARS / 2), sum, top));
  const d = shapes.map(({ x, y, width }) => `M${x} 100V${y}h${width}V100z`).join("");
  return canvas("bars", "Records over time", h("path", { d }));
}

export const timeAxis = (start, end, say = moment) =>
  h("small.axis.line.spread", h("span", say(start)), h("span", say(end)));

/** Frames marks that are drawn against `top`, with an optional dashed line for a budget. */
function plot({ name, top, say, budget, start, end, sayTime }, ...marks) {
  const y = 100 - (100 * budget) / top;
  return h(
    "figure.plot",
    h("small.scale", h("span", say(top)), h("span", say(0))),
    canvas("bars", name, marks, budget > 0 && h("path.budget", { d: `M0 ${y}H100` })),
    timeAxis(start, end, sayTime),
  );
}

/** The next round number up. */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 3, 4, 5, 6, 8, 10].find((step) => step * unit >= value);
}

/** Each of `bars` has a `value` and a `title`, and may have a `whole` of which the value is a part. */
export function barChart(bars, options) {
  const top = ceiling(
    Math.max(1, 1.2 * (options.budget ?? 0), ...bars.map(({ value, whole }) => whole ?? value)),
  );
  return plot(
    { ...options, top },
    bars.map(({ value, whole, title }, at) =>
      h(
        "g",
        h("title", title),
        whole > value && h("rect.whole", bar(at, bars.length, whole, top)),
        h("rect", bar(at, bars.length, value, top)),
      ),
    ),
  );
}

/**
 * Each of `steps` is null where nothing was measured, or has a `value` between `lower` and `upper`, and a
 * `title`.
 */
export function bandChart(steps, options) {
  const top = ceiling(Math.max(2 * options.budget, ...steps.map((step) => 1.1 * (step?.value ?? 0))));
  const [width, y] = [100 / steps.length, (value) => 100 - (100 * Math.min(value, top)) / top];
  return plot(
    { ...options, top },
    steps.map(
      (step, at) =>
        step &&
        h(
          "g",
          h("title", step.title),
          h("rect.whole", { x: at * width, width, y: y(step.upper), height: y(step.lower) - y(step.upper) }),
          h("path.level", { d: `M${at * width} ${y(step.value)}h${width}` }),
        ),
    ),
  );
}
