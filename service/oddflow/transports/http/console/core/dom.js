// Views describe the page with `h`, and `redraw` has Preact change only what differs. An element that stays
// keeps its focus, its scroll position and a click in progress. Strings only ever become text nodes.

import { Component, createElement, render } from "../vendor/preact.js";

const SWITCHES = new Set(["spellcheck", "draggable"]);
const filled = new WeakMap(); // the value that each field was last given

/** `h("a.tag", { href }, ...children)`. A `key` says which element is the same one on the next redraw. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const given = children[0]?.constructor === Object ? children.shift() : {};
  const props = { ...given, class: [...classes, given.class].filter(Boolean).join(" ") };
  for (const [name, value] of Object.entries(props))
    if (SWITCHES.has(name)) props[name] = value === "true";
    else if (value === false && name !== "checked") delete props[name];
  if (["input", "textarea"].includes(tag) && "value" in props) {
    delete props.value; // a redraw must not undo typing that has not been taken in yet
    props.ref = (field) => void (field && filled.get(field) !== given.value && fill(field, given.value));
  }
  return createElement(tag, props, ...children);
}

function fill(field, value) {
  filled.set(field, value);
  if (field.value !== value) field.value = value ?? "";
}

/** For a button that changes something: the second half of a double click must not act again. */
export const singleClick = (action) => (event) => event.detail > 1 || action();

export const isSelected = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);

class Lede extends Component {
  shouldComponentUpdate = () => !isSelected(this.node);
  render = ({ children }) => h("p.lede", { ref: (node) => void (this.node = node ?? this.node) }, children);
}

/** A leading paragraph, which holds still while its words are selected. */
export const lede = (...children) => createElement(Lede, null, ...children);

let draw = () => {};

export function mount(root, view, afterwards) {
  draw = () => (render(view(), root), afterwards());
  draw();
}

export const redraw = () => draw();
