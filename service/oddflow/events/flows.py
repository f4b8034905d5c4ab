"""Flows: connections as any sensor reports them, in typed columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from oddflow.data import addresses
from oddflow.data.addresses import Addresses
from oddflow.data.truth import UNLABELLED
from oddflow.events.table import Columns

# IANA's protocol numbers. ICMPv6 counts as ICMP.
UNKNOWN_PROTOCOL, ICMP, TCP, UDP = 0, 1, 6, 17
PROTOCOL_NAMES = {ICMP: "icmp", TCP: "tcp", UDP: "udp"}

# Zeek's words for how a TCP connection went. Other protocols are always SF.
STATES = ("OTH", "SF", "S0", "REJ", "S1", "S2", "S3", "RSTO", "RSTR", "RSTOS0", "SH")
UNMARKED, OUTSIDE, HOME = -1, 0, 1  # what the sensor says of an address


class Flow(NamedTuple):
    """One row, in plain values."""

    start: float
    duration: float
    src_ip: str
    src_port: int
    dst_ip: str
    dst_port: int
    protocol: int = TCP
    state: int = STATES.index("SF")
    src_bytes: float = np.nan
    dst_bytes: float = np.nan
    src_packets: float = np.nan
    dst_packets: float = np.nan
    id: str = ""
    sensor: int = 0
    src_mark: int = UNMARKED
    dst_mark: int = UNMARKED
    truth: int = UNLABELLED


@dataclass(slots=True)
class Flows(Columns):
    """The source is the side that opened the connection. What a sensor cannot give is NaN."""

    duration: NDArray[np.float64]
    src_ip: Addresses
    src_port: NDArray[np.uint16]  # for ICMP, the type
    dst_ip: Addresses
    dst_port: NDArray[np.uint16]  # for ICMP, the code
    protocol: NDArray[np.uint8]
    state: NDArray[np.uint8]  # an index into STATES
    src_bytes: NDArray[np.float64]  # payload
    dst_bytes: NDArray[np.float64]
    src_packets: NDArray[np.float64]
    dst_packets: NDArray[np.float64]
    id: NDArray[np.bytes_]  # UTF-8; empty if there is none
    sensor: NDArray[np.uint8]  # an index into SENSORS
    src_mark: NDArray[np.int8]
    dst_mark: NDArray[np.int8]
    truth: NDArray[np.int8]

    @classmethod
    def of(cls, rows: Sequence[Flow]) -> Self:
        """Raises ValueError if an address is none."""
        columns = zip(*rows, strict=True) if rows else [()] * len(Flow._fields)
        return cls(*(_column(name, values) for name, values in zip(Flow._fields, columns, strict=True)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return super(Flows, cls).joined(parts) if parts else cls.of([])

    @property
    def end(self) -> NDArray[np.float64]:
        return self.start + np.nan_to_num(self.duration)


class NameEvent(NamedTuple):
    """A DNS query, or the server name of a TLS handshake."""

    time: float
    kind: Literal["dns", "tls"]
    client: str
    server: str  # the resolver, or the TLS server
    name: str  # in lower case
    addresses: tuple[str, ...]  # what the name stood for
    no_such_name: bool = False
    id: str = ""


_TYPES = {
    **dict.fromkeys(("src_port", "dst_port"), np.uint16),
    **dict.fromkeys(("protocol", "state", "sensor"), np.uint8),
    **dict.fromkeys(("src_mark", "dst_mark", "truth"), np.int8),
}


def _column(name: str, values: Iterable[Any]) -> Any:
    if name in ("src_ip", "dst_ip"):
        return addresses.from_texts(values)
    if name == "id":
        return np.array([text.encode() for text in values], np.bytes_)
    return np.array(values, _TYPES.get(name, np.float64))
