// The bar at the top: the views, whether input is flowing, and the analyst's own settings.

import { go, here, link } from "../core/address.js";
import { h, redraw } from "../core/dom.js";
import { session } from "../core/session.js";
import { zoneName } from "../core/times.js";
import { named, number } from "../core/words.js";
import { signOut } from "../views/sign-in.js";
import { choice } from "./basics.js";
import { inputState } from "./input.js";

function set(changes) {
  Object.assign(session, changes);
  redraw();
}

export function masthead(views, status) {
  const urgent = status?.notifying_cases;
  const input = status && inputState(status);
  return h(
    "header.masthead",
    h(
      "a.brand",
      { href: link("cases", null, {}) },
      h("img", { src: "console/icon.svg", alt: "" }),
      "oddflow",
    ),
    !session.refused && [
      h(
        "nav",
        { "aria-label": "Views" },
        views.map((view) =>
          h(
            "a",
            { href: link(view), "aria-current": view === here().view && "page" },
            named(view),
            view === "cases" &&
              urgent > 0 &&
              h("span.count", { title: "Open cases that notify" }, number(urgent)),
          ),
        ),
      ),
      finder(),
      h("a.pulse", { href: link("health"), class: input?.tone }, input?.text),
      h(
        "button.who",
        { popovertarget: "settings" },
        h("span", session.author || "Your name"),
        h("small", zoneName()),
      ),
      settings(),
    ],
  );
}

function finder() {
  const { view, query } = here();
  const onsubmit = (event) => {
    event.preventDefault();
    const field = event.target.elements.q;
    field.blur();
    go(link("search", null, { q: field.value.trim() }), true);
  };
  return h(
    "form",
    { role: "search", onsubmit },
    h("input.finder", {
      type: "search",
      name: "q",
      value: view === "search" ? (query.q ?? "") : "",
      placeholder: "Address, machine, user, domain or id",
      "aria-label": "Find anything",
      spellcheck: "false",
      autocapitalize: "none",
    }),
  );
}

const settings = () =>
  h(
    "div.card",
    { id: "settings", popover: "auto" },
    h(
      "div.stack",
      h(
        "label.field",
        "Your name, shown on your labels",
        h("input", {
          value: session.author,
          maxlength: 128,
          oninput: (event) => set({ author: event.target.value }),
        }),
      ),
      h(
        "label.field",
        "Show times in",
        choice(
          "Time zone",
          session.usesUtc ? "utc" : "local",
          [
            ["local", `This browser’s zone (${zoneName(false)})`],
            ["utc", "UTC"],
          ],
          (value) => set({ usesUtc: value === "utc" }),
        ),
      ),
      h(
        "div.line.spread",
        h("a", { href: link("review") }, "Teach the model"),
        h("a", { href: "docs" }, "API reference"),
        session.token && h("button", { onclick: signOut }, "Sign out"),
      ),
    ),
  );
