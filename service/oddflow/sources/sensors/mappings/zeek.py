"""Zeek's conn.log, dns.log and ssl.log."""

from collections.abc import Iterator, Set

import numpy as np

from oddflow.data.arrays import Column, Mask
from oddflow.data.schema import SENSORS
from oddflow.events.flows import TCP, Flows
from oddflow.events.tcp import SF
from oddflow.sources.sensors import names
from oddflow.sources.sensors.packets import header_bytes
from oddflow.sources.sensors.rows import LABEL, Field, Layout, Row, Rows, Sensor
from oddflow.sources.sensors.values import ADDRESS, AMOUNT, ID, MARK, PORT, PROTOCOL, SECONDS, STATE, TIME

INTERIM_LOGS = ("open_conn", "conn_long", "open_ssl")  # they tell again and again of what is still open
INTERIM_ROWS = "interim reports of connections, which conn.log has in full"


def flows(row: Row, sensor: str = "zeek") -> Flows:
    is_tcp, missed = row["protocol"] == TCP, np.fmax(row["missed_bytes"], 0)

    def payload(side: str) -> Column:
        stated, ip_bytes = row[f"{side}_bytes"], row[f"{side}_ip_bytes"]
        # TCP's count comes from sequence numbers, and a stray one can make it gigabytes too large.
        sizes = np.where(is_tcp, np.fmin(np.fmax(stated, 0), ip_bytes + missed), stated)
        # A lone datagram has no duration, and then Zeek leaves out its size.
        lone = np.flatnonzero(np.isnan(sizes))
        headers = row[f"{side}_packets"][lone] * header_bytes(row["src_ip"][lone], row["protocol"][lone])
        sizes[lone] = np.maximum(ip_bytes[lone] - headers, 0)
        return sizes

    return Flows(
        **{name: row[name] for name in Flows.__dataclass_fields__ if name in row}
        | {
            "duration": np.fmax(row["duration"], 0),
            # Zeek calls unanswered UDP S0, which would count as a SYN error.
            "state": np.where(is_tcp, row["state"], np.uint8(SF)),
            "src_bytes": payload("src"),
            "dst_bytes": payload("dst"),
            "sensor": np.full(len(is_tcp), SENSORS.index(sensor), np.uint8),
        }
    )


CONNECTIONS = Layout(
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
_ENDS = {
    "time": Field(TIME, "ts", required=True),
    "id": Field(ID, "uid"),
    "client": Field(names.SPELLED_ADDRESS, "id.orig_h", required=True),
    "server": Field(names.SPELLED_ADDRESS, "id.resp_h", required=True),
}
DNS = Layout(
    "names",
    {
        **_ENDS,
        "name": Field(names.NAME, "query"),
        "answers": Field(names.ANSWERS, "answers"),
        "no_such_name": Field(names.NO_SUCH_NAME, "rcode_name", "rcode"),
    },
    names.dns_names,
    "query",
)
TLS = Layout("names", {**_ENDS, "name": Field(names.NAME, "server_name")}, names.tls_names, "server_name")


def _recognise(found: Set[str]) -> bool:
    has_log_field = any(name in found for name in ("id.origh", "uid", "path"))
    return ("connstate" in found and "id.resph" in found) or ("ts" in found and has_log_field)


def _sort(rows: Rows) -> Iterator[tuple[Layout | str, Mask | bool]]:
    yield INTERIM_ROWS, rows.says(("_path", "@stream"), lambda path: path.endswith(INTERIM_LOGS))
    yield CONNECTIONS, rows.has("conn_state")
    yield DNS, rows.has("query")
    yield TLS, rows.has("server_name")
    is_one_log = "connstate" in rows.header and not {"query", "servername", "path"} & set(rows.header)
    yield CONNECTIONS, is_one_log or rows.has("orig_pkts")


SENSOR = Sensor("Zeek", _recognise, ("id.orig_h",), (CONNECTIONS, DNS, TLS), _sort, ("_path", "@stream"))
