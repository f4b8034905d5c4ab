"""All the summaries of a site, and how a row of one is found from a row of another."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from oddflow.data.arrays import Ints, Mask
from oddflow.data.keyed import Keys, Rows, Table, key_of
from oddflow.data.recency import Recency
from oddflow.hunting.summaries.activities import Activities
from oddflow.hunting.summaries.conversations import Conversations
from oddflow.hunting.summaries.samples import SamplePool
from oddflow.hunting.summaries.signs import Spread
from oddflow.hunting.summaries.usage import Usage
from oddflow.identity.machines import Machines
from oddflow.identity.names import NameBook

CONVERSATIONS = 400_000  # the other tables are sized in proportion

# When each was first seen, in the site's history; its conversations with a name, and those that DNS explains.
# A spoofed address never gets a TCP connection answered.
_HOST = [("is_real", "?"), ("since", "f8"), ("named", "f4"), ("explained", "f4")]


# The traits of a kept event. They are stored, so new ones go last.
DIRECTION, PROBE, LONG_QUERY, SIZE_CLASS = 0b11, 1 << 2, 1 << 3, 0b1111 << 13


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
    "rounds": Shape(1 << 17, ("src_ip", "dst_port", "protocol"), SIZE_CLASS, members="peers"),
    "requests": Shape(1 << 18, ("src_ip", "dst_ip", "name", "dst_port"), kind="http"),
    "downloads": Shape(1 << 19, ("src_ip", "dst_ip", "name", "dst_port"), kind="http"),
    "executions": Shape(1 << 20, ("src_ip",), kind="dce_rpc", members="peers"),
    "replications": Shape(1 << 21, ("src_ip", "dst_ip"), kind="dce_rpc"),
    "tickets": Shape(1 << 22, ("src_ip",), kind="kerberos", members="names"),
    "copies": Shape(1 << 23, ("src_ip",), kind="smb", members="peers"),
    "rewrites": Shape(1 << 24, ("src_ip", "dst_ip"), kind="smb", members="names"),
    "alarms": Shape(1 << 25, ("src_ip", "dst_ip", "signature"), kind="alert"),
    "asked_alarms": Shape(1 << 26, ("src_ip", "signature"), kind="alert"),
    "inbound_alarms": Shape(1 << 27, ("dst_ip", "signature"), kind="alert", members="peers"),
}


def _of_protocol(capacity: int) -> Activities:
    """They all have the same fields, so that each kernel is compiled once for them."""
    texts = [(name, "u8") for name in ("name", "domain", "signature", "example")]  # their keys
    marked = (
        "marked",
        "u4",
    )  # events of the worse sort: tickets with a weak cipher, or files with a new ending
    return Activities(
        capacity, [*texts, ("priority", "u1"), ("standing", "u1"), ("is_proxied", "?")], [marked]
    )


class Site:
    def __init__(self, machines: Machines, conversations: int = CONVERSATIONS) -> None:
        self.machines, some, few = machines, conversations // 3, conversations // 8
        # Probes and exchanges have separate rows in these two.
        self.fans = Activities(some)  # one source on one port; its members are peers
        self.services = Activities(some)  # one port of a home host; its members are sources
        self.pairs = Activities(some)  # one source's probes of one address; its members are ports
        self.logins = Activities(few)  # one source's brief exchanges on one port; its members are peers
        self.exposures = Activities(few)  # the Internet's probes of a home host; its members are sources
        self.rushes = Activities(few)  # a service's flows from outside beyond a rate; its members are sources
        self.domains = _of_protocol(few)  # a host's queries under one domain; its members are names
        self.failures = _of_protocol(few)  # a host's queries that failed; its members are domains
        self.rounds = Conversations(few)  # a host's flows of one size, to peers of no repute
        self.executions = _of_protocol(few)  # a host's starts of programs; its members are peers
        self.replications = Activities(few)  # a host's requests to a controller for its secrets
        self.tickets = _of_protocol(few)  # a host's tickets; its members are services
        self.copies = _of_protocol(few)  # a host's programs put on other hosts, which are its members
        self.rewrites = _of_protocol(few)  # a host's changes on one server, to its files
        # Findings on the others come first, so that those on their conversations can join them.
        self.conversations = Conversations(conversations)
        self.requests = Conversations(few)  # a host's HTTP requests to one outside peer and port
        self.downloads = Conversations(few)  # those of them that fetched a program
        # The sensor's alerts of one signature: between two hosts, on a host's queries, and from outside.
        self.alarms, self.asked_alarms, self.inbound_alarms = (_of_protocol(few) for _ in range(3))
        self.activities: dict[str, Activities] = {
            name: table for name, table in vars(self).items() if isinstance(table, Activities)
        }
        self.usage, self.recency = Usage(4 * conversations), Recency(conversations)
        self.hosts = Recency(few, _HOST)  # the machines that have opened a flow as home hosts
        self.clients, self.signatures = Spread(few), Spread(few)
        self.names = NameBook(conversations)
        self.samples = SamplePool(list(self.activities.values()), 16 * conversations)
        self.most_at_once = min(few // 4, 1 << 14)
        self.latest, self.history = 0.0, 0.0  # its clock's time; the seconds of traffic seen, less long gaps

    @property
    def tables(self) -> dict[str, Table]:
        return {
            **self.activities,
            **{name: getattr(self, name) for name in ("usage", "recency", "hosts", "clients", "signatures")},
            **{name: getattr(self.names, name) for name in ("connections", "errands", "certificates")},
            "contacts": self.usage.contacts,
            "bindings": self.names.answers,
        }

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
        return self.fans.find(fan_keys(rows["source"], ports, rows["direction"], probes))

    def pairs_of(self, rows: Rows) -> Rows:
        """The probes from each row's source to its destination."""
        return self.pairs.find(pair_keys(rows["source"], rows["destination"], rows["protocol"]))

    def exposures_of(self, rows: Rows) -> Rows:
        return self.exposures.find(rows["destination"])


def port_codes(ports: Ints, protocols: Ints) -> Keys:
    return np.asarray(ports.astype(np.uint64) << 8 | protocols.astype(np.uint64))


def fan_keys(hosts: Keys, ports: Keys, directions: Ints, is_probe: Mask | bool) -> Keys:
    return key_of(hosts, (ports << 2 | directions.astype(np.uint64)) << 1 | np.uint64(1) * is_probe)


def pair_keys(sources: Keys, destinations: Keys, protocols: Ints) -> Keys:
    return key_of(sources, destinations, protocols)
