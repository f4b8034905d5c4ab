"""Which flows go into which of a site's summaries."""

import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask, are_among
from oddflow.data.keyed import key_of
from oddflow.events.flows import ICMP, STATES, TCP, UDP, Flows
from oddflow.events.home import INBOUND, INTERNAL, OUTBOUND
from oddflow.events.protocols.kerberos import PORT as KERBEROS_PORT
from oddflow.features.ports import DNS_PORT, HOUSEKEEPING_PORTS, LOGIN_PORTS
from oddflow.hunting.summaries.activities import Activities, RunningCounts
from oddflow.hunting.summaries.conversations import is_brief
from oddflow.hunting.summaries.intake import Annotations, Intake, Parties
from oddflow.hunting.summaries.site import LONG_QUERY, SIZE_CLASS, Site, fan_keys, pair_keys, port_codes
from oddflow.identity.lists import has_addresses
from oddflow.identity.peers import KNOWN

LONG_QUERY_BYTES = 75  # a DNS query for a name of some 50 characters
FLOOD_PER_MINUTE = 60  # beyond this on one port, flows from outside are not background
BACKGROUND_LOGINS = 10  # nor are one source's logins beyond these
LEAST_TICKET_BYTES = 200

_UNANSWERED = np.isin(STATES, ("S0", "REJ", "RSTOS0", "SH"))
_UNOPENED = np.isin(STATES, ("OTH", "RSTOS0"))
_SIZE_EDGES = 150 * 4.0 ** np.arange(7)


def take_flows(site: Site, flows: Flows, parties: Parties, histories: Floats, is_own: Mask) -> Annotations:
    """At most `site.most_at_once`, each about a home host. Returns the annotations on its own.

    What is new and rare follows from them all, so every partition has the same idea of it.
    """
    parties, is_probe = parties._replace(port=parties.port * (flows.protocol != ICMP)), _is_probe(flows)
    is_older = _UNOPENED[flows.state] & (flows.duration > 60)  # than the log, and so is its look-up
    parties = parties._replace(is_looked_up=parties.is_looked_up | is_older)
    # A tunnel shares its resolver with ordinary queries, so long ones are a conversation of their own.
    is_long = flows.src_bytes >= LONG_QUERY_BYTES * np.fmax(flows.src_packets, 1)
    is_long &= (flows.dst_port == DNS_PORT) & (flows.protocol == UDP)
    keys = parties.conversation_keys(flows.protocol, is_long)
    site.usage.note(
        flows, {**parties._asdict(), "key": keys, "is_named": parties.name > 0}, is_probe, histories
    )
    _note_hosts(site, flows, parties, histories)
    intake = Intake(site, flows if is_own.all() else flows[is_own], parties.take(is_own), is_probe[is_own])
    intake.traits[is_long[is_own]] |= LONG_QUERY
    talks, seen = intake.follow(
        "conversations", is_own[is_own], keys[is_own], has_long_queries=is_long[is_own]
    )
    _note_lookups(site, intake.parties, talks)
    _take_spreads(intake, talks, seen)
    _take_rounds(intake, talks, seen)
    return {**intake.finish(), "name": intake.parties.name}


def _note_hosts(site: Site, flows: Flows, parties: Parties, histories: Floats) -> None:
    hosts, is_home = site.hosts, parties.direction != INBOUND
    is_first = hosts.touch(sources := parties.source[is_home], flows.start[is_home]) == -np.inf
    hosts.rows["since"][hosts.locate(sources[is_first])] = histories[is_home][is_first]
    hosts.rows["is_real"][
        hosts.locate(parties.source[is_home & (flows.protocol == TCP) & (flows.dst_bytes > 0)])
    ] = True
    is_internal = parties.direction == INTERNAL
    is_query = is_internal & (parties.port == DNS_PORT) & (flows.dst_bytes > 0)
    is_ticket = is_internal & (parties.port == KERBEROS_PORT) & (flows.dst_bytes >= LEAST_TICKET_BYTES)
    site.machines.note_role("resolver", parties.destination[is_query])
    site.machines.note_role(
        "domain-controller", parties.destination[is_ticket & (flows.src_bytes >= LEAST_TICKET_BYTES)]
    )


def _note_lookups(site: Site, parties: Parties, talks: RunningCounts) -> None:
    if (is_named := (parties.name > 0) & ~parties.is_proxied & (talks.records == 1)).any():
        at, hosts = site.hosts.locate(parties.source[is_named]), site.hosts.rows
        np.add.at(hosts["named"], at, np.float32(1))
        np.add.at(hosts["explained"], at[parties.is_looked_up[is_named]], np.float32(1))


def _take_spreads(intake: Intake, talks: RunningCounts, seen: Floats) -> None:
    """The summaries that count peers, ports or sources."""
    site, flows, parties, is_probe = intake.site, intake.flows, intake.parties, intake.traffic.is_probe
    ends, directions = (parties.source, parties.destination), parties.direction
    is_inbound, is_login, ports = (
        directions == INBOUND,
        are_among(parties.port, LOGIN_PORTS),
        port_codes(parties.port, flows.protocol),
    )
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


def _take_rounds(intake: Intake, talks: RunningCounts, seen: Floats) -> None:
    flows, parties = intake.flows, intake.parties
    chosen = (parties.direction == OUTBOUND) & (parties.standing < KNOWN) & ~intake.traffic.is_probe
    chosen &= ~((flows.protocol == UDP) & are_among(parties.port, HOUSEKEEPING_PORTS))
    if len(unnamed := np.flatnonzero(chosen & (parties.name == 0))):
        chosen[unnamed] = ~has_addresses("hosted", flows.dst_ip[unnamed])
    if chosen.any():
        classes = (np.searchsorted(_SIZE_EDGES, flows.src_bytes) << 1 | (parties.name > 0)).astype(np.uint32)
        keys = key_of(parties.source, port_codes(parties.port, flows.protocol) << 4 | classes)
        rounds, _ = intake.follow("rounds", chosen, keys, seen, size_class=classes)
        intake.site.rounds.rows["example"][rounds.at] = intake.site.conversations.rows["key"][
            talks.at[chosen]
        ]
        np.maximum.at(
            intake.site.rounds.rows["most_to_one"], rounds.at, talks.records[chosen].astype(np.uint32)
        )
        intake.traits |= classes * np.uint32(SIZE_CLASS & -SIZE_CLASS) * chosen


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
    is_unopened = _UNOPENED[flows.state] | (flows.protocol == UDP)
    is_from_server = (flows.src_port > 0) & (flows.src_port < 1024) & (flows.dst_port >= 1024)
    is_to_client = (flows.dst_port >= 32768) & (flows.src_bytes > 0)  # as when a multicast is answered
    return np.asarray(is_unopened & (is_from_server | is_to_client))
