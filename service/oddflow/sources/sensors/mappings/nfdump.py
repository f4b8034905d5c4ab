"""NetFlow and IPFIX as nfdump prints them: its CSV before and since 1.7.5, and its JSON."""

import re
from collections.abc import Set
from typing import Any

import numpy as np

from oddflow.events.one_way import OneWayRecords, Sent, one_way_records
from oddflow.sources.sensors.packets import FLAGS, payload_of
from oddflow.sources.sensors.rows import LABEL, Field, Row, RowSort, Sensor
from oddflow.sources.sensors.values import (
    ADDRESS,
    AMOUNT,
    CHECKSUM,
    PORT,
    PORT_AS_TEXT,
    PROTOCOL,
    SECONDS,
    TIME,
    port,
)

_TYPE_AND_CODE = re.compile(r"(\d{1,3})\.(\d{1,2})")  # as some versions print ICMP's destination port


def _port(cell: Any) -> int:
    is_fraction = _TYPE_AND_CODE.fullmatch(str(cell)) and float(cell) % 1
    return 0 if is_fraction else port(cell)


def _type_and_code(cell: Any) -> int:
    both = _TYPE_AND_CODE.fullmatch(str(cell))
    return int(both[1]) * 256 + int(both[2]) if both and int(both[1]) < 256 else 0


def icmp_of(row: Row) -> Row:
    """An exporter that has no fields for ICMP's type and code packs both into the destination port."""
    both = np.maximum(row["dst_port"], row.get("icmp_both", 0))
    is_stated = row["icmp_type"] | row["icmp_code"] > 0
    return {
        "icmp_type": np.where(is_stated, row["icmp_type"], both >> 8),
        "icmp_code": np.where(is_stated, row["icmp_code"], both & 0xFF),
    }


def _records(row: Row) -> OneWayRecords:
    """A record that counts both directions has their flags mixed, and these tell nothing."""
    is_two_way = row["out_packets"] > 0
    flags = np.where(is_two_way, 0, row["flags"])
    sent, received = (
        payload_of(row[f"{way}_bytes"], row[f"{way}_packets"], row["src_ip"], row["protocol"], pushed)
        for way, pushed in (("in", flags), ("out", 0))
    )
    return one_way_records(
        "netflow",
        {**row, **icmp_of(row), "observer": row["router"] ^ row["interface"]},
        Sent(row["in_packets"], sent, flags),
        Sent(row["out_packets"], received, np.zeros_like(flags)),
        is_two_way,
    )


def _recognise(found: Set[str]) -> bool:
    has_address = any(name in found for name in ("sa", "srcaddr", "src4addr", "src6addr"))
    return has_address and any(name in found for name in ("ts", "firstseen", "first", "tfirst"))


_FIELDS = {
    "start": Field(TIME, "first", "t_first", "ts", "firstSeen", required=True),
    "end": Field(TIME, "last", "t_last", "te", "lastSeen"),
    "duration": Field(SECONDS, "td", "duration"),
    "src_ip": Field(ADDRESS, "src4_addr", "src6_addr", "sa", "srcAddr", required=True),
    "dst_ip": Field(ADDRESS, "dst4_addr", "dst6_addr", "da", "dstAddr", required=True),
    "src_port": Field(PORT, "src_port", "sp"),
    "dst_port": Field(PORT_AS_TEXT._replace(read=_port), "dst_port", "dp"),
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
    "truth": LABEL,
}
SENSOR = Sensor("nfdump", _recognise, ("src4_addr", "src6_addr"), (RowSort("flows", _FIELDS, _records),))
