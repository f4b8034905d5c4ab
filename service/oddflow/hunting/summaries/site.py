"""All the summaries of a site, and how a row of one is found from a row of another."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from oddflow.data.arrays import Ints, Mask
from oddflow.data.keyed import Keys, Rows, Table, address_keys, key_of
from oddflow.hunting.summaries.activities import Activities
from oddflow.hunting.summaries.conversations import Conversations
from oddflow.hunting.summaries.names import NameBook
from oddflow.hunting.summaries.recency import Recency
from oddflow.hunting.summaries.samples import SamplePool
from oddflow.hunting.summaries.usage import Usage

CONVERSATIONS = 400_000  # the other tables are sized in proportion

_NAMED = [("domain", "u8"), ("example", "u8")]


# The traits of a kept event. They are stored, so new ones go last.
DIRECTION, PROBE, LONG_QUERY = 0b11, 1 << 2, 1 << 3


class Shape(NamedTuple):
    """What the events of one row have in common."""

    trait: int  # of every event that the summary has counted
    same: tuple[str, ...]  # columns
    alike: int = 0  # further traits
    kind: str = "flow"
    members: Literal["peers", "ports", "names", None] = None


SHAPES = {
    "conversations": Shape(1 << 4, ("src_ip", "dst_ip", "name", "dst_port", "protocol"), LONG_QUERY),
    "fans": Shape(1 << 5, ("src_ip", "dst_port", "protocol"), DIRECTION | PROBE, members="peers"),
    "services": Shape(1 << 6, ("dst_ip", "dst_port", "protocol"), DIRECTION | PROBE, members="peers"),
    "pairs": Shape(1 << 7, ("src_ip", "dst_ip", "protocol"), members="ports"),
    "logins": Shape(1 << 8, ("src_ip", "dst_port", "protocol"), DIRECTION, members="peers"),
    "exposures": Shape(1 << 9, ("dst_ip",), members="peers"),
    "rushes": Shape(1 << 10, ("dst_ip", "dst_port", "protocol"), DIRECTION | PROBE, members="peers"),
    "domains": Shape(1 << 11, ("src_ip", "domain"), kind="dns", members="names"),
    "failures": Shape(1 << 12, ("src_ip",), kind="dns", members="names"),
}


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
        self.hosts = Recency(few)  # the addresses that have opened a flow as home hosts
        self.names = NameBook(conversations)
        self.samples = SamplePool(list(self.activities.values()), 128 * conversations)
        self.most_at_once = min(few // 4, 1 << 14)
        self.latest, self.history = 0.0, 0.0  # its clock's time; the seconds of traffic seen, less long gaps

    @property
    def tables(self) -> dict[str, Table]:
        others = {"usage": self.usage, "contacts": self.usage.contacts, "recency": self.recency}
        others |= {"hosts": self.hosts, "bindings": self.names.bindings}
        return {**self.activities, **others}

    def crowded(self) -> Iterator[tuple[str, Ints]]:
        """The rows that must go before `most_at_once` more flows can come."""
        for name, table in self.activities.items():
            if table.room < self.most_at_once:
                yield name, table.least_worth_keeping(max(table.size // 4, self.most_at_once))

    def end_baseline(self) -> None:
        """What follows may have any times, even earlier ones."""
        self.usage.end_baseline()
        self.conversations.rows["seen"] = np.minimum(self.conversations.rows["seen"], 1e-9)
        self.recency.rows["time"] = np.minimum(self.recency.rows["time"], 1e-9)

    def fans_of(self, rows: Rows, probes: bool) -> Rows:
        """What each row's source does on that port as a whole."""
        ports = port_codes(rows["port"], rows["protocol"])
        return self.fans.find(fan_keys(address_keys(rows["src_ip"]), ports, rows["direction"], probes))

    def pairs_of(self, rows: Rows) -> Rows:
        """The probes from each row's source to its destination."""
        ends = address_keys(rows["src_ip"]), address_keys(rows["dst_ip"])
        return self.pairs.find(pair_keys(*ends, rows["protocol"]))

    def exposures_of(self, rows: Rows) -> Rows:
        return self.exposures.find(address_keys(rows["dst_ip"]))


def port_codes(ports: Ints, protocols: Ints) -> Keys:
    return np.asarray(ports.astype(np.uint64) << 8 | protocols.astype(np.uint64))


def fan_keys(hosts: Keys, ports: Keys, directions: Ints, is_probe: Mask | bool) -> Keys:
    return key_of(hosts, (ports << 2 | directions.astype(np.uint64)) << 1 | np.uint64(1) * is_probe)


def pair_keys(sources: Keys, destinations: Keys, protocols: Ints) -> Keys:
    return key_of(sources, destinations, protocols)
