// Health: both budgets against what was measured, the input, notifications, the kept events, drift, and the model.

import { filter, here } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { ago, DAY_MS, utcDay, zoned } from "../core/times.js";
import { bytes, capitalised, count, duration, named, number, percent, sentence } from "../core/words.js";
import { card, choice, facts, figure, placeholder, table, tag } from "../parts/basics.js";
import { bandChart, barChart } from "../parts/charts.js";
import { followedLog, inputFigure } from "../parts/input.js";
import { failedTraining, modelCard } from "../parts/model-card.js";
import { featureName } from "../parts/record.js";
import { siteCard } from "../parts/site-card.js";

const RANGES = [
  ["", "Last 24 hours"],
  ["168", "Last 7 days"],
  ["720", "Last 30 days"],
];

const NO_HISTORY = { steps: [], days: [] }; // the rest is worth seeing while the database is down

export function healthView() {
  const { hours = "", show } = here().query;
  const [status, history] = [
    live("status"),
    live(`status/history?hours=${encodeURIComponent(hours || 24)}`, { every: 5000 }),
  ];
  if (!status.data) return placeholder(status);
  const drawn = (part) => part(status.data, history.data ?? NO_HISTORY);
  const records = () => h("div.cards", drawn(recordBudget), h("div.stack", drawn(drift), modelCard()));
  const { scores_records: isInFront } = status.data;
  return h(
    "div.sheet.stack.health",
    h(
      "header.line.spread",
      h("h1", "Health"),
      choice("Range", hours, RANGES, (value) => filter({ hours: value })),
    ),
    history.error && placeholder(history),
    isInFront ? records() : failedTraining(),
    h(
      "div.cards",
      h("div.stack", [caseBudget, input].map(drawn)),
      h("div.stack", [notifications, siteCard, keptEvents].map(drawn)),
    ),
    !isInFront &&
      h(
        "details.folded",
        { open: show === "model", ontoggle: ({ target }) => filter({ show: target.open && "model" }) },
        h("summary", "The model of odd connections, its false-positive budget and drift"),
        show === "model" && records(),
      ),
  );
}

function caseBudget(status, { days, notified_per_day: mean }) {
  const budget = status.incidents_per_day;
  // A young site's few days stand at the end of a whole week.
  const blanks = Array.from({ length: days.length && Math.max(0, 7 - days.length) }, (_, at) => ({
    start: new Date(days[0].start) - (at + 1) * DAY_MS,
    notified: 0,
    unconfirmed: 0,
  }));
  const shown = [...blanks.reverse(), ...days];
  const bars = shown.map(({ start, notified, unconfirmed }) => ({
    value: unconfirmed,
    whole: notified,
    title: `${utcDay(start)}: ${number(notified)} notified, ${number(notified - unconfirmed)} ruled an attack`,
  }));
  return card(
    "Case budget",
    h(
      "dl.figures",
      figure(
        "Notified a day",
        days.length ? number(mean) : "–",
        "not counting ruled attacks",
        days.length > 0 && (mean > budget ? "warn" : !status.flows.problem && "good"),
      ),
      figure("Budget", number(budget), "benign cases a day"),
      figure("Notifies from", status.incident_threshold.toFixed(1), "severity, of 10"),
    ),
    days.length > 0 &&
      barChart(bars, {
        name: "Notifying cases each day",
        say: number,
        budget,
        start: shown[0].start,
        end: +new Date(days.at(-1).start) + DAY_MS,
        sayTime: utcDay,
      }),
    h(
      "small",
      "By the traffic’s day in UTC. The dashed line is the budget. ",
      "A case counts against it until it is ruled an attack, which turns it pale.",
    ),
  );
}

function receiverState({ configured, problem, failing_since: since, last_sent: sent }) {
  if (!configured) return [tag("Not configured", "warn"), " No running process has it."];
  if (since) return [tag("Failing", "bad"), ` ${sentence(problem)} It began ${ago(since)}.`];
  if (problem) return [tag("Failed", "warn"), ` ${sentence(problem)}`];
  return sent ? [tag("Working", "good"), ` Last sent ${ago(sent)}.`] : "Nothing sent yet";
}

function notifications({ receivers, waiting_notifications: waiting }) {
  return card(
    "Notifications",
    waiting > 0 && h("p.callout.warn", `Waiting to be sent: ${count(waiting, "notification")}.`),
    receivers.length > 0
      ? [
          table(
            ["Receiver", "State", "Sent#", "Waiting#", "Given up#"],
            receivers.map((each) => [
              each.name,
              receiverState(each),
              ...[each.sent, each.waiting, each.given_up].map((value) => number(value)),
            ]),
          ),
          h("small", "A notification waits for its receiver for a day, and is then given up."),
        ]
      : h("p.quiet", "Nobody is told of cases. Give the service --notify or --webhook."),
  );
}

const clockRange = ({ steps, step_seconds: seconds }) => ({
  start: steps[0].start,
  end: new Date(steps.at(-1).start).getTime() + 1000 * seconds,
});

// A few labels are no grounds for green.
function rateTone({ value, lower, upper }, budget) {
  if (lower > budget) return "bad";
  return value > budget ? "warn" : upper <= 2 * budget && "good";
}

// Rates describe one model, and so start afresh with each.
function unscored({ model, last_input: last }) {
  if (!model) return "there is no model yet";
  return last ? "counted afresh since this model took over" : "nothing scored yet";
}

