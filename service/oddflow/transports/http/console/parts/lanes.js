// Incidents as stretches on one axis of time.

import { h } from "../core/dom.js";
import { zoned } from "../core/times.js";
import { canvas } from "./charts.js";
import { headline, incidentTone } from "./incident-row.js";
import { period } from "./period.js";

const LEAST_WIDTH = 1.2;

/** Each row has a `name`, an `href` and its `incidents`, the most severe first. */
export function lanes(rows) {
  const times = rows.flatMap(({ incidents }) =>
    incidents.flatMap((each) => [new Date(each.first_seen), new Date(each.last_seen)]),
  );
  const [start, end] = [Math.min(...times), Math.max(...times)];
  const x = (time) => ((100 - LEAST_WIDTH) * (new Date(time) - start)) / Math.max(end - start, 1);
  const stretch = (incident) => {
    const { first_seen: first, last_seen: last } = incident;
    const tone = incidentTone(incident);
    const height = tone === "calm" ? 30 : 100;
    const shape = { x: x(first), width: x(last) - x(first) + LEAST_WIDTH, y: (100 - height) / 2, height };
    return h("rect", { ...shape, class: tone }, h("title", `${headline(incident)}, ${period(first, last)}`));
  };
  return h(
    "div.lanes",
    rows.map(({ name, href, incidents }) =>
      h(
        "a",
        { key: href, href },
        h("span.title", name),
        canvas("lane", "When it happened", incidents.toReversed().map(stretch)),
      ),
    ),
    h("small.axis.line.spread", h("time", zoned(start)), h("time", zoned(end))),
  );
}
