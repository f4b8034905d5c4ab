// Charts. Those over time are uPlot's; small shapes are drawn in a box of 100 by 100 and stretched to fit.

import { h } from "../core/dom.js";
import { session } from "../core/session.js";
import { moment } from "../core/times.js";
import { Component, createElement } from "../vendor/preact.js";

const SPARK_BARS = 24;
const HEIGHT = 130;
const LABEL_ROOM = 150; // for a time and the scale beside the chart
const FONT = "11px Inter, system-ui, sans-serif";
const isDark = matchMedia("(prefers-color-scheme: dark)");

export const canvas = (kind, name, ...marks) =>
  h(
    "svg",
    { class: kind, viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": name },
    marks,
  );

export function sparkline(values) {
  const merged = Math.ceil(values.length / SPARK_BARS);
  const sums = [];
  for (const [at, value] of values.entries())
    sums[Math.floor(at / merged)] = (sums[Math.floor(at / merged)] ?? 0) + value;
  const [top, room] = [Math.max(...sums), 100 / Math.max(sums.length, SPARK_BARS / 2)];
  const bar = (sum, at) => `M${room * at} 100v-${Math.max(3, (100 * sum) / top)}h${0.76 * room}V100z`;
  const d = sums.map((sum, at) => (sum ? bar(sum, at) : "")).join("");
  return canvas("bars", "Records over time", h("path", { d }));
}

export const timeAxis = (start, end) =>
  h("small.axis.line.spread", h("span", moment(start)), h("span", moment(end)));

/** Its steps lie evenly from `start` to `end`. Pointing at one shows its title. */
class Plot extends Component {
  render({ name }) {
    return h(
      "figure.plot",
      { role: "img", "aria-label": name },
      h("div", { ref: (box) => void (this.box = box ?? this.box) }),
      h("figcaption", { ref: (caption) => void (this.caption = caption ?? this.caption) }),
    );
  }

  componentDidMount() {
    this.sizing = new ResizeObserver(() => this.componentDidUpdate());
    this.sizing.observe(this.box);
  }

  componentWillUnmount() {
    this.sizing.disconnect();
    this.chart?.destroy();
  }

  componentDidUpdate() {
    const { layers, titles, budget, start, end, top, say, sayTime = moment, onRange } = this.props;
    const [width, { color: quiet, fill: mark, stroke: line }] = [
      this.box.clientWidth,
      getComputedStyle(this.box),
    ];
    const shown = JSON.stringify([
      layers,
      titles,
      budget,
      start,
      end,
      width,
      mark,
      isDark.matches,
      session.usesUtc,
    ]);
    if (shown === this.shown || !width) return;
    const timeAt = (place) => +new Date(start) + (place * (new Date(end) - new Date(start))) / titles.length;
    const bars = ({ floors, isPale }) => ({
      paths: uPlot.paths.bars({ size: [floors ? 1 : 0.76, Infinity], disp: floors && between(floors) }),
      fill: mark,
      alpha: isPale ? 0.3 : 1,
    });
    const level = { paths: uPlot.paths.points(), stroke: mark, fill: mark, points: { size: 5 } };
    const tell = ({ cursor }) => (this.caption.textContent = titles[cursor.idx] ?? "");
    const choose = (chart) => {
      const { left, width } = chart.select;
      const [from, to] = [
        Math.floor(chart.posToVal(left, "x")),
        Math.ceil(chart.posToVal(left + width, "x")),
      ];
      if (width > 0) this.props.onRange(new Date(timeAt(from)).toJSON(), new Date(timeAt(to)).toJSON());
    };
    const axis = { stroke: quiet, font: FONT, ticks: { show: false } };
    const options = {
      width,
      height: HEIGHT,
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: Boolean(onRange), setScale: false, dist: 6 } },
      scales: { x: { time: false, range: [0, titles.length] }, y: { range: [0, top] } },
      axes: [
        {
          ...axis,
          size: 22,
          space: 125,
          grid: { show: false },
          incrs: [1, 2, 3, 4, 6, 8, 12, 16, 24, 48, 96, 192, 384],
          values: (chart, places) =>
            places.map((each) =>
              width - chart.valToPos(each, "x") > LABEL_ROOM ? sayTime(timeAt(each)) : "",
            ),
          align: 1,
        },
        { ...axis, size: 52, grid: { stroke: line, width: 1 }, values: (_, values) => values.map(say) },
      ],
      series: [
        {},
        ...layers.map((layer) => ({ points: { show: false }, ...(layer.isLevel ? level : bars(layer)) })),
        { stroke: quiet, dash: [4, 4], points: { show: false } },
      ],
      hooks: { setCursor: [tell], setSelect: [choose] },
    };
    const places = titles.map((_, at) => at + 0.5);
    const data = [places, ...layers.map(({ values }) => values), titles.map(() => budget || null)];
    this.chart?.destroy();
    [this.shown, this.chart] = [shown, new uPlot(options, data, this.box)];
  }
}

const between = (floors) => ({
  y0: { unit: 1, values: () => floors },
  y1: { unit: 1, values: (chart, series) => chart.data[series] },
});

/**
 * Each of `bars` has a `value` and a `title`, and may have a `whole` of which the value is a part. `options`
 * may have a `budget`, and `onRange(since, until)` for a span that is dragged over.
 */
export function barChart(bars, options) {
  const [values, wholes] = [bars.map(({ value }) => value), bars.map(({ value, whole }) => whole ?? value)];
  const top = 1.1 * Math.max(1, options.budget ?? 0, ...wholes);
  const visible = (value) => value && Math.max(value, top / 40);
  return createElement(Plot, {
    ...options,
    top,
    titles: bars.map(({ title }) => title),
    layers: [{ values: wholes.map(visible), isPale: true }, { values: values.map(visible) }],
  });
}

/** Each of `steps` is null, or has a `title` and a `value` between `lower` and `upper`. */
export function bandChart(steps, options) {
  const each = (part) => steps.map((step) => step?.[part] ?? null);
  return createElement(Plot, {
    ...options,
    top: Math.max(2 * options.budget, 1.1 * Math.max(...each("value"))),
    titles: each("title"),
    layers: [
      { values: each("upper"), floors: each("lower"), isPale: true },
      { values: each("value"), isLevel: true },
    ],
  });
}
