// Messages that float over the page, so that they are seen at any scroll position and move nothing.

import { h, redraw, singleClick } from "./dom.js";
import { outage } from "./live.js";
import { session } from "./session.js";
import { clock, zone } from "./times.js";
import { sentence } from "./words.js";

const BRIEF_MS = 8000;
const notices = new Map();
let posted = 0;

/** Stays until it is answered or dismissed. `actions` maps a button's text to what it does. */
export function tell(topic, tone, content, actions = { Dismiss() {} }) {
  notices.delete(topic);
  notices.set(topic, { key: ++posted, tone, content, actions });
  redraw();
}

/** Says that something went well. The next one replaces it. */
export function confirmBriefly(content, actions = {}) {
  tell("done", "good", content, actions);
  const { key } = notices.get("done");
  setTimeout(() => notices.get("done")?.key === key && withdraw("done"), BRIEF_MS);
}

export function withdraw(topic) {
  notices.delete(topic);
  redraw();
}

export function noticeBoard() {
  return h(
    "div.notices",
    { key: "notices" },
    outageNotice(),
    [...notices].map(([topic, { key, tone, content, actions }]) =>
      h(
        "div.notice",
        { key, class: tone, role: tone === "good" ? "status" : "alert" },
        h("p", content),
        Object.entries(actions).map(([text, action]) =>
          h("button", { onclick: singleClick(() => (withdraw(topic), action())) }, text),
        ),
      ),
    ),
  );
}

function outageNotice() {
  const trouble = !session.refused && outage();
  return (
    trouble &&
    h(
      "div.notice.bad.outage",
      { role: "alert" },
      h(
        "p",
        h(
          "b",
          trouble.complaint
            ? `The service reports a problem. ${sentence(trouble.complaint)} `
            : "The service is not answering. ",
        ),
        trouble.since && `What you see is from ${clock(trouble.since)} ${zone()}. `,
        "This page keeps trying.",
      ),
    )
  );
}
