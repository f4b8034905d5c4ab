"""AWS VPC flow logs, in the default format and in custom ones."""

import re
from collections.abc import Iterator

import numpy as np

from oddflow.data.arrays import Mask
from oddflow.events.flows import TCP
from oddflow.events.one_way import OneWayRecords, Sent, one_way_records
from oddflow.sources.sensors import netflow
from oddflow.sources.sensors.packets import FLAGS, payload_of
from oddflow.sources.sensors.rows import Field, Row, Rows, RowSort, Sensor
from oddflow.sources.sensors.values import ADDRESS, AMOUNT, CHECKSUM, PORT, PROTOCOL, TIME, WORD

_DEFAULT_COLUMNS = (
    *("version", "account-id", "interface-id", "srcaddr", "dstaddr", "srcport", "dstport", "protocol"),
    *("packets", "bytes", "start", "end", "action", "log-status"),
)
# An export from CloudWatch Logs puts its own time in front.
_DEFAULT_ROW = re.compile(
    r"(\d{4}-\S+ )?2 \S+ eni-\S+ (?:(?:[\da-f]*[.:][\da-f.:]+|-) ){2}"
    r"(?:[\d-]+ ){7}\S+ (?:OK|NODATA|SKIPDATA)\s*"
)


def default_columns(line: str) -> tuple[str, ...] | None:
    """The names of a line's cells, if it is in the default format."""
    row = _DEFAULT_ROW.fullmatch(line) if len(line) < 512 else None
    return row and ("exported",) * bool(row[1]) + _DEFAULT_COLUMNS


def _records(row: Row) -> OneWayRecords:
    """What a security group or a network ACL rejected was never delivered."""
    payload = payload_of(row["bytes"], row["packets"], row["src_ip"], row["protocol"])
    is_stopped = (row["action"] == "reject") & (row["protocol"] == TCP)
    row = {**row, "observer": netflow.observer_of(row["interface"], row["direction"])}
    return one_way_records("aws", row, Sent(row["packets"], np.where(is_stopped, 0.0, payload), row["flags"]))


_FLOWS = RowSort(
    "flows",
    {
        "start": Field(TIME, "start", required=True),
        "end": Field(TIME, "end"),
        # Behind a NAT gateway or a secondary address, only the packet's own addresses name the two ends.
        "src_ip": Field(ADDRESS, "pkt-srcaddr", "srcaddr", required=True),
        "dst_ip": Field(ADDRESS, "pkt-dstaddr", "dstaddr", required=True),
        "src_port": Field(PORT, "srcport", required=True),
        "dst_port": Field(PORT, "dstport", required=True),
        "protocol": Field(PROTOCOL, "protocol", required=True),
        "packets": Field(AMOUNT, "packets"),
        "bytes": Field(AMOUNT, "bytes"),
        "flags": Field(FLAGS, "tcp-flags"),
        "action": Field(WORD, "action"),
        "interface": Field(CHECKSUM, "interface-id", "instance-id"),
        "direction": Field(CHECKSUM, "flow-direction"),
    },
    _records,
    check=netflow.without_times,
)


def _sort(rows: Rows) -> Iterator[tuple[RowSort | str, Mask | bool]]:
    yield (
        "SKIPDATA rows, each of which stands for traffic that AWS did not log",
        rows.says(["log-status"], "skipdata".__eq__),
    )
    yield _FLOWS, rows.says(["pkt-srcaddr", "srcaddr"], bool) | rows.says(["log-status"], "ok".__eq__)
    yield "NODATA rows, which say that there was no traffic", True


SENSOR = Sensor(
    "AWS VPC flow",
    lambda found: (
        ("srcaddr" in found and "dstaddr" in found) or ("pktsrcaddr" in found and "pktdstaddr" in found)
    ),
    ("srcaddr", "pkt-srcaddr"),
    (_FLOWS,),
    _sort,
    ("log-status",),
)
