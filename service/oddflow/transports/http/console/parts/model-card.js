// The model: what is loaded or still being learnt, the bundles that are kept, and the way back to one of
// them.

import { filter, here, withQuery } from "../core/address.js";
import { call } from "../core/api.js";
import { h, singleClick } from "../core/dom.js";
import { live, refresh } from "../core/live.js";
import { confirmBriefly, tell } from "../core/notices.js";
import { zoned } from "../core/times.js";
import { count, number, percent, sentence } from "../core/words.js";
import { facts, placeholder, section, table, tag } from "./basics.js";

export function modelCard() {
  const fetched = live("model");
  const model = fetched.data;
  return h(
    "div.card.stack",
    model
      ? [section("Model", loaded(model), model.learning && learning(model.learning)), kept(model)]
      : placeholder(fetched),
  );
}

/** For a page that has the card folded away. */
export function failedTraining() {
  const attempt = live("model").data?.learning?.last_attempt;
  return (
    attempt?.accepted === false &&
    h(
      "p.callout.warn",
      `The training of ${zoned(attempt.time)} gave no model that could serve. ${attempt.reason}`,
    )
  );
}

function loaded({ id, detector, shadows, provenance }) {
  return (
    id &&
    facts([
      ["In force", h("code", id)],
      ["Detector", [detector, shadows.length > 0 && `, with ${shadows.join(", ")} in its shadow`]],
      ["Trained on", Object.keys(provenance.files).join(", ")],
    ])
  );
}

function learning({ summary, hours_seen: seen, hours_left: left, training, last_attempt: attempt }) {
  const retrain = () => change("model/retrain", undefined, "Training has begun.");
  return [
    h("p", summary),
    h(
      "div.line",
      h("progress", {
        max: seen + left,
        value: seen,
        "aria-label": "Traffic seen towards the next training",
      }),
      h(
        "button",
        { disabled: training, onclick: singleClick(retrain) },
        training ? "Training…" : "Train now",
      ),
    ),
    attempt && h("small", `Last training, ${zoned(attempt.time)}: ${attempt.reason}`),
  ];
}

function kept(model) {
  const bundles = live("models").data?.items ?? [];
  const compared = here().query.compare;
  return (
    bundles.some((bundle) => !bundle.in_force) &&
    section(
      "Kept bundles",
      h(
        "ol.history",
        bundles.map((bundle) =>
          h(
            "li.label",
            { key: bundle.id },
            h(
              "div.title",
              h("code", bundle.id),
              h("small", `${zoned(bundle.kept)}, ${count(bundle.rows, "row")}`),
              bundle.in_force ? tag("In force", "good") : bundle.refused && tag("Refused", "warn"),
            ),
            !bundle.in_force &&
              h(
                "button",
                { onclick: () => filter({ compare: bundle.id !== compared && bundle.id }) },
                bundle.id === compared ? "Close" : "Compare",
              ),
            h("p.quiet", bundle.reason),
            bundle.id === compared && !bundle.in_force && comparison(bundle.id, model.id),
          ),
        ),
      ),
    )
  );
}

// Going back is offered only beside the comparison, so that its cost has been seen.
function comparison(other, current) {
  const fetched = live(withQuery("models/compare", { old: other, new: current }), { every: Infinity });
  if (!fetched.data) return placeholder(fetched);
  const { summary, old, new: now, recent_flows: flows, ruled_attacks: attacks } = fetched.data;
  const rollBack = () => change("model/rollback", { to: other }, `Bundle ${other} is now in force.`);
  return h(
    "div.stack",
    h("p", summary),
    table(
      ["", "This one#", "In force#"],
      [
        [`Alerts on ${count(flows, "recent flow")}`, percent(old.alert_rate), percent(now.alert_rate)],
        [
          `Caught, of ${count(attacks, "ruled attack")}`,
          number(old.attacks_caught),
          number(now.attacks_caught),
        ],
      ],
    ),
    h("p", h("button.primary", { onclick: singleClick(rollBack) }, "Put this one in force")),
  );
}

async function change(path, body, success) {
  try {
    await call("POST", path, { body });
    confirmBriefly(success);
  } catch (error) {
    tell(
      "model",
      "bad",
      error.status
        ? `Not done. ${sentence(error.message)}`
        : "The service did not answer. Health shows whether it was done.",
    );
  }
  refresh();
}
