// What colours everything below it: a failing store, input or receiver, a model that is still learning, or demo traffic.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { sentence } from "../core/words.js";

// One line each, so that a change of words moves nothing.
const banner = (tone, title, text, href = link("health")) =>
  h("a.banner", { key: title, class: tone, href, title: text }, h("b", title), " ", text);

export function banners(status) {
  const learning = !status.model && status.scores_records && live("model").data?.learning;
  const failing = status.receivers.filter((each) => each.configured && each.failing_since);
  return [
    status.storage_failing &&
      banner("bad", "Storage is failing.", "Scoring goes on, but labels and incidents cannot be saved."),
    status.flows.problem && banner("bad", "Attacks may go unseen.", sentence(status.flows.problem)),
    status.events.problem && banner("bad", "Evidence is at risk.", sentence(status.events.problem)),
    status.site.problem && banner("bad", "The site file has a mistake.", status.site.problem),
    failing.length > 0 &&
      banner(
        "bad",
        "Notifications are not getting through.",
        failing.map((each) => `${each.name}: ${each.problem}.`).join(" "),
      ),
    learning && banner("note", "No model yet.", learning.summary, link("health", null, { show: "model" })),
    status.synthetic && banner("calm", "Demo.", "Only made-up traffic has been scored so far."),
  ];
}
