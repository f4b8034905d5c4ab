// Saving and undoing labels. Changes wait in line, so that a key pressed during a save is neither lost nor
// applied to the wrong subject. Each one ends with a message that says whether it was saved.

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
// This tab's rulings, oldest first. `stored` is the label once it is saved.
const given = [];
const undoing = new Set();

addEventListener("beforeunload", (event) => unfinished && event.preventDefault());

export const rulingText = (label) => (label === "attack" ? "an attack" : "normal");

/** This tab's latest ruling on a subject, saved or still to be. */
export const ownRuling = (id) => given.findLast(({ subject, isRefused }) => subject.id === id && !isRefused);

export const isUndoing = (label) => undoing.has(label.id);

/**
 * A `subject` has a `kind` (incident, case or peer), an `id`, `words` that name it, and the `feedback` that
 * it was shown with. `terms` are the other fields of `POST /v1/feedback`. `replaces` is a colleague's label,
 * once that is confirmed.
 */
export function rule(subject, label, terms, replaces) {
  const earlier = ownRuling(subject.id);
  const ruling = { subject, label, terms };
  given.push(ruling);
  enqueue(async () => {
    const author = session.author.trim() || null;
    const body = {
      ...terms,
      [subject.kind]: subject.id,
      label,
      author,
      replaces: replaces ?? earlier?.stored?.id ?? null,
    };
    try {
      ruling.stored = await persistently(["the label on ", about(subject)], (isRetry) =>
        save(subject, body, isRetry),
      );
      const { audit, incidents } = ruling.stored;
      const reach = audit
        ? " It measures the rate, and covers nothing else."
        : (incidents > 1 || subject.kind !== "incident") && ` That rules ${count(incidents, "incident")}.`;
      confirmBriefly(["Saved: ", about(subject), ` is ${rulingText(label)}.`, reach], {
        Undo: () => undo(ruling.stored),
      });
    } catch (error) {
      ruling.isRefused = true;
      if (error.status === 409) askToOverrule(ruling, error.answer.current);
      else {
        tell(
          subject.id,
          "bad",
          [h("b", "Not saved: "), "the label on ", about(subject), `. ${sentence(error.message)}`],
          { "Try again": () => rule(subject, label, terms, replaces), Dismiss() {} },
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

/** Gives the subject of the last ruling, if there is one. One that was refused takes nothing else back. */
export function undoLast() {
  const ruling = given.pop();
  const drop = () => {
    withdraw(ruling.subject.id);
    confirmBriefly(["Nothing to undo: the label on ", about(ruling.subject), " was not saved."]);
  };
  if (ruling) enqueue(() => (ruling.stored ? takeBack(ruling.stored) : drop()));
  return ruling?.subject;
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

const about = ({ kind, id, words }) => h("a", { href: link(`${kind}s`, id) }, words);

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

async function save(subject, body, isRetry) {
  if (isRetry) {
    // The request may have arrived, and only its answer been lost.
    const { items } = await call("GET", withQuery("feedback", { [subject.kind]: subject.id }));
    const newest = items.find((each) => !each.part_of);
    const isOurs =
      newest?.id !== body.replaces &&
      ["label", "author", "note"].every((field) => newest?.[field] === body[field]);
    if (isOurs && newest.in_force) return newest;
  }
  try {
    return await call("POST", "feedback", { body });
  } catch (error) {
    // There is nobody to ask if it is open again, or if the label on it is this analyst's own.
    const { id = null, author } = error.answer.current ?? {};
    const isOwn = author === body.author && (author || id === subject.feedback);
    const isFree = !id || isOwn || given.some(({ stored }) => stored?.id === id);
    if (error.status === 409 && isFree && id !== body.replaces)
      return save(subject, { ...body, replaces: id }, false);
    throw error;
  }
}

function askToOverrule({ subject, label, terms }, theirs) {
  tell(
    subject.id,
    "warn",
    [
      h("b", "Not saved. "),
      `${theirs.author ?? "Someone"} ruled `,
      about(subject),
      ` ${rulingText(theirs.label)} on ${zoned(theirs.created)}`,
      theirs.note ? `: “${theirs.note}”` : ".",
    ],
    {
      [`Overrule: ${label}`]: () => rule(subject, label, terms, theirs.id),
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
  const at = given.findIndex(({ stored }) => stored?.id === label.id);
  if (at >= 0) given.splice(at, 1);
  confirmBriefly(`Undone: the “${label.label}” label no longer applies.`);
}
