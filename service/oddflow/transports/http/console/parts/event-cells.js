// Events of any kind as a table, whose rows say when, between whom, and what happened.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";
import { clock, day, zone } from "../core/times.js";
import { bytes, duration, listed, named, number } from "../core/words.js";
import { table } from "./basics.js";
import { hostPage } from "./host-name.js";
import { peerLink } from "./peer-name.js";

const STATES = {
  SF: "Completed",
  S0: "No answer",
  REJ: "Refused",
  S1: "Left open",
  S2: "Half closed",
  S3: "Half closed",
  RSTO: "Reset by source",
  RSTR: "Reset by destination",
  RSTOS0: "No answer",
  SH: "No answer",
  OTH: "Seen in part",
};

const spaced = (...parts) => parts.filter(Boolean).join(" ");
const prefixed = (word, value) => value && `${word} ${value}`;
const outcome = ({ success }) => success != null && (success ? "succeeded" : "failed");
const signed = ({ subject, issuer }) => [prefixed("for", subject), prefixed("issued by", issuer)];

// For each kind, its main words and then its details.
const KINDS = {
  flow: connection,
  dns: query,
  tls: (event) => [
    "TLS handshake",
    event.version?.replace(/^tls ?v?1\.?(\d)$/, "version 1.$1"),
    ...signed(event),
    prefixed("JA4", event.ja4) || prefixed("JA3", event.ja3),
  ],
  certificate: (event) => ["Certificate", ...signed(event)],
  http: (event) => [
    spaced("HTTP", event.method?.toUpperCase(), event.path),
    prefixed("status", event.status),
    event.content_type,
    event.user_agent,
  ],
  dhcp: (event) => [
    spaced("DHCP lease", prefixed("to", event.host_name)),
    event.mac,
    event.lease_seconds && `for ${duration(event.lease_seconds)}`,
  ],
  kerberos: (event) => [
    spaced("Kerberos", event.type === "tgs" ? "ticket" : "logon", prefixed("for", event.user)),
    outcome(event),
    event.service,
    event.cipher,
  ],
  ntlm: (event) => [
    spaced("NTLM logon", prefixed("for", event.user)),
    outcome(event),
    prefixed("in", event.realm),
    prefixed("from", event.host_name),
  ],
  dce_rpc: (event) => [spaced("RPC call", event.operation), event.endpoint],
  smb: (event) => [
    spaced("SMB", event.action, event.file),
    prefixed("was", event.earlier_file),
    prefixed("on", event.share),
    event.size && bytes(event.size),
  ],
  alert: (event) => [spaced("Alert:", event.signature), prefixed("priority", event.priority), event.category],
};

const lines = (main, ...details) => [h("span", main), " ", h("small", listed(details))];

export const eventTable = (events) =>
  table(
    [`Time (${zone(events[0]?.time)}) and id`, "Source → destination", "What happened"],
    events.map((each) => cells(each, zone(events[0].time))),
  );

/** An address leads to the machine that had it, if that is known, and else to its page as a peer. */
export const endLink = ({ address, machine, name }) =>
  machine
    ? h("a", { href: hostPage({ machine }) }, h("span.whole-word", address), name && ` (${name})`)
    : address
      ? peerLink(address)
      : "unknown";

/** `side` is "src" or "dst". */
export const eventEnd = (event, side) =>
  endLink({
    address: event[`${side}_ip`],
    machine: event[`${side}_machine`],
    name: event[`${side}_host_name`],
  });

function cells(event, usualZone) {
  const { kind, time, id } = event;
  const [name, service] = [kind !== "dns" && event.name, ports(event)];
  const href = link("events", id, { address: event.src_ip });
  return [
    [
      h("time", spaced(day(time), clock(time), zone(time) !== usualZone && zone(time))),
      " ",
      h("small", id && h("a", { href, title: "All of this connection" }, h("code", id))),
    ],
    [
      h("span", eventEnd(event, "src"), " → ", eventEnd(event, "dst")),
      " ",
      h("small", service, service && name && ", ", name && peerLink(name)),
    ],
    lines(...(KINDS[kind]?.(event) ?? [named(kind)])),
  ];
}

// ICMP has a type and a code in their place, and 0 is a port that the sensor did not give.
function ports({ protocol, src_port: from, dst_port: to }) {
  if (protocol === "icmp") return `ICMP type ${from}`;
  const both = [from, to].filter(Boolean).join(" → ");
  return protocol ? spaced(protocol.toUpperCase(), both) : prefixed("Port", both);
}

// Only TCP has states.
function connection({ protocol, state, duration: seconds, src_bytes: sent, dst_bytes: back }) {
  const lasted = seconds > 0 && (seconds < 1 ? `${number(1000 * seconds)} ms` : duration(seconds));
  const isTcp = protocol === "tcp";
  return [
    h("span", { title: isTcp && state }, listed([isTcp && (STATES[state] ?? state), lasted])),
    sent === 0 && back === 0
      ? "no data"
      : listed([sent != null && `${bytes(sent)} sent`, back != null && `${bytes(back)} back`]),
  ];
}

function query({ name, type, rcode, answers }) {
  const failure = rcode === "nxdomain" ? "no such name" : rcode !== "noerror" && rcode;
  return [
    peerLink(name),
    `DNS ${type?.toUpperCase() ?? "query"}: ${listed(answers) || failure || "no address"}`,
  ];
}
