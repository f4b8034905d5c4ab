// A record's fields in words and units, as the loaded model's schema describes them.

import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { zoned } from "../core/times.js";
import { bytes, duration, number, percent } from "../core/words.js";
import { facts, table } from "./basics.js";

const UNITS = { bytes, seconds: duration };
const CONTEXT = {
  time: "Time",
  src_ip: "Source",
  src_port: "Source port",
  dst_ip: "Destination",
  dst_port: "Destination port",
};

const described = (name) => live("model").data?.schema?.features.find((each) => each.name === name) ?? {};

// A meaning may name another feature, as in "Share of `count` to this service". A user's own table has only
// names.
const meaning = (name) =>
  described(name)
    .meaning?.split(/[,;]/)[0]
    .replace(/`(.+?)`/g, (_, other) => meaning(other).toLowerCase()) || name;

export const featureName = (name) => h("span", { title: name }, meaning(name));

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function featureValue(name, value) {
  const { kind, unit } = described(name);
  if (typeof value !== "number") return asText(value);
  if (kind === "flag") return value >= 0.5 ? "Yes" : "No";
  return (kind === "rate" ? percent : (UNITS[unit] ?? number))(value);
}

function contextFact([name, value]) {
  const time = name === "time" && new Date(Number(value) ? 1000 * value : value);
  return [Object.hasOwn(CONTEXT, name) ? CONTEXT[name] : name, time > 0 ? zoned(time) : asText(value)];
}

export const reasons = (list) =>
  table(
    ["Feature", "Here#", "In like traffic#"],
    list.map(({ feature, value, expected }) => [
      featureName(feature),
      featureValue(feature, value),
      featureValue(feature, expected),
    ]),
  );

/** Its own label is left out, as that would steer a ruling. */
export function exampleRecord({ context, id, label, synthetic, source, ...features }, isOpen) {
  const present = Object.entries(features).filter(([, value]) => value);
  return h(
    "details.part.record",
    { open: isOpen },
    h("summary", h("h2", "An example record", h("small", "without its zeros"))),
    facts([
      ["Id", id],
      ...Object.entries(context ?? {}).map(contextFact),
      ...present.map(([name, value]) => [featureName(name), featureValue(name, value)]),
    ]),
  );
}
