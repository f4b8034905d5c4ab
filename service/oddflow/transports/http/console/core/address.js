// All that a view shows follows from the address, `#/view/id?filters`, so that it can be shared and reloaded.

import { redraw } from "./dom.js";

/** Empty values are left out. */
export function withQuery(path, query = {}) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return text ? `${path}?${text}` : path;
}

export const link = (view, id, query) =>
  withQuery(`#/${view}${id ? `/${encodeURIComponent(id)}` : ""}`, query);

export function here() {
  const [, view, id, query] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)/);
  return {
    view: view || "incidents",
    id: decoded(id),
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

/** Goes there at once, and leaves no step for the Back button. */
export function go(address) {
  history.replaceState(null, "", address);
  redraw();
}

/** Changes some filters, and goes back to the first page. */
export function filter(changes) {
  const { view, id, query } = here();
  go(link(view, id, { ...query, page: "", ...changes }));
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // a link that was cut short
  }
}
