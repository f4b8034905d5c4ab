"""NetFlow and IPFIX as nfdump prints them: its CSV before and since 1.7.5, and its JSON."""

import re
from collections.abc import Iterator, Set
from typing import Any

import numpy as np

from oddflow.data.arrays import Column, Mask
from oddflow.events.flows import ICMP, LONGEST_FLOW, TCP, UDP
from oddflow.events.one_way import SAMPLED, OneWayRecords, Sent, one_way_records
from oddflow.sources.sensors import netflow
from oddflow.sources.sensors.packets import FLAGS, payload_of
from oddflow.sources.sensors.rows import LABEL, Field, Row, Rows, RowSort, Sensor
from oddflow.sources.sensors.values import (
    ADDRESS,
    AMOUNT,
    CHECKSUM,
    LENGTH,
    PORT,
    PORT_AS_TEXT,
    PROTOCOL,
    TIME,
    port,
    tested,
)

_TYPE_AND_CODE = re.compile(r"(\d{1,3})\.(\d{1,2})")  # as some versions print ICMP's destination port
_NTP = 123


def _port(cell: Any) -> int:
    is_fraction = _TYPE_AND_CODE.fullmatch(str(cell)) and float(cell) % 1
    return 0 if is_fraction else port(cell)


def _type_and_code(cell: Any) -> int:
    both = _TYPE_AND_CODE.fullmatch(str(cell))
    return int(both[1]) * 256 + int(both[2]) if both and int(both[1]) < 256 else 0


def _event_time(cell: Any) -> float:
    return 0 if str(cell).startswith("<unknown>") else TIME.read(cell)


def _repeats(row: Row) -> Mask:
    """FortiGate's OUT counts are the same packets as they left, where other exporters' are the reply.

    A reply to a ping or to NTP is as large as its request, so there the exporter's other records decide.
    """
    is_same = (row["out_bytes"] == row["in_bytes"]) & (row["out_bytes"] > 0)
    is_same &= (row["out_packets"] == row["in_packets"]) | ~(row["out_packets"] > 0)
    if not is_same.any():
        return np.asarray(is_same)
    tells = (row["protocol"] != ICMP) & (row["src_port"] != _NTP) & (row["dst_port"] != _NTP)
    exporter = np.unique(row["router"], return_inverse=True)[1]
    votes = np.bincount(exporter, np.where(is_same, 1, -1) * (tells | ~is_same))
    return np.asarray(is_same & (votes[exporter] >= 0))


def _records(row: Row) -> OneWayRecords:
    """A record that counts both directions has their flags mixed, and these tell nothing."""
    has_event, has_out = row["event"] != netflow.NO_EVENT, (row["out_packets"] > 0) | (row["out_bytes"] > 0)
    has_no_end = (row["start"] == 0) | (row["end"] == 0) | (row["duration"] > LONGEST_FLOW)
    # Cisco's ASA sends events without an end, and counts payload. The CSV does not say what is an event.
    is_asa = has_event & has_no_end | (has_event | has_no_end) & has_out & (
        row["out_bytes"] != row["in_bytes"]
    )
    has_only_out = has_out & ~is_asa & ~(row["in_packets"] > 0) & ~(row["in_bytes"] > 0)
    is_two_way = is_asa | has_out & ~has_only_out & ~_repeats(row)
    flags = np.where(is_two_way & has_out, 0, row["flags"]) | np.uint16(SAMPLED) * (row["sampled"] > 0)

    def side(is_own: Mask | bool, is_out: Mask, flags: Column) -> Sent:
        packets, size = (
            np.select([is_out, np.asarray(is_own)], [row[f"out_{part}"], row[f"in_{part}"]])
            for part in ("packets", "bytes")
        )
        estimate = payload_of(size, packets, row["src_ip"], row["protocol"], flags)
        return Sent(packets, np.where(is_asa, size, estimate), flags)

    sent, received = side(True, has_only_out, flags), side(False, is_two_way, flags & SAMPLED)
    is_empty = (row["event"] == netflow.UNNAMED) & ~has_out & ~(row["in_bytes"] > 0)  # an update never is
    sent = netflow.unless_denied(sent, np.where(is_empty, netflow.DENIED, row["event"]))
    is_total = is_asa & (row["event"] == netflow.DELETED)  # it repeats what the updates counted
    read = {
        "end": np.where((row["event_time"] > 0) & has_no_end, row["event_time"], row["end"]),
        "observer": netflow.observer_of(row["router"], row["interface"], row["direction"], is_total),
    }
    row = {**row, **netflow.icmp_of(row), **netflow.receiver_of(row), **read}
    return one_way_records("netflow", row, sent, received, is_two_way)


