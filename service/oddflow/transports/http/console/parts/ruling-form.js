// The two buttons, and the terms of the label that they give. A label that is widened or scoped, or is on a
// peer, can be given only once the page has shown what it would do.

import { link } from "../core/address.js";
import { h, redraw, singleClick } from "../core/dom.js";
import { live } from "../core/live.js";
import { ownRuling, rule } from "../core/rulings.js";
import { DAY_MS } from "../core/times.js";
import { count, number, sentence } from "../core/words.js";
import { choice } from "./basics.js";
import { headline, incidentBadge, parties } from "./incident-row.js";

const LIFETIMES = [
  ["0", "For ever"],
  ["1", "For a day"],
  ["7", "For a week"],
  ["30", "For 30 days"],
];

const drafts = new Map(); // by subject, so that nothing is lost, and nothing carries over to the next
const blank = () => ({ note: "", days: "0", widen: [], scope: "", isOpen: false });
let draft = blank();

function edit(changes) {
  Object.assign(draft, changes);
  redraw();
}

/** What a key does is what its button does, and nothing if that is not there. */
export const press = (label) => document.querySelector(`.ruling button[name=${label}]`)?.click();

export const incidentSubject = ({ id, host, kind, feedback, peers, peer_count: peerCount }) => ({
  kind: "incident",
  id,
  words: host ? `the incident of ${host}` : `incident ${id}`,
  feedback,
  isAudit: kind === "audit",
  hasUnnamedPeers: peerCount > peers.length,
});

/** See `rule` for the `subject`. `onRuled` gets the ids of the incidents that the ruling covers. */
export function rulingForm(subject, onRuled = () => {}) {
  const { kind, id, isAudit } = subject;
  draft = drafts.get(id) ?? drafts.set(id, blank()).get(id);
  const reach = { widen: draft.widen, scope: draft.scope.split(/[\s,]+/).filter(Boolean) };
  const preview = (label) =>
    !isAudit && live("feedback/preview", { body: { [kind]: id, label, ...reach }, every: Infinity });
  const previews = { normal: preview("normal"), attack: preview("attack") };
  const isChosen = kind === "peer" || reach.widen.length + reach.scope.length > 0;
  const own = ownRuling(id);

  const give = (label) => {
    const expires = Number(draft.days) ? new Date(Date.now() + draft.days * DAY_MS).toISOString() : null;
    const terms = { ...reach, expires, note: draft.note.trim() || null };
    drafts.delete(id);
    rule(subject, label, terms);
    onRuled(previews[label].data?.items.map(({ id }) => id) ?? []);
  };
  // Saying the same again would only add a label.
  const isSaid = (label) =>
    own?.label === label &&
    (!own.stored || previews[label].data?.open + previews[label].data?.reversed === 0) &&
    JSON.stringify({ ...draft, isOpen: false }) === JSON.stringify(blank());
  const button = (label, text, tone) =>
    h(
      "button.verdict",
      {
        name: label,
        class: tone,
        disabled: (isChosen && !previews[label].data) || isSaid(label),
        onclick: singleClick(() => give(label)),
      },
      text,
      kind !== "peer" && h("kbd", label[0]),
    );

  return h(
    "footer.ruling.stack",
    draft.isOpen && terms(!isAudit && kind !== "peer"),
    isAudit
      ? h("p.covers", "Your label measures the false-positive rate. It covers no other record.")
      : coverage(subject, previews, isChosen),
    h(
      "div.line",
      button("normal", kind === "peer" ? "Allow" : "Normal", "good"),
      button("attack", "Attack", "bad"),
      h("input.note-field", {
        placeholder: "Why",
        "aria-label": "Note on the ruling",
        maxlength: 2000,
        value: draft.note,
        oninput: (event) => edit({ note: event.target.value }),
      }),
      h(
        "button",
        { "aria-expanded": String(draft.isOpen), onclick: () => edit({ isOpen: !draft.isOpen }) },
        "Options",
      ),
    ),
  );
}

function terms(canWiden) {
  const toggle = (part) => (event) =>
    edit({
      widen: event.target.checked ? [...draft.widen, part] : draft.widen.filter((each) => each !== part),
    });
  return h(
    "div.terms.line",
    choice("Lifetime", draft.days, LIFETIMES, (days) => edit({ days })),
    canWiden && [
      ["host", "peer", "port"].map((part) =>
        h(
          "label",
          h("input", { type: "checkbox", checked: draft.widen.includes(part), onchange: toggle(part) }),
          `Any ${part}`,
        ),
      ),
      h("input", {
        placeholder: "Only these addresses or blocks",
        "aria-label": "Only these addresses or blocks",
        spellcheck: "false",
        value: draft.scope,
        oninput: (event) => edit({ scope: event.target.value }),
      }),
    ],
  );
}

function coverage(subject, { normal, attack }, isChosen) {
  if (normal.error && attack.error)
    return h("p.covers.problem", { role: "alert" }, sentence(normal.error.message));
  if (![normal, attack].every(({ data, error }) => data || error))
    return h("p.covers", "Working out what a label would cover…");
  const { summary, items } = normal.data ?? attack.data;
  const watched = normal.data && attack.data?.indicators.join(" or ");
  const hasUnnamedPeers = subject.hasUnnamedPeers && !draft.widen.includes("peer");
  const coverPeers = () => edit({ widen: [...draft.widen, "peer"], isOpen: true });
  const [ifNormal, ifAttack] = [effects(normal), effects(attack)];
  const isWide = ({ data }) => !data || data.total > 1 || data.kept > 0 || data.reopened > 0;
  return [
    h(
      "p.covers",
      summary,
      hasUnnamedPeers && [
        " A new peer would open a new incident. ",
        h("button.plain", { onclick: coverPeers }, "Cover any peer"),
      ],
      watched && ` If it is an attack, any other host that talks to ${watched} notifies.`,
    ),
    (isChosen || isWide(normal) || isWide(attack)) &&
      h(
        "div.covered",
        ifNormal === ifAttack
          ? h("b", `It ${ifNormal}`)
          : [h("p", h("b", `“Normal” ${ifNormal}`)), h("p", h("b", `“Attack” ${ifAttack}`))],
        isChosen &&
          h(
            "ul",
            items.map((each) =>
              h(
                "li",
                { key: each.id },
                incidentBadge(each),
                h("a", { href: link("incidents", each.id), target: "_blank" }, headline(each)),
                parties(each),
              ),
            ),
          ),
      ),
  ];
}

/** Completes "It ...". */
function effects({ data, error }) {
  if (error) return `cannot be given: ${error.message}.`;
  const { partial, total, open, records, reversed, kept, reopened } = data;
  const ruled = `${partial ? "at least " : ""}${count(total, "incident")}`;
  return [
    `would rule ${ruled}, ${number(open)} open now, with ${count(records, "record")}.`,
    reversed && `It would reverse ${number(reversed)}.`,
    kept && `Another ruling would stand on ${number(kept)} more.`,
    reopened && `${number(reopened)} would open again.`,
  ]
    .filter(Boolean)
    .join(" ");
}
