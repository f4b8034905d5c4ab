// Saving and undoing labels. Changes wait in line, so that a key pressed during a save is neither lost nor
// applied to the wrong incident. Each one ends with a message that says whether it was saved.

import { link, withQuery } from "./address.js";
import { call } from "./api.js";
import { h, redraw } from "./dom.js";
import { refresh } from "./live.js";
import { confirmBriefly, tell, withdraw } from "./notices.js";
import { session } from "./session.js";
import { zoned } from "./times.js";
import { count, sentence } from "./words.js";

const RETRY_MS = 2000;

let line = Promise.resolve();
let unfinished = 0;
const given = []; // this tab's rulings that can be undone, oldest first; `stored` is the label once it is saved
const undoing = new Set();

addEventListener("beforeunload", (event) => unfinished && event.preventDefault());

export const rulingText = (label) => (label === "attack" ? "an attack" : "normal");

/** This tab's latest ruling on an incident, saved or not. */
export const ownRuling = (incident) => given.findLast((ruling) => ruling.incident.id === incident.id);

export const isUndoing = (label) => undoing.has(label.id);

/**
 * `terms` are the other fields of `POST /v1/feedback`. `replaces` is a colleague's label, once that is
 * confirmed.
 */
export function rule(incident, label, terms, replaces) {
  const earlier = ownRuling(incident);
  const ruling = { incident, label, terms };
  given.push(ruling);
  enqueue(async () => {
    const author = session.author.trim() || null;
    const body = {
      ...terms,
      ...(!terms.case && { incident: incident.id }),
      label,
      author,
      replaces: replaces ?? earlier?.stored?.id ?? null,
    };
    try {
      ruling.stored = await persistently(["the label on ", about(incident)], (isRetry) =>
        save(incident, body, isRetry),
      );
      const onlyAudit = ruling.stored.audit && " It measures the rate, and covers nothing else.";
      const { incidents } = ruling.stored;
      const others = incidents > 1 && ` It rules ${count(incidents, "incident")} in all.`;
      confirmBriefly(["Saved: ", about(incident), ` is ${rulingText(label)}.`, onlyAudit, others], {
        Undo: () => undo(ruling.stored),
      });
    } catch (error) {
      forget(ruling);
      if (error.status === 409) askToOverrule(ruling, error.answer.current);
      else {
        tell(
          incident.id,
          "bad",
          [h("b", "Not saved: "), "the label on ", about(incident), `. ${sentence(error.message)}`],
          {
            "Try again": () => rule(incident, label, terms, replaces),
            Dismiss() {},
          },
        );
      }
    }
  });
}

export function undo(label) {
  if (isUndoing(label)) return;
  undoing.add(label.id);
  enqueue(() => takeBack(label));
}

/** Gives the incident whose ruling is taken back, if there is one. */
export function undoLast() {
  const ruling = given.pop();
  if (ruling) enqueue(() => ruling.stored && takeBack(ruling.stored));
  return ruling?.incident;
}

function enqueue(change) {
  unfinished += 1;
  line = line
    .then(change)
    .catch(reportError)
    .then(() => {
      unfinished -= 1;
      refresh();
    });
  redraw();
}

const about = ({ id, host }) =>
  h("a", { href: link("incidents", id) }, host ? `the incident of ${host}` : `incident ${id}`);

function forget(ruling) {
  if (given.includes(ruling)) given.splice(given.indexOf(ruling), 1);
}

/** Goes on until the service says yes or no. */
async function persistently(what, attempt) {
  try {
    for (let isRetry = false; ; isRetry = true) {
      try {
        return await attempt(isRetry);
      } catch (error) {
        if (error.status !== 0 && !error.wantsToken) throw error;
        tell(
          "unsure",
          "warn",
          error.wantsToken
            ? [h("b", "Not saved yet: "), what, ". It will be once you sign in."]
            : [
                h("b", "Not known to be saved: "),
                what,
                ". Keep this page open, and it will find out and finish the job.",
              ],
          {},
        );
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  } finally {
    withdraw("unsure");
  }
}

async function save(incident, body, isRetry) {
  if (isRetry) {
    // The request may have arrived, and only its answer been lost.
    const [newest] = (await call("GET", withQuery("feedback", { incident: incident.id, limit: 1 }))).items;
    const isOurs =
      newest?.id !== body.replaces &&
      ["label", "author", "note"].every((field) => newest?.[field] === body[field]);
    if (isOurs && newest.in_force) return newest;
  }
  try {
    return await call("POST", "feedback", { body });
  } catch (error) {
    // There is nobody to ask if the incident is open again, or if this tab's own label rules it.
    const current = error.answer.current?.id ?? null;
    const isFree = !current || given.some(({ stored }) => stored?.id === current);
    if (error.status === 409 && isFree && current !== body.replaces)
      return save(incident, { ...body, replaces: current }, false);
    throw error;
  }
}

function askToOverrule({ incident, label, terms }, theirs) {
  tell(
    incident.id,
    "warn",
    [
      h("b", "Not saved. "),
      `${theirs.author ?? "Someone"} ruled `,
      about(incident),
      ` ${rulingText(theirs.label)} on ${zoned(theirs.created)}`,
      theirs.note ? `: “${theirs.note}”` : ".",
    ],
    {
      [`Overrule: ${label}`]: () => rule(incident, label, terms, theirs.id),
      "Keep theirs"() {},
    },
  );
}

async function takeBack(label) {
  try {
    await persistently("the undoing of a label", () => call("DELETE", `feedback/${label.id}`));
  } catch (error) {
    if (error.status !== 404) {
      // which means that it is undone already
      undoing.delete(label.id);
      const actions = { "Try again": () => undo(label), Dismiss() {} };
      return tell(label.id, "bad", [h("b", "Not undone. "), sentence(error.message)], actions);
    }
  }
  forget(given.find((ruling) => ruling.stored?.id === label.id));
  confirmBriefly(`Undone: the “${label.label}” label no longer applies.`);
}
