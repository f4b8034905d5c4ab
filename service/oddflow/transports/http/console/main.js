// The console: picks the view that the address names, and passes keys to it.

import { here, link } from "./core/address.js";
import { h, mount, redraw } from "./core/dom.js";
import { live, tracking } from "./core/live.js";
import { noticeBoard } from "./core/notices.js";
import { undoLast } from "./core/rulings.js";
import { restoreScroll } from "./core/scrolling.js";
import { session } from "./core/session.js";
import { named } from "./core/words.js";
import { banners } from "./parts/banners.js";
import { emptiness, focus } from "./parts/basics.js";
import { masthead } from "./parts/masthead.js";
import { WORKBENCH_KEYS } from "./parts/workbench.js";
import { casesView } from "./views/cases.js";
import { eventsView } from "./views/events.js";
import { healthView } from "./views/health.js";
import { hostTitle, hostView } from "./views/host.js";
import { hostsView } from "./views/hosts.js";
import { incidentsView } from "./views/incidents.js";
import { labelsView } from "./views/labels.js";
import { peerView } from "./views/peer.js";
import { reportView } from "./views/report.js";
import { reviewView } from "./views/review.js";
import { searchView } from "./views/search.js";
import { signInView } from "./views/sign-in.js";

const [always, never] = [() => true, () => false];
const VIEWS = new Map([
  ["cases", { draw: casesView, keys: WORKBENCH_KEYS }],
  ["incidents", { draw: incidentsView, keys: WORKBENCH_KEYS }],
  ["review", { draw: reviewView, keys: WORKBENCH_KEYS, isOffered: (status) => status?.scores_records }],
  ["hosts", { draw: (id) => (id ? hostView(id) : hostsView()) }],
  ["labels", { draw: labelsView, keys: { u: undoLast } }],
  ["report", { draw: reportView }],
  ["health", { draw: healthView }],
  ["peers", { draw: peerView, isOffered: never }],
  ["events", { draw: eventsView, isOffered: never }],
  ["search", { draw: searchView, isOffered: never }],
]);
const COMMON_KEYS = { "/": () => focus(".finder"), f: () => focus(".search") };

const notFound = () => emptiness("There is no such page", h("a", { href: link("cases") }, "Go to the cases"));

function page() {
  const { view, id } = here();
  const status = session.refused ? null : live("status").data;
  const urgent = status?.notifying_cases;
  const subject = id && view === "hosts" ? hostTitle(id) : id;
  const offered = [...VIEWS.keys()].filter((each) => (VIEWS.get(each).isOffered ?? always)(status));
  const { draw = notFound, keys } = VIEWS.get(view) ?? {};
  document.title = `${urgent ? `(${urgent}) ` : ""}${subject || named(view)} · oddflow`;
  return [
    masthead(offered, status),
    status && banners(status),
    session.refused
      ? h("main", { key: "sign-in" }, signInView())
      : h("main", { key: keys ? view : view + id }, draw(id)), // a list stays while its items are opened
    noticeBoard(),
  ];
}

addEventListener("keydown", (event) => {
  if (session.refused || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input:not([type=checkbox]), select, textarea")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const action = VIEWS.get(here().view)?.keys?.[event.key] ?? COMMON_KEYS[event.key];
  if (!action || document.querySelector(":popover-open")) return;
  event.preventDefault();
  if (!event.repeat || "jk".includes(event.key)) action(); // a key held down must not rule the whole list
});
addEventListener("hashchange", redraw);
mount(document.querySelector("#console"), () => tracking(page), restoreScroll);