function recordBudget(status, history) {
  const {
    false_positive_rate: rate,
    budget,
    effective_budget: effective,
    alert_rate: alerts,
    precision,
  } = status;
  const between = ({ lower, upper }) => `95% interval ${percent(lower)} to ${percent(upper)}`;
  const steps = history.steps.map(({ start, false_positive_rate: value, ...band }) =>
    value === null ? null : { ...band, value, title: `${zoned(start)}: ${percent(value)}, ${between(band)}` },
  );
  return card(
    "False-positive budget",
    h(
      "dl.figures",
      figure(
        "False positives",
        percent(rate.value),
        rate.value === null ? "not measured yet" : between(rate),
        rateTone(rate, budget),
      ),
      figure(
        "Budget",
        percent(budget),
        effective < budget ? `the audit tightened it to ${percent(effective)}` : "of normal records",
      ),
      figure(
        "Alert rate",
        percent(alerts.value),
        alerts.total ? `of the last ${count(alerts.total, "record")}` : unscored(status),
      ),
    ),
    steps.length > 0 &&
      bandChart(steps, { name: "False-positive rate", say: percent, budget, ...clockRange(history) }),
    h(
      "small",
      "It is measured on audit samples, which you rule under Review, and on records sent with a label. ",
      "The band is its 95% interval.",
      precision.total > 0 &&
        ` Of ${count(precision.total, "labelled alert")}, ${percent(precision.value)} were attacks.`,
    ),
  );
}

function input(status, history) {
  const { flows, last_input: last } = status;
  const bars = history.steps.map(({ start, flows: judged, records, alerts }) => ({
    value: Math.max(judged, records), // one connection is often both
    title: `${zoned(start)}: ${count(judged, "flow")} judged, ${count(records, "record")} scored, ${count(alerts, "alert")}`,
  }));
  const [skipped, absent] = [flows.skipped, flows.absent_logs].map(Object.entries);
  return card(
    "Input",
    h(
      "dl.figures",
      inputFigure(status, "Now"),
      figure("Last input", last ? ago(last) : "–", last && zoned(last)),
      figure(
        "Flows judged",
        number(flows.count),
        flows.waiting > 0
          ? `${number(flows.waiting)} waiting`
          : flows.count > 0 && `${duration(3600 * flows.history_hours)} of history`,
      ),
    ),
    bars.length > 0 && [
      barChart(bars, { name: "Input over time", say: number, ...clockRange(history) }),
      h("small", `Flows or records that came in each ${duration(history.step_seconds)}.`),
    ],
    facts([
      ...flows.followed.map((each) => ["Following", followedLog(each)]),
      ["Silent", status.silent_sources.join(", ")],
      [
        "Strays",
        flows.strays > 0 &&
          `${count(flows.strays, "event")} with a time far from the rest, judged apart. Check the sensors’ clocks.`,
      ],
      [
        "Unpaired",
        flows.unpaired > 0 &&
          `${count(flows.unpaired, "one-way record")}, waiting up to 20 minutes for the other half.`,
      ],
    ]),
    skipped.length > 0 &&
      table(
        ["Left out", "Count#"],
        skipped.map(([reason, times]) => [capitalised(reason), number(times)]),
      ),
    flows.causes.length > 0 && [
      h("h3", "Why, the latest first"),
      h(
        "ol.causes",
        flows.causes.map((each) => h("li", each)),
      ),
      h("small", "Up to ten are kept. The service’s log has all those of the logs that it follows."),
    ],
    absent.length > 0 && [
      h("h3", "Logs that would help"),
      h("small", "None of these has come. Detection works without them, and each would show more:"),
      facts(absent.map(([kind, shows]) => [named(kind), capitalised(shows)])),
    ],
  );
}

function keptEvents({ events, flows }) {
  const { oldest, problem, keep_days: days, keep_gb: gigabytes } = events;
  const reach = oldest && flows.latest && Math.max(0, new Date(flows.latest) - new Date(oldest)) / 1000;
  return card(
    "Kept events",
    problem && h("p.callout.bad", { role: "alert" }, sentence(problem)),
    h(
      "dl.figures",
      figure("Reach back", reach ? duration(reach) : "–", `of at most ${count(days, "day")}`),
      figure("Size", bytes(events.bytes), `of at most ${bytes(1e9 * gigabytes)}`),
      figure("Events", number(events.count), `${number(events.pinned)} pinned for incidents`),
      events.waiting > 0 && figure("Waiting", number(events.waiting), "for the event store"),
    ),
    h(
      "small",
      oldest && `They begin at ${zoned(oldest)}. `,
      "At either limit the oldest go, but those of notifying cases and of ruled attacks are pinned, and stay.",
    ),
  );
}

function drift({ model, drift: { drifted, features } }) {
  if (!model) return card("Drift", h("p.quiet", "It is watched once there is a model."));
  if (!drifted)
    return card("Drift", h("p.quiet", "No feature of the traffic has moved in the last 15 minutes."));
  return card(
    "Drift",
    h(
      "p.callout.warn",
      "These moved in the last 15 minutes. An attack can do that, and so can a change to the network.",
    ),
    h(
      "ul",
      features.map((name) => h("li", name === "score" ? "The anomaly score" : featureName(name))),
    ),
  );
}
