"""Which flows and queries go into which of a site's summaries."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask
from oddflow.data.keyed import Keys, address_keys, key_of
from oddflow.events.flows import ICMP, STATES, TCP, UDP, Flow, Flows, NameEvent
from oddflow.events.home import INBOUND, INTERNAL, OUTBOUND
from oddflow.features.ports import DNS_PORT, LOGIN_PORTS
from oddflow.hunting.summaries.activities import Activities, Progress, Traffic
from oddflow.hunting.summaries.conversations import is_brief
from oddflow.hunting.summaries.names import registered_domain
from oddflow.hunting.summaries.site import Site, fan_keys, pair_keys, port_codes

LONG_QUERY_BYTES = 75  # a DNS query for a name of some 50 characters
FLOOD_PER_MINUTE = 60  # beyond this on one port, flows from outside are not background
BACKGROUND_LOGINS = 10  # nor are one source's logins beyond these

_UNANSWERED = np.isin(STATES, ("S0", "REJ", "RSTOS0", "SH"))
_MID_STREAM = STATES.index("OTH")
_IS_LOGIN = np.isin(np.arange(1 << 16), LOGIN_PORTS)


class _Intake:
    """One piece of the stream on its way into the tables."""

    def __init__(self, site: Site, flows: Flows, directions: Ints, is_probe: Mask) -> None:
        self.site, self.flows, self.directions = site, flows, directions
        self.sources, self.destinations = address_keys(flows.src_ip), address_keys(flows.dst_ip)
        self.ports = port_codes(flows.dst_port, flows.protocol)
        is_sampled = np.zeros(len(flows), bool)
        self.traffic = Traffic(flows, directions, is_probe, site.samples.pending(len(flows)), is_sampled)
        self._sampling: list[tuple[Activities, Ints]] = []

    def add(self, table: Activities, chosen: Mask, keys: Keys, member_seen: Floats) -> tuple[Ints, Progress]:
        flows = np.flatnonzero(chosen)
        progress = table.add(self.traffic, flows, keys[flows], member_seen[flows])
        self._sampling.append((table, progress.at[self.traffic.is_sampled[flows]]))
        return flows, progress

    def last_seen(self, chosen: Mask, members: Keys) -> Floats:
        """For members that are no conversations, and so have no row of their own to ask."""
        seen = np.zeros(len(chosen))
        seen[chosen] = self.site.recency.touch(members[chosen], self.flows.start[chosen])
        return seen

    def add_to_conversations(self, p_values: Floats) -> tuple[Progress, Floats]:
        """Also returns when each flow's conversation last had one of its kind, probe or exchange."""
        flows, site, table = self.flows, self.site, self.site.conversations
        names, domains = site.names.look_up(flows, self.sources, self.destinations).T * (
            self.directions == OUTBOUND
        )
        # A tunnel shares its resolver with ordinary queries, so long ones are a conversation of their own.
        is_long = flows.src_bytes >= LONG_QUERY_BYTES * np.fmax(flows.src_packets, 1)
        is_long &= (flows.dst_port == DNS_PORT) & (flows.protocol == UDP)
        keys = key_of(self.sources, np.where(names, names, self.destinations), self.ports << 1 | is_long)
        progress, seen, is_first_use = table.follow(self.traffic, keys, p_values)
        self._sampling.append((table, progress.at[self.traffic.is_sampled]))

        begun = np.flatnonzero(progress.records == 1)
        described = {"name": names, "domain": domains, "is_named": names > 0, "has_long_queries": is_long}
        for field, values in described.items():
            table.rows[field][progress.at[begun]] = values[begun]
        histories, uses = (
            site.advance(flows.start),
            np.flatnonzero(is_first_use & (self.directions != INBOUND)),
        )
        if len(uses):
            site.usage.note(table.take(progress.at[uses]), flows.start[uses], histories[uses])
        return progress, seen

    def finish(self) -> None:
        self.site.samples.keep(self.flows, self.traffic.is_sampled, self._sampling)


def take_flows(site: Site, flows: Flows, directions: Ints, p_values: Floats) -> None:
    """At most `site.most_at_once`, each about a home host."""
    flows = replace(flows, dst_port=np.where(flows.protocol == ICMP, np.uint16(0), flows.dst_port))
    is_probe, is_inbound, is_login = _is_probe(flows), directions == INBOUND, _IS_LOGIN[flows.dst_port]
    intake = _Intake(site, flows, directions, is_probe)
    talks, seen = intake.add_to_conversations(p_values)

    ends = intake.sources, intake.destinations
    by_source, by_destination = (fan_keys(end, intake.ports, directions, is_probe) for end in ends)
    by_pair, is_asked = pair_keys(*ends, flows.protocol), is_inbound | ~_is_reply(flows)
    added = {
        site.fans: intake.add(site.fans, is_asked, by_source, seen),
        site.pairs: intake.add(site.pairs, is_asked & is_probe, by_pair, seen),
        site.services: intake.add(site.services, directions != OUTBOUND, by_destination, seen),
    }
    _note_company(site, talks, added)
    may_log_in = (flows.protocol == TCP) & (is_login | (directions == INTERNAL))
    intake.add(site.logins, may_log_in & is_brief(flows) & ~is_probe, by_source, seen)

    (served, progress), is_rush = added[site.services], np.zeros(len(flows), bool)
    is_rush[served] = is_inbound[served] & (progress.in_minute > FLOOD_PER_MINUTE)
    intake.add(site.rushes, is_rush, by_destination, seen)
    is_background = is_inbound & ~is_rush & (is_probe | (is_login & (talks.records <= BACKGROUND_LOGINS)))
    intake.add(
        site.exposures, is_background, intake.destinations, intake.last_seen(is_background, key_of(*ends))
    )
    intake.finish()


def take_queries(site: Site, queries: Sequence[NameEvent]) -> None:
    """Home hosts' DNS queries, for names that have a registered domain. Each counts as a flow."""
    domains = [registered_domain(query.name) or "" for query in queries]
    rows = [
        Flow(
            each.time,
            0,
            each.client,
            0,
            each.server,
            DNS_PORT,
            UDP,
            src_bytes=len(each.name) - len(domain),
            id=each.id,
        )
        for each, domain in zip(queries, domains, strict=True)
    ]
    has_failed = np.array([query.no_such_name for query in queries])
    intake = _Intake(site, Flows.of(rows), np.full(len(rows), OUTBOUND, np.uint8), has_failed)
    name_keys = np.array([site.names.remember(query.name) for query in queries], np.uint64)
    domain_keys = np.array(list(map(site.names.remember, domains)), np.uint64)
    hosts = intake.sources
    for table, chosen, keys, members in (
        (site.domains, np.ones(len(rows), bool), key_of(hosts, domain_keys), key_of(hosts, name_keys)),
        (site.failures, has_failed, hosts, key_of(hosts, domain_keys, 1)),
    ):
        added, progress = intake.add(table, chosen, keys, intake.last_seen(chosen, members))
        table.rows["domain"][progress.at], table.rows["example"][progress.at] = (
            domain_keys[added],
            name_keys[added],
        )
    intake.finish()


def _note_company(site: Site, talks: Progress, added: dict[Activities, tuple[Ints, Progress]]) -> None:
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
