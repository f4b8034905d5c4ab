// The service's data, kept fresh. A view asks for what it needs while it is drawn, and is drawn again when
// that arrives. Whatever the last drawing asked for is fetched again every few seconds.

import { call } from "./api.js";
import { redraw } from "./dom.js";
import { session } from "./session.js";

const REFRESH_MS = 2000;
const HIDDEN_REFRESH_MS = 30_000;
const HUNG_MS = 5000;

let [shown, asked] = [new Map(), new Map()];
let lastAnswer = null;

/**
 * Gives `{ data, error }`, neither at first. A `body` is posted. What is costly can be fetched less often,
 * `every` so many ms.
 */
export function live(path, { body, every = REFRESH_MS } = {}) {
  const key = path + JSON.stringify(body);
  const resource = asked.get(key) ?? shown.get(key) ?? { path, body, every, due: 0 };
  asked.set(key, resource);
  if (!resource.request && resource.due <= performance.now() && !session.refused) load(resource);
  return resource;
}

/** The values that a parameter of a GET may have, by the API's description. None until that has come. */
export function allowed(path, parameter) {
  const { data } = live("../openapi.json", { every: Infinity });
  return data?.paths[`/v1/${path}`].get.parameters.find(({ name }) => name === parameter).schema.anyOf[0]
    .enum;
}

/** Runs a view, and drops what it no longer asks for. */
export function tracking(view) {
  asked = new Map();
  const page = view();
  for (const [key, resource] of shown) if (!asked.has(key)) resource.request?.abort();
  shown = asked;
  return page;
}

/** After a change. An answer that is on its way may be from before it, and is thrown away. */
export function refresh() {
  for (const resource of shown.values()) {
    resource.request?.abort();
    Object.assign(resource, { request: null, due: 0 });
  }
  redraw();
}

/**
 * Null while all is well. Otherwise, when the service last answered everything, and its complaint if it
 * made one.
 */
export function outage() {
  const isHung = ({ request, sent }) => request && performance.now() - sent > HUNG_MS;
  const ailing = [...asked.values()].find((resource) => resource.failing || isHung(resource));
  return ailing ? { since: ailing.answered ?? lastAnswer, complaint: ailing.failing?.answer.error } : null;
}

async function load(resource) {
  const request = new AbortController();
  Object.assign(resource, { request, sent: performance.now() });
  const { path, body } = resource;
  const outcome = await call(body ? "POST" : "GET", path, { body, signal: request.signal }).then(
    (data) => ({ data, error: null, failing: null }),
    (error) =>
      [404, 409, 422].includes(error.status) ? { data: undefined, error, failing: null } : { failing: error },
  );
  if (request.signal.aborted) return;
  if (!outcome.failing) lastAnswer = resource.answered = new Date();
  const rest = Math.max(
    outcome.failing ? REFRESH_MS : resource.every,
    document.hidden ? HIDDEN_REFRESH_MS : 0,
  );
  Object.assign(resource, outcome, { request: null, due: performance.now() + rest });
  redraw();
}

setInterval(redraw, REFRESH_MS / 2);
addEventListener("visibilitychange", () => document.hidden || refresh());
