// Who reached whom: a line for each machine and peer, and an arrow for each step of a story, in its order.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";
import { hostPage } from "./host-name.js";
import { headline, incidentTone, otherSide, parties, peersOf } from "./incident-row.js";

/** `steps` are incidents, and are numbered by their places. */
export function reach(steps) {
  const nodes = new Map();
  const place = ({ key, ...node }) =>
    (nodes.get(key) ?? nodes.set(key, { ...node, at: nodes.size }).get(key)).at;
  const arrows = steps.flatMap((step, at) => {
    const ends = [hostNode(step), peerNode(step, steps)];
    if (!ends.every(Boolean)) return [];
    const [from, to] = (step.direction === "inbound" ? ends.reverse() : ends).map(place);
    return [{ step, number: at + 1, from, to }];
  });
  // Each line is two rows of the grid, so that an arrow can begin and end in its middle.
  const rows = (first, last) => `${first} / ${last}`;
  return (
    arrows.length > 0 &&
    h(
      "div.reach",
      { style: { "--steps": arrows.length } },
      [...nodes.values()].map(({ at, text, detail, href, isOutside }) => [
        h(
          "a.party",
          { href, class: isOutside && "outside", style: { gridRow: rows(2 * at + 1, 2 * at + 3) } },
          h("b", text),
          h("small", detail),
        ),
        h("div.rail", { style: { gridRow: 2 * at + 1 } }),
      ]),
      arrows.map(({ step, number, from, to }, at) =>
        h(
          "a.arrow",
          {
            href: link("incidents", step.id),
            title: `${number}. ${headline(step)}: ${parties(step)}`,
            class: `${incidentTone(step)} ${from < to ? "down" : "up"}`,
            style: {
              gridColumn: at + 2,
              gridRow: rows(2 * Math.min(from, to) + 2, 2 * Math.max(from, to) + 2),
            },
          },
          h("span", number),
        ),
      ),
    )
  );
}

const hostNode = ({ host: address, machine, host_name: name }) =>
  address && {
    key: machine ?? address,
    text: name ?? address,
    detail: name && address,
    href: hostPage({ machine, address }),
  };

function peerNode(step, steps) {
  const [{ first, many }, text] = [peersOf(step), otherSide(step)];
  const isOutside = step.direction !== "internal" || step.domains.length > 0;
  if (many === 1 && !isOutside) return hostNode(steps.find(({ host }) => host === first) ?? { host: first });
  const href = many > 1 ? link("events", null, { incident: step.id, show: "peers" }) : link("peers", first);
  return text && { key: href, text, detail: isOutside && "outside", href, isOutside };
}
