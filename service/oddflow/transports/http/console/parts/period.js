// From when to when, in words.

import { span, zone, zoned } from "../core/times.js";

/** Each end has its own zone if summer time begins or ends between them. */
export const period = (first, last) =>
  zone(first) === zone(last) ? `${span(first, last)} ${zone(last)}` : `${zoned(first)} to ${zoned(last)}`;
