// What to do while there is no incident: commands that work with this service's address, token and model.

import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { session } from "../core/session.js";
import { count, sentence } from "../core/words.js";
import { emptiness } from "./basics.js";
import { followedLog } from "./input.js";

// By the kind of record that the model takes. A service that is still learning takes flows.
const WAYS_IN = {
  kdd: ["To look around with made-up traffic, run:", "replay"],
  flows: ["To send it a sensor’s log as that grows, put the log’s path in:", "watch conn.log"],
  table: [
    "To send it a file with the columns that its model was trained on, put the file’s path in:",
    "replay flows.csv",
  ],
};

const command = (text) => h("code.command", text);

export function welcome() {
  const [status, model] = [live("status").data, live("model").data];
  if (!status || !model) return null;
  const { count: flows, followed, problem } = status.flows;
  if (problem) return emptiness("The input says too little of this site", h("p.problem", sentence(problem)));
  if (status.last_input) {
    return emptiness(
      "Nothing stands out so far",
      h(
        "p",
        flows > 0 && `It has judged ${count(flows, "flow")}. `,
        "Incidents appear here as they are found.",
      ),
    );
  }
  if (followed.length > 0)
    return emptiness(
      "Waiting for traffic",
      followed.map((each) => h("p", followedLog(each))),
    );
  const [purpose, action] = WAYS_IN[model.schema?.origin ?? "flows"];
  const url = new URL(".", location).href.slice(0, -1);
  return emptiness(
    "No traffic has come yet",
    h("p", purpose),
    command(`oddflow ${action} --url ${url.includes("[") ? `'${url}'` : url}`),
    session.token && h("p", "Set ", h("code", "ODDFLOW_TOKEN"), " to your token first."),
    h("p", "To watch a network, with no model and no training, start the service on its logs:"),
    command("oddflow serve --follow /opt/zeek/logs"),
  );
}
