"""Argus's records, as `ra -c ,` prints them."""

from typing import Any

import numpy as np

from oddflow.data.arrays import Column
from oddflow.events.flows import ICMP
from oddflow.events.one_way import OneWayRecords, Sent, one_way_records
from oddflow.events.tcp import ACK, RST, SYN
from oddflow.sources.sensors.packets import ETHERNET, FLAGS, flags_of_letters, payload_of
from oddflow.sources.sensors.rows import LABEL, Field, Row, RowSort, Sensor
from oddflow.sources.sensors.values import (
    ADDRESS,
    AMOUNT,
    CHECKSUM,
    PORT_AS_TEXT,
    PROTOCOL,
    SECONDS,
    TIME,
    WORD,
)

_NOT_IP = ("man", "arp", "rarp", "llc", "ipx/spx", "stp", "lldp", "isis", "loop", "unas")
_FLAGS_OF_WORDS = {"REQ": SYN, "ACC": SYN | (SYN | ACK) << 8}


def _flags(cell: Any) -> int:
    """From a state such as `FSPA_FSPA`: the source's in the low byte, the destination's in the high one."""
    source, both, destination = str(cell).upper().partition("_")
    if not both:
        return _FLAGS_OF_WORDS.get(source, 0)
    return flags_of_letters(source) | flags_of_letters(destination) << 8


def _records(row: Row) -> OneWayRecords:
    row = _from_sender(row)
    sizes, packets = _each_way(row, "bytes"), _each_way(row, "packets")
    packets[0] = np.where(np.isnan(packets[0]) & (sizes[1] == 0), row["packets"], packets[0])
    packets[1] = np.where(np.isnan(packets[1]) & (sizes[1] == 0), 0, packets[1])
    is_refused = (row["state"] == "rst") & (row["packets"] == 2)
    sides, both = [], np.where(is_refused, SYN | RST << 8, row["flags"])
    for way, (side, flags) in enumerate((("src", both & 0xFF), ("dst", both >> 8))):
        counted = np.where(np.isnan(packets[way]), row["packets"] / 2, packets[way])
        ip_bytes = sizes[way] - ETHERNET * np.fmax(counted, 0)
        estimate = payload_of(ip_bytes, counted, row["src_ip"], row["protocol"], flags)
        stated = row[f"{side}_payload"]
        sides.append(Sent(packets[way], np.where(np.isnan(stated), estimate, stated), flags))
    icmp = {"icmp_type": row["src_port"] & 0xFF, "icmp_code": row["src_port"] >> 8}
    is_sure = np.array(["?" not in arrow for arrow in row["direction"].tolist()])
    return one_way_records("argus", {**row, **icmp}, sides[0], sides[1], is_sure)


def _from_sender(row: Row) -> Row:
    """Argus gives an ICMP reply that nobody asked for the ends of its request."""
    sizes, packets = _each_way(row, "bytes"), _each_way(row, "packets")
    is_turned = (row["protocol"] == ICMP) & (
        (sizes[0] == 0) & (sizes[1] > 0) | (packets[0] == 0) & (packets[1] > 0)
    )
    turned = {
        f"{side}_{part}": np.where(is_turned, row[f"{other}_{part}"].T, row[f"{side}_{part}"].T).T
        for side, other in (("src", "dst"), ("dst", "src"))
        for part in ("ip", "bytes", "packets", "payload")
    }
    return {**row, **turned}


def _each_way(row: Row, amount: str) -> list[Column]:
    """Either direction follows from the other and the total."""
    source, destination, total = row[f"src_{amount}"], row[f"dst_{amount}"], row[amount]
    return [
        np.where(np.isnan(source), np.maximum(total - destination, 0), source),
        np.where(np.isnan(destination), np.maximum(total - source, 0), destination),
    ]


_PORT = PORT_AS_TEXT._replace(expected="a port number, as `ra -n` prints it")
_FLOWS = RowSort(
    "flows",
    {
        "start": Field(
            TIME._replace(expected="a date and time, as `ra -u` prints it"), "StartTime", required=True
        ),
        "end": Field(TIME, "LastTime"),
        "duration": Field(SECONDS, "Dur"),
        "protocol": Field(PROTOCOL, "Proto", required=True),
        "src_ip": Field(ADDRESS, "SrcAddr", required=True),
        "dst_ip": Field(ADDRESS, "DstAddr", required=True),
        "src_port": Field(_PORT, "Sport", in_header=True),
        "dst_port": Field(_PORT, "Dport", in_header=True),
        "direction": Field(WORD, "Dir"),
        "flags": Field(FLAGS._replace(expected="a state", read=_flags), "State"),
        "state": Field(WORD, "State"),
        "packets": Field(AMOUNT, "TotPkts"),
        "src_packets": Field(AMOUNT, "SrcPkts"),
        "dst_packets": Field(AMOUNT, "DstPkts"),
        "bytes": Field(AMOUNT, "TotBytes"),
        "src_bytes": Field(AMOUNT, "SrcBytes"),
        "dst_bytes": Field(AMOUNT, "DstBytes"),
        "src_payload": Field(AMOUNT, "SAppBytes"),
        "dst_payload": Field(AMOUNT, "DAppBytes"),
        "observer": Field(CHECKSUM, "SrcId"),
        "truth": LABEL,
    },
    _records,
)
SENSOR = Sensor(
    "Argus",
    lambda found: "srcaddr" in found and ("starttime" in found or "sport" in found),
    ("SrcAddr",),
    (_FLOWS,),
    lambda rows: [("records that are not IP", rows.says(["Proto"], _NOT_IP.__contains__)), (_FLOWS, True)],
)
