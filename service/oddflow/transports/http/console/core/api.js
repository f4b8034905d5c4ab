// Calls to the service.

import { session } from "./session.js";

const PATIENCE_MS = 20_000;

/** `status` is 0 if the service gave no answer of its own, and so may or may not have acted. */
export class CallError extends Error {
  constructor(status, answer) {
    super(answer.error ?? "the service does not answer");
    Object.assign(this, { status, answer });
  }

  get wantsToken() {
    return this.status === 401 || this.status === 403;
  }
}

export async function call(method, path, options = {}) {
  const { body, signal, token = session.token, read = "json", patience = PATIENCE_MS } = options;
  const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
  const limit = AbortSignal.any([AbortSignal.timeout(patience), signal].filter(Boolean));
  let response, answer;
  try {
    response = await fetch(`v1/${path}`, { method, headers, body: JSON.stringify(body), signal: limit });
    answer = await response[response.ok ? read : "json"]();
  } catch {
    throw new CallError(0, {}); // a proxy's error page ends here too
  }
  if (response.ok) return answer;
  const error = new CallError(answer.error ? response.status : 0, answer);
  if (error.wantsToken && token === session.token) session.refused = true;
  throw error;
}

/** A plain link could not carry the token. */
export async function download(path, name) {
  const href = URL.createObjectURL(await call("GET", path, { read: "blob", patience: 30 * PATIENCE_MS }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), PATIENCE_MS);
}
