// The filters of events. They live in the address, under the names that the API has for them.

import { filter, here, link } from "../core/address.js";
import { h } from "../core/dom.js";
import { fromInput, toInput, zoneName } from "../core/times.js";
import { named } from "../core/words.js";
import { choice } from "./basics.js";
import { kinds } from "./events.js";

const TYPED = [
  ["machine", "Machine or user", "LT-0222"],
  ["address", "Address or block", "10.0.0.0/24"],
  ["peer", "Peer", "example.com"],
  ["port", "Port", "443"],
];
const PAGES = { incident: "incidents", case: "cases" };

/** All of the address's query but what only the view reads, so that the API refuses a misspelt filter. */
export function eventFilters() {
  const { show, order, page, newest, ...filters } = here().query;
  return filters;
}

export const refilter = (changes) => filter({ newest: "", ...changes });

export function eventFilterBar() {
  const { kind = "", since, until, ...others } = eventFilters();
  const chips = Object.entries(others).filter(([name]) => !TYPED.some(([typed]) => typed === name));
  const time = (name, text, value) =>
    field(name, `${text} (${zoneName()})`, toInput(value), { type: "datetime-local" }, fromInput);
  return h(
    "div.card.stack",
    chips.length > 0 && h("div.line", chips.map(chip)),
    h(
      "div.event-filters",
      TYPED.map(([name, text, placeholder]) =>
        field(name, text, others[name] ?? "", { placeholder, spellcheck: "false", autocapitalize: "none" }),
      ),
      h(
        "label.field",
        "Kind",
        choice("Kind of event", kind, kinds(), (kind) => refilter({ kind })),
      ),
      time("since", "From", since),
      time("until", "To", until),
    ),
  );
}

function field(name, text, value, props, read = (typed) => typed.trim()) {
  const onchange = ({ target }) => refilter({ [name]: read(target.value) });
  return h("label.field", { class: props.type && "moment" }, text, h("input", { ...props, value, onchange }));
}

const chip = ([name, value]) =>
  h(
    "span.chip",
    { key: name },
    h("small.whole-word", named(name)),
    Object.hasOwn(PAGES, name) ? h("a", { href: link(PAGES[name], value) }, value) : h("span", value),
    h(
      "button.plain",
      { "aria-label": `Remove the filter by ${name}`, onclick: () => refilter({ [name]: "" }) },
      "×",
    ),
  );
