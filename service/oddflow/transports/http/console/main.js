// The console: picks the view that the address names, and passes keys to it.

import { here, link } from "./core/address.js";
import { h, mount, redraw } from "./core/dom.js";
import { live, tracking } from "./core/live.js";
import { noticeBoard } from "./core/notices.js";
import { undoLast } from "./core/rulings.js";
import { session } from "./core/session.js";
import { named } from "./core/words.js";
import { banners } from "./parts/banners.js";
import { emptiness } from "./parts/basics.js";
import { masthead } from "./parts/masthead.js";
import { WORKBENCH_KEYS } from "./parts/workbench.js";
import { healthView } from "./views/health.js";
import { hostTitle, hostView } from "./views/host.js";
import { hostsView } from "./views/hosts.js";
import { incidentsView } from "./views/incidents.js";
import { labelsView } from "./views/labels.js";
import { eventsView } from "./views/events.js";
import { peerView } from "./views/peer.js";
import { reportView } from "./views/report.js";
import { searchView } from "./views/search.js";
import { reviewView } from "./views/review.js";
import { signInView } from "./views/sign-in.js";

const VIEWS = new Map([
  ["incidents", { draw: incidentsView, keys: WORKBENCH_KEYS }],
  ["hosts", { draw: (id) => (id ? hostView(id) : hostsView()) }],
  ["review", { draw: reviewView, keys: WORKBENCH_KEYS }],
  ["labels", { draw: labelsView, keys: { u: undoLast } }],
  ["report", { draw: reportView }],
  ["health", { draw: healthView }],
  ["peers", { draw: peerView, isAside: true }],
  ["events", { draw: eventsView, isAside: true }],
  ["search", { draw: searchView, isAside: true }],
]);
const COMMON_KEYS = { "/": () => document.querySelector(".search")?.focus() };

const notFound = () =>
  emptiness("There is no such page", h("a", { href: link("incidents") }, "Go to the incidents"));

function page() {
  const { view, id } = here();
  const status = session.refused ? null : live("status").data;
  const urgent = status?.notifying_cases;
  const subject = id && view === "hosts" ? hostTitle(id) : id;
  document.title = `${urgent ? `(${urgent}) ` : ""}${subject || named(view)} · oddflow`;
  return [
    masthead([...VIEWS.keys()].filter((each) => !VIEWS.get(each).isAside), status),
    status && banners(status),
    session.refused
      ? h("main", { key: "sign-in" }, signInView())
      : h("main", { key: ["hosts", "peers"].includes(view) ? view + id : view }, (VIEWS.get(view)?.draw ?? notFound)(id)),
    noticeBoard(),
  ];
}

addEventListener("keydown", (event) => {
  if (session.refused || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input:not([type=checkbox]), select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const action = VIEWS.get(here().view)?.keys?.[event.key] ?? COMMON_KEYS[event.key];
  if (!action || document.querySelector(":popover-open")) return;
  event.preventDefault();
  if (!event.repeat || "jk".includes(event.key)) action(); // a key held down must not rule the whole list
});
addEventListener("hashchange", redraw);
mount(document.querySelector("#console"), () => tracking(page));
