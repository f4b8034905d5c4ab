"""Labels: what each names, how much it is good for, and which are in force.

A label holds a raw record, so it outlives any one model.
"""

import math
import time
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property, lru_cache
from operator import gt
from typing import Literal, TypeAlias

import msgspec
from msgspec.structs import astuple

from oddflow.data.addresses import block_of, is_address, is_block, pack
from oddflow.data.context import Ends, ends_of, time_of
from oddflow.data.errors import RecordError
from oddflow.data.examples import Example, HoldsExample
from oddflow.data.incidents import Behaviour, Peak
from oddflow.data.records import Context, Record
from oddflow.data.schema import Schema
from oddflow.data.times import DAY, HOUR
from oddflow.data.verdicts import Ruling
from oddflow.data.words import listed
from oddflow.identity.machines import Machines, key_of_id
from oddflow.triage.groups import Draw

Widening: TypeAlias = Literal["host", "peer", "port"]

_PROTOCOL_NAMES = "protocol_type", "protocol", "proto"
_SERVICE_NAMES = ("service",)


class Cover(msgspec.Struct, frozen=True, dict=True, omit_defaults=True):
    """What is left empty is not limited.

    Hosts and peers are addresses or blocks; behind a proxy or at a shared address, a peer is a name.
    """

    hosts: tuple[str, ...] = ()
    peers: tuple[str, ...] = ()
    either: tuple[str, ...] = ()  # a scope that holds neither end of a record: any one end must be in it
    inbound: bool = False  # the peers are the sources
    ports: tuple[int, ...] = ()
    protocol: str | None = None
    service: str | None = None
    behaviours: tuple[Behaviour, ...] = ("odd-connections",)
    machine: str | None = None  # the id of its one host, which it follows to other addresses
    mac: str | None = None
    domains: tuple[str, ...] | None = None  # that DNS queries may be about; None for any

    @property
    def names_ends(self) -> bool:
        return bool(self.hosts or self.peers or self.either or self.ports)

    def holds(self, ends: Ends) -> bool:
        source, destination, port = ends
        return self.holds_all(
            [source] if source else (), [destination] if destination else (), () if port is None else [port]
        )

    def holds_all(
        self, sources: Collection[str], destinations: Collection[str], ports: Collection[int]
    ) -> bool:
        hosts, peers = (destinations, sources) if self.inbound else (sources, destinations)
        named_hosts, named_peers, either, named_ports = self._sets
        return (
            named_hosts.allows(hosts)
            and named_peers.allows(peers)
            and (either.allows(hosts) or either.allows(peers))
            and (not named_ports or named_ports.issuperset(ports))
        )

    @cached_property
    def _sets(self) -> tuple["AddressSet", "AddressSet", "AddressSet", frozenset[int]]:
        return AddressSet(self.hosts), AddressSet(self.peers), AddressSet(self.either), frozenset(self.ports)


class AddressSet:
    def __init__(self, entries: Iterable[str]) -> None:
        self._entries = frozenset(entries)
        self._spans = [span(entry) for entry in self._entries if "/" in entry and is_block(entry)]

    def __contains__(self, address: str) -> bool:
        if address in self._entries or not (self._spans and is_address(address)):
            return address in self._entries
        return any(low <= pack(address) <= high for low, high in self._spans)

    def allows(self, addresses: Collection[str]) -> bool:
        """Whether it sets no limit, or there are addresses and it holds them all."""
        return not self._entries or (bool(addresses) and all(map(self.__contains__, addresses)))


def block(text: str, field: str) -> str:
    """An address or CIDR block, in its one spelling."""
    try:
        span(text.strip())
        return str(block_of(text))
    except ValueError:
        raise RecordError(f"{text[:64]!r} is not an address or a CIDR block", field) from None


def span(text: str) -> tuple[bytes, bytes]:
    """The first and last address of a block, packed. Raises ValueError if it is none."""
    network = block_of(text)
    return pack(str(network.network_address)), pack(str(network.broadcast_address))


