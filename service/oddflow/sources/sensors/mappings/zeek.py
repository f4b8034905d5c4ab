"""Zeek's conn.log, and its logs of protocols."""

from collections.abc import Iterator, Set

import numpy as np

from oddflow.data.arrays import Column, Mask
from oddflow.data.schema import SENSORS
from oddflow.events.flows import TCP, Flows, mended_times
from oddflow.events.tcp import SF
from oddflow.sources.sensors.packets import header_bytes
from oddflow.sources.sensors.protocols import protocol_logs
from oddflow.sources.sensors.rows import LABEL, LOG_NAME, Field, Row, Rows, RowSort, Sensor, plain_name
from oddflow.sources.sensors.values import ADDRESS, AMOUNT, ID, MARK, PORT, PROTOCOL, SECONDS, STATE, TIME

INTERIM_LOGS = ("open_conn", "conn_long", "open_ssl")  # they tell again and again of what is still open
INTERIM_ROWS = "interim reports of connections, which conn.log has in full"
_LARGEST_PACKET = 65_535


def flows(row: Row, sensor: str = "zeek") -> Flows:
    is_tcp, missed = row["protocol"] == TCP, np.fmax(row["missed_bytes"], 0)
    is_answered = (row["src_packets"] > 0) & (row["dst_packets"] > 0)
    is_uncounted = (row["src_packets"] == 0) & (row["dst_packets"] == 0)

    def payload(side: str) -> Column:
        stated, ip_bytes = row[f"{side}_bytes"], np.where(is_uncounted, np.nan, row[f"{side}_ip_bytes"])
        # TCP's count comes from sequence numbers, and a stray one can make it gigabytes too large. But the IP
        # bytes are too few where the network card cuts the segments, so it stands if the packets can hold it.
        can_be = ~is_tcp | (stated <= _LARGEST_PACKET * row[f"{side}_packets"]) & is_answered
        sizes = np.where(can_be, stated, np.fmin(np.fmax(stated, 0), ip_bytes + missed))
        # A lone datagram has no duration, and then Zeek leaves out its size.
        lone = np.flatnonzero(np.isnan(sizes))
        headers = row[f"{side}_packets"][lone] * header_bytes(row["src_ip"][lone], row["protocol"][lone])
        sizes[lone] = np.maximum(ip_bytes[lone] - headers, 0)
        return sizes

    start, duration = mended_times(row["start"], row["duration"])
    read = {
        "start": start,
        "duration": duration,
        # Zeek calls unanswered UDP S0, which would count as a SYN error.
        "state": np.where(is_tcp, row["state"], np.uint8(SF)),
        "src_bytes": payload("src"),
        "dst_bytes": payload("dst"),
    }
    return Flows.filled(**row | read, sensor=SENSORS.index(sensor))


CONNECTIONS = RowSort(
    "flows",
    {
        "start": Field(TIME, "ts", required=True),
        "id": Field(ID, "uid"),
        "src_ip": Field(ADDRESS, "id.orig_h", required=True),
        "src_port": Field(PORT, "id.orig_p", required=True),
        "dst_ip": Field(ADDRESS, "id.resp_h", required=True),
        "dst_port": Field(PORT, "id.resp_p", required=True),
        "protocol": Field(PROTOCOL, "proto", required=True),
        "duration": Field(SECONDS, "duration"),
        "src_bytes": Field(AMOUNT, "orig_bytes"),
        "dst_bytes": Field(AMOUNT, "resp_bytes"),
        "state": Field(STATE, "conn_state"),
        "src_mark": Field(MARK, "local_orig"),
        "dst_mark": Field(MARK, "local_resp"),
        "missed_bytes": Field(AMOUNT, "missed_bytes"),
        "src_packets": Field(AMOUNT, "orig_pkts"),
        "src_ip_bytes": Field(AMOUNT, "orig_ip_bytes"),
        "dst_packets": Field(AMOUNT, "resp_pkts"),
        "dst_ip_bytes": Field(AMOUNT, "resp_ip_bytes"),
        "truth": LABEL,
    },
    flows,
    "conn_state",
)
_PROTOCOLS = protocol_logs(
    "zeek",
    {name: CONNECTIONS.fields[name] for name in ("start", "id", "src_ip", "dst_ip")}
    | {"src_port": Field(PORT, "id.orig_p"), "dst_port": Field(PORT, "id.resp_p")},
)
_OF_OTHER_LOGS = {LOG_NAME, *(plain_name(each.layout.sign or "") for each in _PROTOCOLS)}


_ONLY_ZEEKS = (
    "id.origh",
    "uid",
    "uids",
    LOG_NAME,
    "path",
    "certificate.subject",
    "certificatesubject",
    "suppressfor",
)


def _recognise(found: Set[str]) -> bool:
    has_log_field = any(name in found for name in _ONLY_ZEEKS)
    return ("connstate" in found and "id.resph" in found) or ("ts" in found and has_log_field)


def _sort(rows: Rows) -> Iterator[tuple[RowSort | str, Mask | bool]]:
    yield INTERIM_ROWS, rows.says(("_path", "@stream"), lambda path: path.endswith(INTERIM_LOGS))
    yield CONNECTIONS, rows.has("conn_state")
    for each in _PROTOCOLS:
        yield each.layout, each.holds(rows)
    is_one_log = "connstate" in rows.header and _OF_OTHER_LOGS.isdisjoint(rows.header)
    yield CONNECTIONS, is_one_log or rows.has("orig_pkts")


SENSOR = Sensor(
    "Zeek",
    _recognise,
    ("id.orig_h",),
    (CONNECTIONS, *(each.layout for each in _PROTOCOLS)),
    _sort,
    ("_path", "@stream"),
)
