"""All the summaries of a site, and which flows go into which."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from oddflow.data.addresses import Addresses
from oddflow.data.arrays import Floats, Ints, Mask
from oddflow.data.flows import ICMP, STATES, TCP, UDP, Flow, Flows, NameEvent
from oddflow.features.ports import DNS_PORT, LOGIN_PORTS
from oddflow.features.summaries.activities import HOUR, Activities, Progress, Traffic
from oddflow.features.summaries.conversations import Conversations, is_brief
from oddflow.features.summaries.home import INBOUND, INTERNAL, OUTBOUND
from oddflow.features.summaries.names import NameBook, Recency, registered_domain
from oddflow.features.summaries.samples import SamplePool
from oddflow.features.summaries.table import Keys, Rows, Table, address_keys, key_of
from oddflow.features.summaries.usage import Usage

CONVERSATIONS = 400_000  # the other tables are sized in proportion
LONG_QUERY_BYTES = 75  # a DNS query for a name of some 50 characters
FLOOD_PER_MINUTE = 60  # beyond this on one port, flows from outside are not background
BACKGROUND_LOGINS = 10  # nor are one source's logins beyond these
NO_ADDRESSES = np.empty((0, 2), np.uint64)

_UNANSWERED = np.isin(STATES, ("S0", "REJ", "RSTOS0", "SH"))
_MID_STREAM = STATES.index("OTH")
_LOGIN = np.isin(np.arange(1 << 16), LOGIN_PORTS)
_NAMED = [("domain", "u8"), ("example", "u8")]


class Site:
    def __init__(self, conversations: int = CONVERSATIONS) -> None:
        some, few = conversations // 3, conversations // 8
        # Probes and exchanges have separate rows in these two.
        self.fans = Activities(some)  # one source on one port; its members are peers
        self.services = Activities(some)  # one port of a home host; its members are sources
        self.pairs = Activities(some)  # one source's probes of one address; its members are ports
        self.logins = Activities(few)  # one source's brief exchanges on one port; its members are peers
        self.exposures = Activities(few)  # the Internet's probes of a home host; its members are sources
        self.rushes = Activities(few)  # a service's flows from outside beyond a rate; its members are sources
        self.domains = Activities(few, _NAMED)  # a host's queries under one domain; its members are names
        self.failures = Activities(few, _NAMED)  # a host's queries that failed; its members are domains
        # Findings on the others come first, so that those on their conversations can join them.
        self.conversations = Conversations(conversations)
        self.activities: dict[str, Activities] = {
            name: table for name, table in vars(self).items() if isinstance(table, Activities)
        }
        self.usage, self.recency = Usage(4 * conversations), Recency(conversations)
        self.names = NameBook(conversations)
        self.samples = SamplePool(list(self.activities.values()), 128 * conversations)
        self.most_at_once = min(few // 4, 1 << 14)
        self.latest, self.history = 0.0, 0.0  # the latest start; the seconds of traffic seen, less long gaps

    @property
    def tables(self) -> dict[str, Table]:
        others = {"usage": self.usage, "recency": self.recency, "bindings": self.names.bindings}
        return {**self.activities, **others}

    def crowded(self) -> Iterator[tuple[str, Ints]]:
        """The rows that must go before `most_at_once` more flows can come."""
        for name, table in self.activities.items():
            if table.room < self.most_at_once:
                yield name, table.least_worth_keeping(max(table.size // 4, self.most_at_once))

    def observe(self, flows: Flows, directions: Ints, p_values: Floats) -> None:
        flows = replace(flows, dst_port=np.where(flows.protocol == ICMP, np.uint16(0), flows.dst_port))
        traffic = self._traffic(flows, directions, _is_probe(flows))
        sources, destinations = address_keys(flows.src_ip), address_keys(flows.dst_ip)
        ports = _port_codes(flows.dst_port, flows.protocol)
        talks, seen = self._follow(traffic, sources, destinations, ports, p_values)

        def add(
            table: Activities, chosen: Mask, keys: Keys, previous: Floats = seen
        ) -> tuple[Ints, Progress]:
            rows = np.flatnonzero(chosen)
            progress = table.add(traffic, rows, keys[rows], previous[rows])
            touched.append((table, progress.at[traffic.is_sampled[rows]]))
            return rows, progress

        touched: list[tuple[Activities, Ints]] = [(self.conversations, talks.at[traffic.is_sampled])]
        is_probe, is_inbound = traffic.is_probe, directions == INBOUND
        is_asked = is_inbound | ~_is_reply(flows)
        fan_keys = _fan_keys(sources, ports, directions, is_probe)
        fans = add(self.fans, is_asked, fan_keys)
        may_log_in = (flows.protocol == TCP) & (_LOGIN[flows.dst_port] | (directions == INTERNAL))
        add(self.logins, may_log_in & is_brief(flows) & ~is_probe, fan_keys)
        pairs = add(self.pairs, is_asked & is_probe, _pair_keys(sources, destinations, flows.protocol))
        service_keys = _fan_keys(destinations, ports, directions, is_probe)
        services = add(self.services, directions != OUTBOUND, service_keys)

        crowd, rush = np.zeros(len(flows)), np.zeros(len(flows))
        for rows, progress in (fans, pairs, services):
            crowd[rows] = np.maximum(crowd[rows], progress.members)
        for table, (rows, progress) in {self.fans: fans, self.pairs: pairs, self.services: services}.items():
            table.rows["crowd"][progress.at] = crowd[rows]
        self.conversations.rows["crowd"][talks.at] = crowd

        is_first = talks.records[fans[0]] == 1
        self.conversations.rows["company"][talks.at[fans[0][is_first]]] = fans[1].in_minute[is_first]

        rush[services[0]] = services[1].in_minute
        is_rush = is_inbound & (rush > FLOOD_PER_MINUTE)
        add(self.rushes, is_rush, service_keys)
        is_knock = is_probe | (_LOGIN[flows.dst_port] & (talks.records <= BACKGROUND_LOGINS))
        is_background = is_inbound & is_knock & ~is_rush
        pair_keys = key_of(sources[is_background], destinations[is_background])
        source_seen = np.zeros(len(flows))
        source_seen[is_background] = self.recency.touch(pair_keys, flows.start[is_background])
        add(self.exposures, is_background, destinations, source_seen)
        self.samples.keep(flows, traffic.is_sampled, touched)

    def observe_queries(self, queries: Sequence[NameEvent]) -> None:
        """DNS queries of home hosts, for names that have a registered domain."""
        domains = [registered_domain(query.name) or "" for query in queries]
        flows = Flows.of(
            [
                Flow(each.time, 0, each.client, 0, each.server, DNS_PORT, UDP, id=each.id, src_bytes=size)
                for each, domain in zip(queries, domains, strict=True)
                for size in [len(each.name) - len(domain)]
            ]
        )
        is_failure = np.array([query.no_such_name for query in queries])
        traffic = self._traffic(flows, np.full(len(flows), OUTBOUND, np.uint8), is_failure)
        hosts, touched = address_keys(flows.src_ip), []
        name_keys = np.array([self.names.remember(query.name) for query in queries], np.uint64)
        domain_keys = np.array(list(map(self.names.remember, domains)), np.uint64)
        for table, rows, keys, members in (
            (self.domains, np.arange(len(flows)), key_of(hosts, domain_keys), key_of(hosts, name_keys)),
            (self.failures, np.flatnonzero(is_failure), hosts, key_of(hosts, domain_keys, 1)),
        ):
            at = table.add(traffic, rows, keys[rows], self.recency.touch(members[rows], flows.start[rows])).at
            table.rows["domain"][at], table.rows["example"][at] = domain_keys[rows], name_keys[rows]
            touched.append((table, at))
        self.samples.keep(flows, traffic.is_sampled, touched)

    def end_baseline(self) -> None:
        """What follows may have any times, even earlier ones."""
        self.usage.end_baseline()
        self.conversations.rows["seen"] = np.minimum(self.conversations.rows["seen"], 1e-9)
        self.recency.rows["time"] = np.minimum(self.recency.rows["time"], 1e-9)
        self.latest = 0.0

    def host_keys(self, more: Addresses = NO_ADDRESSES) -> Keys:
        """Of the addresses that have opened a flow as home hosts, perhaps only by the sensor's mark."""
        fans = self.fans.rows
        return np.unique(address_keys(np.vstack([fans["src_ip"][fans["direction"] != INBOUND], more])))

    def fans_of(self, rows: Rows, probes: bool) -> Rows:
        """What each row's source does on that port as a whole."""
        ports = _port_codes(rows["port"], rows["protocol"])
        return self.fans.find(_fan_keys(address_keys(rows["src_ip"]), ports, rows["direction"], probes))

    def pairs_of(self, rows: Rows) -> Rows:
        """The probes from each row's source to its destination."""
        ends = address_keys(rows["src_ip"]), address_keys(rows["dst_ip"])
        return self.pairs.find(_pair_keys(*ends, rows["protocol"]))

    def exposures_of(self, rows: Rows) -> Rows:
        return self.exposures.find(address_keys(rows["dst_ip"]))

    def _traffic(self, flows: Flows, directions: Ints, is_probe: Mask) -> Traffic:
        return Traffic(
            flows, directions, is_probe, self.samples.pending(len(flows)), np.zeros(len(flows), bool)
        )

    def _follow(
        self, traffic: Traffic, sources: Keys, destinations: Keys, ports: Keys, p_values: Floats
    ) -> tuple[Progress, Floats]:
        flows, table = traffic.flows, self.conversations
        names, domains = self.names.look_up(flows, sources, destinations).T
        is_named = (names > 0) & (traffic.directions == OUTBOUND)
        peers = np.where(is_named, names, destinations)
        # A tunnel shares its resolver with ordinary queries, so long ones are a conversation of their own.
        is_long = (flows.dst_port == DNS_PORT) & (
            flows.src_bytes >= LONG_QUERY_BYTES * np.fmax(flows.src_packets, 1)
        )
        is_long &= flows.protocol == UDP
        progress, seen, is_first_use = table.follow(
            traffic, key_of(sources, peers, ports << 1 | is_long), p_values
        )

        begun = np.flatnonzero(progress.records == 1)
        described = {"name": names * is_named, "domain": domains * is_named, "is_named": is_named}
        for field, values in (described | {"has_long_queries": is_long}).items():
            table.rows[field][progress.at[begun]] = values[begun]

        clock = np.maximum.accumulate(np.concatenate([[self.latest or flows.start[0]], flows.start]))
        histories = self.history + np.cumsum(np.minimum(np.diff(clock), HOUR))
        self.latest, self.history = float(clock[-1]), float(histories[-1])
        uses = np.flatnonzero(is_first_use & (traffic.directions != INBOUND))
        if len(uses):
            self.usage.note(table.take(progress.at[uses]), flows.start[uses], histories[uses])
        return progress, seen


def _is_probe(flows: Flows) -> Mask:
    is_silent = flows.dst_bytes == 0
    of_tcp = _UNANSWERED[flows.state] | (is_silent & (flows.src_bytes == 0))
    return np.where(flows.protocol == TCP, of_tcp, is_silent | (flows.protocol == ICMP)).astype(bool)


def _is_reply(flows: Flows) -> Mask:
    """A server's side of a connection whose beginning the sensor missed. It goes to a new port each time."""
    is_unopened = (flows.state == _MID_STREAM) | (flows.protocol == UDP)
    return np.asarray(is_unopened & (flows.src_port > 0) & (flows.src_port < 1024) & (flows.dst_port >= 1024))


def _port_codes(ports: Ints, protocols: Ints) -> Keys:
    return np.asarray(ports.astype(np.uint64) << 8 | protocols.astype(np.uint64))


def _fan_keys(hosts: Keys, ports: Keys, directions: Ints, is_probe: Mask | bool) -> Keys:
    return key_of(hosts, (ports << 2 | directions.astype(np.uint64)) << 1 | np.uint64(1) * is_probe)


def _pair_keys(sources: Keys, destinations: Keys, protocols: Ints) -> Keys:
    return key_of(key_of(sources, protocols), destinations)