@lru_cache(maxsize=64)
def service_features(schema: Schema) -> tuple[str | None, str | None]:
    """The features that name a record's protocol and its service. A table may have neither."""
    names = {name.strip().lower(): name for name in schema.category_names}
    protocol = next((names[name] for name in _PROTOCOL_NAMES if name in names), None)
    return protocol, next((names[name] for name in _SERVICE_NAMES if name in names), None)


def protocol_and_service(record: Record) -> tuple[str | None, str | None]:
    fields = dict(zip(record.schema.names, msgspec.structs.astuple(record), strict=False))
    protocol, service = (name and fields[name].lower() for name in service_features(record.schema))
    return protocol, service


class Size(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """How large an incident is. A label keeps the size of what was ruled."""

    records: int = 1
    seconds: float = 0
    bytes_sent: float = 0
    peers: int = 0
    ports: int = 0
    peak: Peak | None = None

    @property
    def hours(self) -> float:
        return max(self.seconds / HOUR, 1)

    @property
    def days(self) -> float:
        return max(self.seconds / DAY, 1)


class Label(HoldsExample, frozen=True):
    """An analyst's ruling on what `cover` names, as far as it is within `reach` of the example.

    A ruling on one of the hunter's incidents may have no example.
    """

    id: str
    label: Ruling
    example: Example | None
    reach: float
    created: float
    incident: str | None = None
    alerts: int = 0  # how many the incident had raised by then
    draw: Draw | None = None
    author: str | None = None
    expires: float | None = None
    scope: tuple[str, ...] = ()
    undone: float | None = None
    note: str | None = None
    cover: Cover = Cover()
    # Each feature's weight in `reach`, as the model of the day had it.
    scales: dict[str, float] = msgspec.field(default_factory=dict)
    size: Size = Size()
    also_rules: tuple[str, ...] = ()  # further incidents that it was given on
    names: tuple[str, ...] = ()  # of the peers
    lapsed: float | None = None  # when what it covers outgrew what was ruled
    moves: int = 0  # with its machine, to another address
    case: str | None = None
    peer: str | None = None  # if it was given on one
    part_of: str | None = None  # the first of the labels that were given on that case at once
    indicators: tuple[str, ...] = ()  # of an attack: its rare outside peers

    @property
    def incidents(self) -> tuple[str, ...]:
        return (self.incident, *self.also_rules) if self.incident else ()

    @property
    def scope_alone(self) -> Cover:
        hosts, peers = (side if side == self.scope else () for side in (self.cover.hosts, self.cover.peers))
        return Cover(hosts, peers, self.cover.either, self.cover.inbound)

    @property
    def is_for_one_host(self) -> bool:
        return self.cover.hosts not in ((), self.scope)

    @property
    def lists_peers(self) -> bool:
        return self.cover.peers not in ((), self.scope)

    @property
    def is_synthetic(self) -> bool:
        return self.example is not None and self.example.synthetic


def moved(label: Label, machines: Machines) -> Label | None:
    """If its machine has left the address that it names: the label at the new one.

    While the machine has none, its MAC address stands there, which no record has.
    """
    cover = label.cover
    if not cover.machine:
        return None
    machine = machines[key := key_of_id(cover.machine)]
    if not (machine.mac and machine.address) or cover.mac not in (None, machine.mac):
        return None
    hosts = (machine.address if machines.key(machine.address) == key else machine.mac,)
    if hosts == cover.hosts:
        return None
    return msgspec.structs.replace(
        label, cover=msgspec.structs.replace(cover, hosts=hosts), moves=label.moves + 1
    )


def in_force(labels: Iterable[Label], now: float) -> list[Label]:
    """Newest first. A later ruling on the same incident and scope, or the same peer, replaces an earlier one.

    One that has lapsed still does, or an older "normal" would take its place.
    """
    kept, ruled = [], set[object]()
    for label in sorted(labels, key=lambda label: label.created, reverse=True):
        if label.undone is None and (label.expires is None or now < label.expires):
            given_on = {(each, label.scope) for each in (*label.incidents, label.peer) if each}
            if label.lapsed is None and not (given_on and given_on <= ruled):
                kept.append(label)
            ruled |= given_on
    return kept


def training_examples(labels: Iterable[Label]) -> list[Record]:
    """A bundle knows neither blocks nor time, so it takes only unconditional labels on real records.

    Audit labels stay out too: a model that had learnt them could not be measured by them.
    """
    return [
        msgspec.structs.replace(label.example, label=label.label)
        for label in in_force(labels, time.time())
        if label.example is not None
        and not (label.scope or label.expires or label.is_synthetic or label.draw)
    ]


GROWTH = 10  # times what was ruled
# Any label is good for this much.
LEAST_RECORDS = 200  # in an hour, of one host
LEAST_RECORDS_OF_SITE = 1000  # for a label that names no address
LEAST_BYTES = 100e6  # in a day
_MOST_COUNTED = 100_000


def allowance(label: Label) -> Peak:
    """It follows from the size of what was ruled, and so never creeps."""
    size, least = label.size, LEAST_RECORDS if label.cover.names_ends else LEAST_RECORDS_OF_SITE
    # Release 0.2.0 kept no peak. All of a day's connections may have come within an hour.
    records = size.records / (size.hours if label.example else size.days)
    ruled = size.peak or Peak(records, size.bytes_sent / size.days, math.inf)
    return Peak(
        max(GROWTH * ruled.records, least),
        max(GROWTH * ruled.bytes_sent, LEAST_BYTES),
        max(GROWTH * ruled.bytes_received, LEAST_BYTES),
    )


def peak_of(size: Size) -> Peak:
    return size.peak or Peak(size.records / size.hours, size.bytes_sent / size.days, 0)


def has_outgrown(size: Size, label: Label) -> bool:
    return label.label == "normal" and any(map(gt, astuple(peak_of(size)), astuple(allowance(label))))


class LabelEffects:
    """Counts the verdicts that each label overturns."""

    def __init__(self) -> None:
        self.unsaved = Counter[str]()
        self._hours: dict[tuple[str, str | None], list[float]] = {}  # by label and host: its start and count

    def count(self, overturned: Iterable[tuple[int, Label, Context | None]], now: float) -> int | None:
        """Stops at the first row that is more than its label is good for, and returns that row."""
        for row, label, context in overturned:
            if (
                label.label == "normal"
                and self._count_in_hour(label, context, now) > allowance(label).records
            ):
                return row
            self.unsaved[label.id] += 1
        return None

    def _count_in_hour(self, label: Label, context: Context | None, now: float) -> float:
        ends, time = ends_of(context), time_of(context, now)
        key = label.id, ends and (ends.destination if label.cover.inbound else ends.source)
        hour = self._hours.get(key)
        if hour is None or time - hour[0] > HOUR or hour[0] - time > HOUR:
            if len(self._hours) >= _MOST_COUNTED:
                self._hours.clear()
            hour = self._hours[key] = [time, 0]
        hour[1] += 1
        return hour[1]


def about_label(label: Label) -> str:
    if label.draw:
        return "It measures the false-positive rate, and covers no traffic."
    cover = label.cover
    protocol, service = cover.protocol and cover.protocol.upper(), cover.service
    limits = f" over {protocol}" * bool(protocol) + f" to the service {service}" * bool(service)
    limits += f" about {listed(cover.domains)}" if cover.domains else ""
    behaviours = [
        each.replace("-", " ") for each in cover.behaviours if each != "odd-connections" or not label.example
    ]
    what = listed([*behaviours, *["records like its example"] * bool(label.example)]) + limits
    what = "any behaviour" if label.peer else what
    ports = f"on port{'s' * (len(cover.ports) > 1)} {listed(cover.ports)}" if cover.ports else "on any port"
    sides = listed(cover.hosts) or "any host", listed(cover.peers) or "any peer"
    source, destination = reversed(sides) if cover.inbound else sides
    if cover.either:
        where = f"from or to {listed(cover.either)}, {ports}"
    else:
        where = f"from {source} to {destination}, {ports}" if cover.names_ends else "whatever the addresses"
    watch = f" Any other host that talks to {listed(label.indicators)} notifies." * bool(label.indicators)
    return f"It covers {what}, {where}.{watch}"
