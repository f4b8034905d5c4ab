// Small pieces that several views use.

import { filter, here } from "../core/address.js";
import { h } from "../core/dom.js";
import { number, sentence } from "../core/words.js";

export const PAGE_ROWS = 50;
const GRAVE_SEVERITY = 9;

export const toneOf = (severity, isUrgent) =>
  !isUrgent ? "calm" : severity >= GRAVE_SEVERITY ? "bad" : "warn";

export const severityBadge = (severity, tone) =>
  h("span.severity", { class: tone, title: "Severity, from 0 to 10" }, severity.toFixed(1));

export const focus = (selector) => document.querySelector(selector)?.focus();

export const tag = (text, tone = "calm") => h("span.tag", { class: tone }, text);

export const section = (title, ...content) => h("section.stack.part", h("h2", title), content);

export const card = (title, ...content) => h("div.card", section(title, content));

export const figure = (name, value, note, tone) =>
  h("div", { class: tone }, h("dt", name), h("dd", value, h("small", note)));

/** Pairs of a name and a value. Those without a value are left out. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.map(([name, value]) => (value || value === 0) && [h("dt", name), h("dd", [value])]),
  );

/** A heading that ends in `#` is that of a column of numbers. */
export function table(headings, rows) {
  const kind = (at) => ({ class: headings[at].endsWith("#") && "number" });
  return h(
    "table",
    h(
      "thead",
      h(
        "tr",
        headings.map((heading, at) => h("th", kind(at), heading.replace(/#$/, ""))),
      ),
    ),
    h(
      "tbody",
      rows.map((row) =>
        h(
          "tr",
          row.map((cell, at) => h("td", kind(at), cell)),
        ),
      ),
    ),
  );
}

export const emptiness = (title, ...content) => h("div.empty.stack", h("h2", title), content);

/** What stands in for data that `live` does not have. */
export const placeholder = ({ error }, title = "That cannot be shown") =>
  error
    ? emptiness(title, h("p", { role: "alert" }, sentence(error.message)))
    : h("p.empty.loading", "Loading…");

/** `options` are pairs of a value and its text. */
export const choice = (name, value, options, onChoice) =>
  h(
    "select",
    { "aria-label": name, value, onchange: (event) => onChoice(event.target.value) },
    options.map(([each, text]) => h("option", { key: each, value: each }, text)),
  );

let typing;

export function searchBox(hint) {
  const oninput = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => target.isConnected && filter({ q: target.value }), 250);
  };
  return h("input.search", {
    type: "search",
    value: here().query.q ?? "",
    placeholder: hint,
    "aria-label": "Search",
    spellcheck: "false",
    oninput,
  });
}

const pageNumber = () => Math.max(1, Number.parseInt(here().query.page) || 1);

/** The query for the page that the address names. */
export const paging = () => ({ limit: PAGE_ROWS, offset: PAGE_ROWS * (pageNumber() - 1) });

const turnInAddress = (page) => filter({ page: page > 1 && page });

export function pager(total, page = pageNumber(), rows = PAGE_ROWS, onTurn = turnInAddress) {
  const offset = rows * (page - 1);
  const turn = (text, to, disabled) => h("button", { disabled, onclick: () => onTurn(to) }, text);
  return (
    (total > rows || page > 1) &&
    h(
      "nav.pager.line.spread",
      { "aria-label": "Pages" },
      turn("Previous", Math.min(page - 1, Math.ceil(total / rows)), page === 1),
      h(
        "small",
        offset < total &&
          `${number(offset + 1)} to ${number(Math.min(offset + rows, total))} of ${number(total)}`,
      ),
      turn("Next", page + 1, offset + rows >= total),
    )
  );
}
