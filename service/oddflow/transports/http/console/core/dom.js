// Views describe the page with `h`, and `redraw` changes only what differs. An element that stays keeps its
// focus, its scroll position and a click in progress. Strings only ever become text nodes.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked"]);

class Sketch {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

/** `h("a.tag", { href }, ...children)`. A `key` says which element is the same one on the next redraw. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const props = children[0]?.constructor === Object ? children.shift() : {};
  return new Sketch(
    tag,
    { ...props, class: [...classes, props.class].filter(Boolean).join(" ") || null },
    children,
  );
}

/** For a button that changes something: the second half of a double click must not act again. */
export const singleClick = (action) => (event) => event.detail > 1 || action();

export const isSelected = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);

let draw = () => {};

export function mount(root, view) {
  draw = () => patchChildren(root, [view()]);
  draw();
}

export const redraw = () => draw();

const drawn = new WeakMap(); // for each element, its props and its children by key

// A child without a key is known by its place, in which an absent sibling still counts.
function* keyed(children, place = "") {
  for (const [at, child] of children.entries()) {
    if (Array.isArray(child)) yield* keyed(child, `${place}${at}.`);
    else if (child instanceof Sketch) yield [`${child.tag} ${child.props.key ?? place + at}`, child];
    else if (child || child === 0) yield [place + at, String(child)];
  }
}

function patchChildren(parent, children) {
  const before = drawn.get(parent)?.nodes ?? new Map();
  const [wanted, nodes] = [new Map(keyed(children)), new Map()];
  drawn.set(parent, { ...drawn.get(parent), nodes });
  for (const [key, node] of before) if (!wanted.has(key)) node.remove();
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = before.get(key) ?? create(child, parent);
    nodes.set(key, node);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (child instanceof Sketch) {
      patchChildren(node, child.children);
      patchProps(node, child.props);
    } else if (node.data !== child && !isSelected(node)) node.data = child;
  }
}

function create(child, parent) {
  if (!(child instanceof Sketch)) return new Text(child);
  const isSvg = child.tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

function patchProps(element, props) {
  const before = drawn.get(element).props ?? {};
  drawn.get(element).props = props;
  for (const name of Object.keys({ ...before, ...props })) {
    const value = props[name];
    if (name === "key" || value === before[name]) continue;
    if (name.startsWith("on") || PROPERTIES.has(name)) {
      if (element[name] !== value) element[name] = value;
    } else if (value === false || value == null) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
}
