"""Which flows and queries go into which of a site's summaries."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from oddflow.data.arrays import Column, Floats, Ints, Mask
from oddflow.data.keyed import Keys, address_keys, key_of
from oddflow.events.flows import ICMP, STATES, TCP, UDP, Flows
from oddflow.events.home import INBOUND, INTERNAL, OUTBOUND
from oddflow.events.protocols.dns import NO_SUCH_NAME, Dns
from oddflow.features.ports import DNS_PORT, LOGIN_PORTS
from oddflow.hunting.summaries.activities import Activities, RunningCounts, Traffic
from oddflow.hunting.summaries.conversations import is_brief
from oddflow.hunting.summaries.site import LONG_QUERY, PROBE, SHAPES, Site, fan_keys, pair_keys, port_codes

LONG_QUERY_BYTES = 75  # a DNS query for a name of some 50 characters
FLOOD_PER_MINUTE = 60  # beyond this on one port, flows from outside are not background
BACKGROUND_LOGINS = 10  # nor are one source's logins beyond these

_UNANSWERED = np.isin(STATES, ("S0", "REJ", "RSTOS0", "SH"))
_MID_STREAM = STATES.index("OTH")
_IS_LOGIN = np.isin(np.arange(1 << 16), LOGIN_PORTS)


Annotations = dict[str, Column]  # see `EventTable.annotations`


class _Intake:
    """One piece of the stream on its way into the tables."""

    def __init__(self, site: Site, ids: Column, *columns: Any) -> None:
        self.site, self._ids = site, ids
        self.traffic = Traffic._make((*columns, site.samples.pending(len(ids)), np.zeros(len(ids), bool)))
        self.traits = (self.traffic.directions | PROBE * self.traffic.is_probe).astype(np.uint32)
        self._sampling: list[tuple[Activities, Ints]] = []

    def add(self, summary: str, chosen: Mask, keys: Keys, member_seen: Floats) -> tuple[Ints, RunningCounts]:
        rows = np.flatnonzero(chosen)
        progress = self.site.activities[summary].add(self.traffic, rows, keys[rows], member_seen[rows])
        self.count(summary, rows, progress)
        return rows, progress

    def count(self, summary: str, rows: Ints | slice, progress: RunningCounts) -> None:
        self.traits[rows] |= SHAPES[summary].trait
        self._sampling.append((self.site.activities[summary], progress.at[self.traffic.is_sampled[rows]]))

    def last_seen(self, chosen: Mask, members: Keys) -> Floats:
        """For members that are no conversations, and so have no row of their own to ask."""
        seen = np.zeros(len(chosen))
        seen[chosen] = self.site.recency.touch(members[chosen], self.traffic.start[chosen])
        return seen

    def finish(self) -> Ints:
        self.site.samples.keep(self.traffic, self._ids, self._sampling)
        return self.traits


def take_flows(site: Site, flows: Flows, directions: Ints, histories: Floats, is_own: Mask) -> Annotations:
    """At most `site.most_at_once`, each about a home host.

    Returns the annotations on its own, with keys for names.

    What is new and rare follows from them all, so every partition has the same idea of it.
    """
    flows = replace(flows, dst_port=np.where(flows.protocol == ICMP, np.uint16(0), flows.dst_port))
    sources, destinations, is_probe = address_keys(flows.src_ip), address_keys(flows.dst_ip), _is_probe(flows)
    names, domains = site.names.look_up(flows, sources, destinations).T * (directions == OUTBOUND)
    # A tunnel shares its resolver with ordinary queries, so long ones are a conversation of their own.
    is_long = flows.src_bytes >= LONG_QUERY_BYTES * np.fmax(flows.src_packets, 1)
    is_long &= (flows.dst_port == DNS_PORT) & (flows.protocol == UDP)
    ports = port_codes(flows.dst_port, flows.protocol)
    about = {
        "key": key_of(sources, np.where(names, names, destinations), ports << 1 | is_long),
        "direction": directions,
        "port": flows.dst_port,
        "name": names,
        "domain": domains,
        "is_named": names > 0,
        "has_long_queries": is_long,
    }
    site.usage.note(flows, about, is_probe, histories)
    site.hosts.touch(sources[directions != INBOUND], flows.start[directions != INBOUND])
    if not is_own.all():
        flows, about = flows[is_own], {name: column[is_own] for name, column in about.items()}
        sources, destinations, ports = sources[is_own], destinations[is_own], ports[is_own]
        is_probe = is_probe[is_own]
    traits = _take_own(site, flows, about, (sources, destinations), ports, is_probe)
    return {"name": about["name"], "traits": traits | np.uint32(LONG_QUERY) * about["has_long_queries"]}


def _take_own(
    site: Site, flows: Flows, about: Annotations, ends: tuple[Keys, Keys], ports: Keys, is_probe: Mask
) -> Ints:
    directions, amounts = about["direction"], (flows.start, flows.duration, flows.src_bytes, flows.dst_bytes)
    intake = _Intake(
        site,
        flows.id,
        *amounts,
        flows.src_ip,
        flows.dst_ip,
        flows.dst_port,
        flows.protocol,
        directions,
        is_probe,
    )
    talks, seen = site.conversations.follow(intake.traffic, about["key"], flows)
    intake.count("conversations", slice(None), talks)
    begun = np.flatnonzero(talks.records == 1)
    for name in ("name", "domain", "is_named", "has_long_queries"):
        site.conversations.rows[name][talks.at[begun]] = about[name][begun]

    is_inbound, is_login = directions == INBOUND, _IS_LOGIN[flows.dst_port]
    by_source, by_destination = (fan_keys(end, ports, directions, is_probe) for end in ends)
    by_pair, is_asked = pair_keys(*ends, flows.protocol), is_inbound | ~_is_reply(flows)
    added = {
        site.fans: intake.add("fans", is_asked, by_source, seen),
        site.pairs: intake.add("pairs", is_asked & is_probe, by_pair, seen),
        site.services: intake.add("services", directions != OUTBOUND, by_destination, seen),
    }
    _note_company(site, talks, added)
    may_log_in = (flows.protocol == TCP) & (is_login | (directions == INTERNAL))
    intake.add("logins", may_log_in & is_brief(flows) & ~is_probe, by_source, seen)

    (served, progress), is_rush = added[site.services], np.zeros(len(flows), bool)
    is_rush[served] = is_inbound[served] & (progress.in_minute > FLOOD_PER_MINUTE)
    intake.add("rushes", is_rush, by_destination, seen)
    is_background = is_inbound & ~is_rush & (is_probe | (is_login & (talks.records <= BACKGROUND_LOGINS)))
    intake.add("exposures", is_background, ends[1], intake.last_seen(is_background, key_of(*ends)))
    return intake.finish()


def take_queries(site: Site, queries: Dns, domains: Column) -> Annotations:
    """Home hosts' queries, for names that have a registered domain. A query's size is that of the rest."""
    names, count = queries.name.tolist(), len(queries)
    sizes = np.fromiter(map(len, names), float, count) - np.fromiter(map(len, domains), float, count)
    has_failed, nothing = queries.rcode == NO_SUCH_NAME, np.zeros(count)
    service = (
        np.full(count, DNS_PORT, np.uint16),
        np.full(count, UDP, np.uint8),
        np.full(count, OUTBOUND, np.uint8),
    )
    intake = _Intake(
        site,
        queries.id,
        queries.start,
        nothing,
        sizes,
        nothing,
        queries.src_ip,
        queries.dst_ip,
        *service,
        has_failed,
    )
    key_for = {text: site.names.remember(text) for text in dict.fromkeys(chain(names, domains))}
    name_keys, domain_keys = (
        np.fromiter(map(key_for.__getitem__, each), np.uint64) for each in (names, domains)
    )
    hosts = address_keys(queries.src_ip)
    for summary, chosen, keys, members in (
        ("domains", np.ones(count, bool), key_of(hosts, domain_keys), key_of(hosts, name_keys)),
        ("failures", has_failed, hosts, key_of(hosts, domain_keys, 1)),
    ):
        added, progress = intake.add(summary, chosen, keys, intake.last_seen(chosen, members))
        rows = site.activities[summary].rows
        rows["domain"][progress.at], rows["example"][progress.at] = domain_keys[added], name_keys[added]
    return {"domain": domains, "traits": intake.finish()}


def _note_company(
    site: Site, talks: RunningCounts, added: dict[Activities, tuple[Ints, RunningCounts]]
) -> None:
    """Tell each row among how many like it its flow came, and each new conversation how busy its host was."""
    crowd, conversations = np.zeros(len(talks.at)), site.conversations.rows
    for flows, progress in added.values():
        crowd[flows] = np.maximum(crowd[flows], progress.members)
    for table, (flows, progress) in added.items():
        table.rows["crowd"][progress.at] = crowd[flows]
    conversations["crowd"][talks.at] = crowd
    flows, progress = added[site.fans]
    is_first = talks.records[flows] == 1
    conversations["company"][talks.at[flows[is_first]]] = progress.in_minute[is_first]


def _is_probe(flows: Flows) -> Mask:
    is_silent = flows.dst_bytes == 0
    of_tcp = _UNANSWERED[flows.state] | (is_silent & (flows.src_bytes == 0))
    return np.asarray(np.where(flows.protocol == TCP, of_tcp, is_silent | (flows.protocol == ICMP)))


def _is_reply(flows: Flows) -> Mask:
    """A server's side of an exchange whose beginning the sensor missed. It goes to a new port each time."""
    is_unopened = (flows.state == _MID_STREAM) | (flows.protocol == UDP)
    is_from_server = (flows.src_port > 0) & (flows.src_port < 1024) & (flows.dst_port >= 1024)
    answers_multicast = (flows.protocol == UDP) & (flows.dst_port >= 32768) & (flows.src_bytes > 0)
    return np.asarray((is_unopened & is_from_server) | answers_multicast)
