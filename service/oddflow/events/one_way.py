"""One-way records: what one side of a connection sent in one span of time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddflow.data import addresses
from oddflow.data.arrays import Column, Mask
from oddflow.data.schema import SENSORS
from oddflow.data.truth import UNLABELLED
from oddflow.events.flows import ICMP, TCP, Protocols, Sensors, Truths, mended_times
from oddflow.events.table import Amounts, ColumnType, EventTable, Times
from oddflow.events.tcp import ACK, SYN

# Beside TCP's flags: the sensor or the protocol says that this side is the client; it sent a SYN
# without an ACK; only a sample of the packets was seen.
CLIENT, OPENS, SAMPLED = 0x100, 0x200, 0x400
UNKNOWN_ICMP_TYPE = 255
_ICMP_REPLIES = {8: 0, 13: 14, 15: 16, 17: 18}
_ICMP6_REPLIES = {128: 129, 133: 134, 135: 136}


@dataclass(slots=True)
class OneWayRecords(EventTable):
    """Here the source is the sender. They are not kept, but stitched into flows."""

    kind = "one-way"

    end: Times
    protocol: Protocols
    flags: Annotated[NDArray[np.uint16], ColumnType("code", np.uint16, 0)]
    packets: Amounts
    payload: Amounts
    observer: Annotated[NDArray[np.uint32], ColumnType("code", np.uint32, 0)]  # its exporter and interface
    sensor: Sensors
    truth: Truths

    def conversations(self) -> NDArray[np.uint64]:
        """One number for each pair of ends and protocol, the same in both directions."""
        ends = addresses.conversation_keys(self.src_ip, self.src_port, self.dst_ip, self.dst_port)
        return np.asarray(ends + self.protocol, np.uint64)


class Sent(NamedTuple):
    packets: Column
    payload: Column
    flags: Column


def one_way_records(
    sensor: str,
    row: Mapping[str, Column],
    sent: Sent,
    received: Sent | None = None,
    is_client: Mask | bool = False,
) -> OneWayRecords:
    """`row` has the times and ends, as `OneWayRecords` names them, and may have the ICMP type and code."""
    protocol = row["protocol"]
    src_port, dst_port, is_request = _ports(row)
    start, duration = _times(row)
    is_uncounted = (sent.packets == 0) & ~(sent.payload > 0)  # a record stands for one packet at least
    if received is not None:
        is_uncounted &= ~((received.packets > 0) | (received.payload > 0))
    forth = OneWayRecords.filled(
        start=start,
        end=start + duration,
        src_ip=row["src_ip"],
        src_port=src_port,
        dst_ip=row["dst_ip"],
        dst_port=dst_port,
        protocol=protocol,
        flags=_marked(sent.flags, protocol) | np.uint16(CLIENT) * (is_request | is_client),
        packets=_counted(sent.packets),
        payload=np.where(is_uncounted, np.nan, sent.payload),
        observer=row.get("observer", 0),
        sensor=SENSORS.index(sensor),
        truth=row.get("truth", UNLABELLED),
    )
    if received is None:
        return forth
    back = replace(
        forth,
        start=np.fmax(row.get("reply_start", forth.start), forth.start),
        src_ip=forth.dst_ip,
        src_port=dst_port,
        dst_ip=forth.src_ip,
        dst_port=src_port,
        flags=_marked(received.flags, protocol),
        packets=_counted(received.packets),
        payload=received.payload,
    )
    is_answered = (back.packets > 0) | (back.payload > 0) | (back.flags & 0xFF > 0)
    return OneWayRecords.joined([forth, back[is_answered]])


def _times(row: Mapping[str, Column]) -> tuple[Column, Column]:
    """From the end or the duration, whichever says more: one may be missing, or in whole seconds."""
    start, length = mended_times(row["start"], row.get("end", np.nan) - row["start"])
    if "duration" not in row:
        return start, length
    other_start, duration = mended_times(row["start"], row["duration"])
    return np.where(start == row["start"], other_start, start), np.maximum(length, duration)


def _counted(packets: Column) -> Column:
    return np.where(packets > 0, packets, np.nan)


def _marked(flags: Column, protocol: Column) -> Column:
    flags = np.where(protocol == TCP, flags, flags & SAMPLED).astype(np.uint16)
    return np.asarray(flags | np.uint16(OPENS) * (flags & (SYN | ACK) == SYN))


def _ports(row: Mapping[str, Column]) -> tuple[Column, Column, Mask]:
    """ICMP's are as in Zeek: the type, and then the type that answers it, or else the code."""
    is_icmp, is_request = row["protocol"] == ICMP, np.zeros(len(row["start"]), bool)
    if not is_icmp.any():
        return row["src_port"], row["dst_port"], is_request
    unknown = np.full(len(is_icmp), UNKNOWN_ICMP_TYPE, np.uint16)
    kind, code = row.get("icmp_type", unknown), row.get("icmp_code", unknown).copy()
    is_ipv4 = addresses.is_ipv4(row["src_ip"])
    for family, replies in ((is_ipv4, _ICMP_REPLIES), (~is_ipv4, _ICMP6_REPLIES)):
        for request, reply in replies.items():
            is_request |= is_icmp & family & (kind == request)
            code[family & (kind == request)], code[family & (kind == reply)] = reply, request
    return np.where(is_icmp, kind, row["src_port"]), np.where(is_icmp, code, row["dst_port"]), is_request
