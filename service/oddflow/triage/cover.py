"""The hosts, peers and ports that a label names."""

import ipaddress
from collections.abc import Collection, Iterable
from functools import cached_property, lru_cache
from typing import Literal, TypeAlias

import msgspec

from oddflow.data.addresses import pack
from oddflow.data.context import Ends
from oddflow.data.errors import RecordError
from oddflow.data.incidents import Behaviour
from oddflow.data.records import Record
from oddflow.data.schema import Schema

Widening: TypeAlias = Literal["host", "peer", "port"]

_PROTOCOL_NAMES = "protocol_type", "protocol", "proto"
_SERVICE_NAMES = ("service",)


class Cover(msgspec.Struct, frozen=True, dict=True, omit_defaults=True):
    """What is left empty is not limited. Hosts and peers are addresses or blocks."""

    hosts: tuple[str, ...] = ()
    peers: tuple[str, ...] = ()
    either: tuple[str, ...] = ()  # a scope that holds neither end of the example: any one end must be in it
    inbound: bool = False  # the peers are the sources
    ports: tuple[int, ...] = ()
    protocol: str | None = None
    service: str | None = None
    behaviours: tuple[Behaviour, ...] = ("odd-connections",)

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
        self._spans = [span(entry) for entry in self._entries if "/" in entry]

    def __contains__(self, address: str) -> bool:
        return address in self._entries or any(low <= pack(address) <= high for low, high in self._spans)

    def allows(self, addresses: Collection[str]) -> bool:
        """Whether it sets no limit, or there are addresses and it holds them all."""
        return not self._entries or (bool(addresses) and all(map(self.__contains__, addresses)))


def block(text: str, field: str) -> str:
    """An address or CIDR block, in its one spelling."""
    try:
        span(text.strip())
        return str(ipaddress.ip_network(text.strip(), strict=False))
    except ValueError:
        raise RecordError(f"{text[:64]!r} is not an address or a CIDR block", field) from None


def span(text: str) -> tuple[bytes, bytes]:
    """The first and last address of a block, packed. Raises ValueError if it is none."""
    network = ipaddress.ip_network(text, strict=False)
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
