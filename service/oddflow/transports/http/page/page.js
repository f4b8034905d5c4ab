// The triage page. What comes from a record only ever becomes a text node.

const REFRESH_MS = 2000;
const KINDS = { alert: "Alert", "near-miss": "Near miss", audit: "Audit sample" };

const find = (selector) => document.querySelector(selector);
const percent = (share) => (share === null ? "–" : `${(100 * share).toFixed(share < 0.1 ? 2 : 1)}%`);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const moment = (text) => new Date(text).toLocaleString();

let queue = [];
let selected = null; // it never changes under the analyst: a key press must label what was read
let busy = false;
let latestRefresh = 0;
const ownLabels = [];
const shown = new Map();

function element(tag, children, properties = {}) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...[children].flat());
  return node;
}

// Redraws only on a change, which keeps focus and selected text.
function fill(selector, data, build) {
  const text = JSON.stringify(data);
  if (shown.get(selector) !== text) find(selector).replaceChildren(...data.map(build));
  shown.set(selector, text);
}

function say(selector, text) {
  Object.assign(find(selector), { textContent: text, hidden: !text });
}

async function call(method, path, body) {
  const token = sessionStorage.getItem("token");
  const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
  const response = await fetch(`v1/${path}`, { method, headers, body: body && JSON.stringify(body) });
  find("#sign-in").hidden = ![401, 403].includes(response.status);
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function showFigure(id, value, note, tone = "") {
  Object.assign(find(`#${id} strong`), { textContent: value, className: tone });
  find(`#${id} small`).textContent = note;
}

function showStatus(status, waiting) {
  const { false_positive_rate: rate, budget, drift, precision } = status;
  find("#model").textContent = `model ${status.model}, detector ${status.detector}`;
  const evidence = rate.total
    ? `95% interval ${percent(rate.lower)} to ${percent(rate.upper)}`
    : "label audit samples to measure it";
  const tone = !rate.total ? "" : rate.lower > budget ? "bad" : rate.value > budget ? "warn" : "good";
  showFigure("false-positives", percent(rate.value), `budget ${percent(budget)}; ${evidence}`, tone);
  Object.assign(find("meter"), { max: 2 * budget, high: budget, optimum: 0, value: rate.value ?? 0 });
  showFigure("alert-rate", percent(status.alert_rate.value), `of the last ${count(status.alert_rate.total, "record")}`);
  showFigure("precision", percent(precision.value), `of ${count(precision.total, "labelled alert")}`);
  showFigure("open", status.open_incidents.toLocaleString("en"), `${count(waiting, "item")} in the queue`);
  showFigure("drift", drift.drifted ? "Yes" : "No", drift.features.slice(0, 3).join(", "), drift.drifted ? "warn" : "");
  say("#notice", [
    status.storage_failing && "Storage is failing: scoring goes on, but labels cannot be saved.",
    status.synthetic && "These figures describe synthetic demo traffic.",
    status.effective_budget < budget && `The audit tightened the threshold to ${percent(status.effective_budget)}.`,
  ].filter(Boolean).join(" "));
}

function headline({ kind, family, example }) {
  const traffic = ` ${example.protocol_type} ${example.service} ${example.flag}`;
  const notes = [kind === "alert" && family && `likely ${family}`, example.synthetic && "demo"].filter(Boolean);
  return [element("b", KINDS[kind], { className: kind }), traffic, ...notes.map((note) => ` · ${note}`)];
}

function showQueue() {
  find("#empty").hidden = queue.length > 0;
  fill("#queue", queue.map((item) => [item.id, item.records, item.id === selected?.id]), ([, , isCurrent], at) => {
    const item = queue[at];
    const why = item.reasons?.map((reason) => reason.feature).join(", ") ?? "drawn at random";
    const parts = [element("span", headline(item)), element("span", count(item.records, "record")), element("small", why)];
    return element("li", element("button", parts, { ariaCurrent: isCurrent, onclick: () => select(queue[at]) }));
  });
}

function showDetail() {
  find("#detail").hidden = !selected;
  if (!selected) return;
  const { id, kind, records, first_seen: first, last_seen: last, p_value: pValue, reasons, addresses } = selected;
  fill("#detail h2", [id], () => element("span", headline(selected)));
  find("#summary").textContent = kind === "audit"
    ? `${id} · drawn at random on ${moment(first)}. Its verdict is hidden, so that your label measures the false-positive rate.`
    : `${id} · ${count(records, "record")} · ${moment(first)} to ${moment(last)} · p-value ${pValue?.toPrecision(2) ?? "–"}`;
  for (const [table, rows] of [
    ["#reasons", (reasons ?? []).map(({ feature, value, expected }) => [feature, value, expected])],
    ["#addresses", addresses.slice(0, 5).map(({ address, field, records }) => [address, field, records])],
  ]) {
    find(table).hidden = !rows.length;
    fill(`${table} tbody`, rows, (row) => element("tr", row.map((cell) => element("td", String(cell)))));
  }
  const { context, ...fields } = selected.example;
  const pairs = [...Object.entries(context ?? {}), ...Object.entries(fields).filter(([, value]) => value)];
  fill("#example", pairs, ([name, value]) =>
    element("div", [element("dt", name), element("dd", typeof value === "string" ? value : JSON.stringify(value))]));
}

function showLabels(labels) {
  fill("#labels", labels, (label) => {
    const notes = [
      `${label.example.protocol_type} ${label.example.service}`,
      label.scope.join(", "),
      label.author,
      moment(label.created),
      label.suppressed && `${count(label.suppressed, "alert")} suppressed`,
      !label.in_force && "no longer in force",
    ];
    return element("li", [
      element("b", label.label, { className: label.label }),
      element("span", notes.filter(Boolean).join(" · "), { className: "quiet" }),
      element("button", "Undo", { onclick: () => undo(label.id) }),
    ]);
  });
}

function select(item) {
  if (item?.id !== selected?.id) find("#scope").value = "";
  selected = item ?? null;
  showQueue();
  showDetail();
}

function move(step) {
  select(queue[queue.findIndex((item) => item.id === selected?.id) + step] ?? selected);
  find("#queue [aria-current=true]")?.scrollIntoView({ block: "nearest" });
}

async function refresh(wanted) {
  const ticket = ++latestRefresh;
  const [status, review, labels] = await Promise.all(
    ["status", "review?limit=50", "feedback?limit=8"].map((path) => call("GET", path)));
  if (ticket !== latestRefresh) return;
  queue = review.items;
  showStatus(status, review.total);
  showLabels(labels.items);
  select(queue.find((item) => item.id === (wanted ?? selected?.id)) ?? selected ?? queue[0]);
}

// One change at a time, so that a double click cannot label the next incident too.
async function act(change) {
  if (busy) return;
  busy = true;
  try {
    await refresh(await change());
    say("#problem", "");
  } catch (error) {
    say("#problem", error.message);
  } finally {
    busy = false;
  }
}

function rule(label) {
  if (!selected) return;
  const days = Number(find("#lifetime").value);
  act(async () => {
    const stored = await call("POST", "feedback", {
      incident: selected.id,
      label,
      author: find("#author").value || null,
      expires: days ? new Date(Date.now() + days * 86_400_000).toISOString() : null,
      scope: find("#scope").value.split(/[\s,]+/).filter(Boolean),
    });
    ownLabels.push(stored.id);
    selected = null;
  });
}

function undo(id) {
  if (!id) return;
  act(async () => {
    const undone = await call("DELETE", `feedback/${id}`);
    if (ownLabels.includes(id)) ownLabels.splice(ownLabels.indexOf(id), 1);
    return undone.incident;
  });
}

async function poll() {
  try {
    if (!busy && !document.hidden && find("#sign-in").hidden) await refresh();
  } catch (error) {
    if (find("#sign-in").hidden) say("#notice", `The figures are stale: ${error.message}`);
  }
  setTimeout(poll, REFRESH_MS);
}

const KEYS = {
  n: () => rule("normal"),
  a: () => rule("attack"),
  u: () => undo(ownLabels.at(-1)),
  j: () => move(1),
  k: () => move(-1),
};

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey;
  if (!isTyping && (!event.repeat || "jk".includes(event.key))) KEYS[event.key]?.();
});
for (const label of ["normal", "attack"]) find(`#${label}`).onclick = (event) => event.detail > 1 || rule(label);
find("#author").value = localStorage.getItem("author") ?? "";
find("#author").onchange = (event) => localStorage.setItem("author", event.target.value);
find("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", find("#token").value.trim());
  act(() => undefined);
};
poll();
