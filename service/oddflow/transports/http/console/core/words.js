// Numbers and names as a person would say them.

const BYTE_UNITS = ["bytes", "kB", "MB", "GB", "TB", "PB"];
const ACRONYMS = /\b(dns|tls|https?|ssh|smb|rdp|icmp|tcp|udp|ip|dhcp|ntlm|dce|rpc)\b/g;
const TIME_UNITS = [
  ["days", 86_400],
  ["h", 3600],
  ["min", 60],
];

export const number = (value) =>
  value.toLocaleString(
    "en",
    Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const percent = (share) =>
  share == null
    ? "–"
    : share.toLocaleString("en", {
        style: "percent",
        maximumSignificantDigits: 3,
        maximumFractionDigits: 2,
        roundingPriority: "lessPrecision",
      });

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log10(Math.max(size, 1)) / 3), BYTE_UNITS.length - 1);
  return `${number(size / 1000 ** power)} ${BYTE_UNITS[power]}`;
}

export function duration(seconds) {
  const [unit, size] = TIME_UNITS.find(([, each]) => seconds >= 2 * each) ?? ["s", 1];
  return `${number(seconds < 2 ? seconds : Math.round(seconds / size))} ${unit}`;
}

export const listed = (parts) => parts.filter(Boolean).join(", ");

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const sentence = (text) => capitalised(text).replace(/[^.]$/, "$&.");

/** `dns-tunnel` gives "DNS tunnel". */
export const named = (name) =>
  capitalised(
    name
      .replace(/[-_]/g, " ")
      .replace(ACRONYMS, (word) => word.toUpperCase())
      .replace("dcsync", "DCSync"),
  );
