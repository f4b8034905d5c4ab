// Asking for the token. It is kept only once the service has accepted it.

import { call } from "../core/api.js";
import { h, redraw } from "../core/dom.js";
import { refresh } from "../core/live.js";
import { session } from "../core/session.js";

const WRONG = "That is not this service’s token.";
const PROBLEMS = {
  401: WRONG,
  403: "That token can only send traffic. The console needs the full one.",
};

let problem = null;

async function signIn(event) {
  event.preventDefault();
  const token = event.target.elements.token.value.trim();
  if (!/^[!-~]+$/.test(token))
    problem = `${WRONG} A token has only Latin letters, digits and signs: check the keyboard’s language.`;
  else {
    problem = await call("GET", "status", { token }).then(
      () => null,
      (error) => PROBLEMS[error.status] ?? "The service did not answer. Try again.",
    );
  }
  if (problem) return redraw();
  Object.assign(session, { token, refused: false });
  refresh();
}

export function signOut() {
  session.token = "";
  location.reload(); // so that nothing that was fetched stays in the tab
}

export const signInView = () =>
  h(
    "form.card.stack.sign-in",
    { onsubmit: signIn },
    h("h1", "Sign in"),
    h(
      "p.quiet",
      "The token is ",
      h("code", "ODDFLOW_TOKEN"),
      ", or else in the file ",
      h("code", "token"),
      " in the service’s state folder.",
    ),
    h("input", {
      name: "token",
      type: "password",
      "aria-label": "Token",
      placeholder: "Token",
      required: true,
      autofocus: true,
      autocomplete: "current-password",
    }),
    problem && h("p.problem", { role: "alert" }, problem),
    h("button.primary", "Sign in"),
  );