def _recognise(found: Set[str]) -> bool:
    has_address = any(name in found for name in ("sa", "srcaddr", "src4addr", "src6addr"))
    return has_address and any(name in found for name in ("ts", "firstseen", "first", "tfirst"))


_FIELDS = {
    "start": Field(TIME, "first", "t_first", "ts", "firstSeen", required=True),
    "end": Field(TIME, "last", "t_last", "te", "lastSeen"),
    "duration": Field(LENGTH, "td", "duration"),
    "src_ip": Field(ADDRESS, "src4_addr", "src6_addr", "sa", "srcAddr", required=True),
    "dst_ip": Field(ADDRESS, "dst4_addr", "dst6_addr", "da", "dstAddr", required=True),
    "src_port": Field(PORT, "src_port", "sp", in_header=True),
    "dst_port": Field(PORT_AS_TEXT._replace(read=_port), "dst_port", "dp", in_header=True),
    "has_port": Field(tested(bool), "dst_port", "dp"),
    "nat_ip": Field(ADDRESS, "dst4_xlt_ip", "dst6_xlt_ip", "xda", "dstXIP"),
    "nat_port": Field(PORT, "dst_xlt_port", "xdp", "dstXPort"),
    "icmp_both": Field(PORT_AS_TEXT._replace(read=_type_and_code), "dst_port", "dp"),
    "protocol": Field(PROTOCOL, "proto", "pr", required=True),
    "icmp_type": Field(PORT, "icmp_type"),
    "icmp_code": Field(PORT, "icmp_code"),
    "flags": Field(FLAGS, "tcp_flags", "flg", "flags"),
    "in_packets": Field(AMOUNT, "in_packets", "ipkt", "packets"),
    "in_bytes": Field(AMOUNT, "in_bytes", "ibyt", "bytes"),
    "out_packets": Field(AMOUNT, "out_packets", "opkt"),
    "out_bytes": Field(AMOUNT, "out_bytes", "obyt"),
    "router": Field(CHECKSUM, "ip4_router", "ip6_router", "ra", "routerIP"),
    "interface": Field(CHECKSUM, "input_snmp", "in", "input"),
    "direction": Field(CHECKSUM, "direction", "dir"),
    "sampled": Field(AMOUNT, "sampled"),
    "event": Field(netflow.EVENT, "event", "evt"),
    "event_time": Field(TIME._replace(read=_event_time), "t_event", "msec", "eventTime"),
    "truth": LABEL,
}


def _check(row: Row) -> Iterator[tuple[str, str, Mask]]:
    yield from netflow.without_times(row)
    yield "dst_port", "is absent", np.isin(row["protocol"], (TCP, UDP)) & ~row["has_port"]


_FLOWS = RowSort("flows", _FIELDS, _records, check=_check)


def _sort(rows: Rows) -> Iterator[tuple[RowSort | str, Mask | bool]]:
    if (is_opening := rows.read(_FIELDS["event"])[0] == netflow.CREATED).any():
        yield netflow.OPENINGS, is_opening & ~(rows.read(_FIELDS["in_bytes"])[0] > 0)
    yield _FLOWS, True


SENSOR = Sensor("nfdump", _recognise, ("src4_addr", "src6_addr"), (_FLOWS,), _sort)
