// All that a view shows follows from the address, `#/view/id?filters`, so that it can be shared and reloaded.

import { redraw } from "./dom.js";

const LISTS = ["cases", "incidents"];
const lastFilters = new Map(); // of each of those

/** Empty values are left out. */
export function withQuery(path, query = {}) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return text ? `${path}?${text}` : path;
}

/** With no `query`, a list keeps the filters that it last had. */
export const link = (view, id, query = lastFilters.get(view)) =>
  withQuery(`#/${view}${id ? `/${encodeURIComponent(id)}` : ""}`, query);

export function here() {
  const [, name, id, text] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)/);
  const [view, query] = [name || LISTS[0], Object.fromEntries(new URLSearchParams(text))];
  if (LISTS.includes(view)) lastFilters.set(view, query);
  return { view, id: decoded(id), query };
}

/** Goes there at once. Unless it `isStep`, the Back button passes over where it was. */
export function go(address, isStep = false) {
  if (address !== location.hash) history[isStep ? "pushState" : "replaceState"](null, "", address);
  redraw();
}

/** Changes some filters, and goes back to the first page. Back undoes that, and a typed text as a whole. */
export function filter(changes) {
  const { view, id, query } = here();
  go(link(view, id, { ...query, page: "", ...changes }), !(changes.q && query.q));
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // a link that was cut short
  }
}
