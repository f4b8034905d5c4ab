// Times, in the browser's zone or in UTC, as the analyst chose.

import { h } from "./dom.js";
import { session } from "./session.js";
import { duration } from "./words.js";

export const DAY_MS = 86_400_000;
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const formats = new Map(); // making one costs far more than using it

function format(parts, usesUtc = session.usesUtc) {
  const options = { ...parts, timeZone: usesUtc ? "UTC" : undefined };
  const key = JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat("en-GB", options));
  return formats.get(key);
}

const dayParts = (date) => ({
  day: "numeric",
  month: "short",
  year: date.getFullYear() === new Date().getFullYear() ? undefined : "numeric",
});

export const clock = (time) => format({ ...CLOCK, second: "2-digit" }).format(new Date(time));

export const day = (time) => format(dayParts(new Date(time))).format(new Date(time));

export const utcDay = (time) => format(dayParts(new Date(time)), true).format(new Date(time));

/** "2 Jan 14:05", with the year if it is not this one. */
export const moment = (time) => `${day(time)} ${format(CLOCK).format(new Date(time))}`;

/** "2 Jan 14:05 to 16:40" */
export function span(first, last) {
  if (moment(first) === moment(last)) return moment(first);
  return `${moment(first)} to ${day(first) === day(last) ? format(CLOCK).format(new Date(last)) : moment(last)}`;
}

/** Its name at that time, which summer time may change. */
export const zone = (time = Date.now(), usesUtc = session.usesUtc) =>
  format({ timeZoneName: "short" }, usesUtc).formatToParts(new Date(time)).at(-1).value;

/** Such as "Europe/Lisbon", which holds all year. */
export const zoneName = (usesUtc = session.usesUtc) => format({}, usesUtc).resolvedOptions().timeZone;

export const zoned = (time) => `${moment(time)} ${zone(time)}`;

/** A sentence of the service's, whose times are in UTC, with each in the chosen zone and kept on one line. */
export const rezoned = (text) =>
  text.split(/(\d{4}-\d\d-\d\d \d\d:\d\d UTC)/).map((part, at) => {
    const time = at % 2 && Date.parse(part.replace(" UTC", "Z").replace(" ", "T"));
    return time ? h("time", zone(time) === "UTC" ? part : zoned(time)) : part;
  });

export const secondsSince = (time) => Math.max(0, (Date.now() - new Date(time)) / 1000);

export const ago = (time) => (secondsSince(time) < 10 ? "just now" : `${duration(secondsSince(time))} ago`);

/** To and from the value of a `datetime-local` input. */
export function toInput(time) {
  const date = new Date(time);
  const offset = session.usesUtc ? 0 : 60_000 * date.getTimezoneOffset();
  return Number.isNaN(+date) ? "" : new Date(date - offset).toISOString().slice(0, 16);
}

export const fromInput = (text) => (text && new Date(session.usesUtc ? `${text}Z` : text).toJSON()) ?? "";
