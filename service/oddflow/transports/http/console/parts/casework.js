// Working on a case: who has it, whether it is being investigated, notes, its history and its export.

import { call } from "../core/api.js";
import { h, redraw, singleClick } from "../core/dom.js";
import { refresh } from "../core/live.js";
import { session } from "../core/session.js";
import { zoned } from "../core/times.js";
import { count, sentence } from "../core/words.js";
import { section } from "./basics.js";
import { downloadButton } from "./download.js";

const [LONGEST_NOTE, LONGEST_NAME] = [2000, 128];
const NO_NAME = "Give your name first, so that colleagues know who it was.";

// By case: whether a save is under way, why the last one failed, and a name that is being typed.
const states = new Map();
const stateOf = ({ id }) => states.get(id) ?? states.set(id, {}).get(id);
const change = (view, changes) => (Object.assign(stateOf(view), changes), redraw());

const draftKey = (id) => `oddflow-note-${id}`;

/** What was typed on a case that has since joined this one comes along. */
function draftOf({ id, history }) {
  for (const { kind, text } of history) {
    const typed = kind === "merge" && sessionStorage.getItem(draftKey(text));
    if (!typed) continue;
    sessionStorage.removeItem(draftKey(text));
    sessionStorage.setItem(draftKey(id), `${sessionStorage.getItem(draftKey(id)) ?? ""}\n${typed}`.trim());
  }
  return sessionStorage.getItem(draftKey(id)) ?? "";
}

/** Says whether it was saved. */
async function save(view, work) {
  if (stateOf(view).isSaving) return false;
  if (!session.author.trim()) return (change(view, { problem: NO_NAME, asksName: true }), false);
  change(view, { isSaving: true, problem: null });
  const body = { author: session.author, ...work };
  const problem = await call("POST", `cases/${encodeURIComponent(view.id)}/history`, { body }).then(
    () => null,
    ({ status, message }) => `${status ? "Not saved" : "It may not be saved"}. ${sentence(message)}`,
  );
  Object.assign(stateOf(view), { isSaving: false, problem, asksName: false });
  refresh();
  return !problem;
}

async function addNote(view) {
  const note = draftOf(view);
  if (!note.trim() || !(await save(view, { note }))) return;
  const typed = draftOf(view); // it may have grown meanwhile
  sessionStorage.setItem(draftKey(view.id), typed.startsWith(note) ? typed.slice(note.length) : typed);
  redraw();
}

async function assign(view, name) {
  if (await save(view, { assignee: name.trim() || null })) change(view, { assignee: null });
}

const button = (view, text, action, props) =>
  h(
    "button",
    { type: "button", disabled: stateOf(view).isSaving, onclick: singleClick(action), ...props },
    text,
  );

const nameField = (label, value, oninput) =>
  h("input", {
    value,
    "aria-label": label,
    placeholder: label,
    maxlength: LONGEST_NAME,
    oninput: ({ target }) => oninput(target.value),
  });

function assignment(view) {
  const typed = stateOf(view).assignee;
  if (typed != null)
    return h(
      "form.line",
      { onsubmit: (event) => (event.preventDefault(), assign(view, stateOf(view).assignee)) },
      nameField("Assignee", typed, (assignee) => change(view, { assignee })),
      h("button", { disabled: stateOf(view).isSaving }, "Assign"),
      button(view, "Cancel", () => change(view, { assignee: null })),
    );
  const isMine = view.assignee === session.author.trim();
  return h(
    "div.line",
    h("span.assignee", view.assignee ? ["With ", h("b", view.assignee)] : "Nobody has it"),
    button(view, isMine ? "Let it go" : "Take it", () => assign(view, isMine ? "" : session.author)),
    button(view, "Assign…", () => change(view, { assignee: view.assignee ?? "" })),
    view.status === "open" &&
      button(view, view.investigating ? "Stop investigating" : "Investigate", () =>
        save(view, { investigating: !view.investigating }),
      ),
  );
}

function noteForm(view) {
  const draft = draftOf(view);
  const excess = [...draft.trim()].length - LONGEST_NOTE;
  return [
    h("textarea", {
      id: "case-note",
      key: view.id,
      rows: 3,
      value: draft,
      "aria-label": "Note on the case",
      placeholder: "A note for your colleagues. It rules nothing.",
      oninput: ({ target }) => (sessionStorage.setItem(draftKey(view.id), target.value), redraw()),
      onkeydown: (event) => {
        if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) addNote(view);
      },
    }),
    h(
      "div.line.spread",
      button(view, "Add note", () => addNote(view), {
        disabled: stateOf(view).isSaving || !draft.trim() || excess > 0,
      }),
      excess > 0 && h("small.problem", `${count(excess, "character")} too long`),
      downloadButton("Export", `cases/${encodeURIComponent(view.id)}/export`, `oddflow-case-${view.id}.html`),
    ),
  ];
}

/** Newest first. Merges that follow each other are one line. */
function history(entries) {
  const runs = [];
  for (const entry of entries.toReversed())
    if (entry.kind === "merge" && runs.at(-1)?.[0].kind === "merge") runs.at(-1).push(entry);
    else runs.push([entry]);
  return h(
    "ol.case-history",
    { "aria-label": "History" },
    runs.map(([{ time, kind, text, summary }, ...others], at) =>
      h(
        "li",
        { key: runs.length - at },
        h("small", h("time", zoned(time))),
        h("p", others.length ? `${count(others.length + 1, "case")} joined it.` : summary),
        ["note", "ruling"].includes(kind) && text && h("blockquote", text),
      ),
    ),
  );
}

export function casework(view) {
  const { problem, asksName } = stateOf(view);
  return h(
    "div.casework",
    section(
      ["Work on it", view.investigating && h("span.tag.note", "Investigating")],
      assignment(view),
      noteForm(view),
      problem && h("p.problem", { role: "alert" }, problem),
      asksName && nameField("Your name", session.author, (name) => ((session.author = name), redraw())),
      view.history.length > 0 && history(view.history),
    ),
  );
}
