"""Elastic Common Schema, as Filebeat, Elastic Agent and Security Onion write it."""

from collections.abc import Iterator

import numpy as np

from oddflow.data.arrays import Column, Mask
from oddflow.events.flows import Flows
from oddflow.events.one_way import OneWayRecords, Sent, one_way_records
from oddflow.sources.sensors.mappings import nfdump, suricata, zeek
from oddflow.sources.sensors.packets import FLAGS, HEX_FLAGS, payload_of
from oddflow.sources.sensors.protocols import protocol_logs
from oddflow.sources.sensors.rows import LABEL, OTHER_EVENTS, Field, Row, Rows, RowSort, Sensor
from oddflow.sources.sensors.values import (
    ADDRESS,
    AMOUNT,
    CHECKSUM,
    ID,
    MARK,
    NANOSECONDS,
    PORT,
    PROTOCOL,
    STATE,
    TIME,
    WORD,
)

KIBANA_ADVICE = (
    "this looks like a CSV from Kibana, which writes times and numbers for display. Export the documents "
    "as JSON instead: a response of Elasticsearch's _search, or NDJSON as elasticdump writes it"
)
_A_SECOND = 1e9  # in nanoseconds


def _zeek_flows(row: Row) -> Flows:
    """Filebeat keeps only the IP bytes. Security Onion keeps the payload too, and leaves time in seconds."""
    is_onion = row["onion_state"] != ""
    row = {**row, "duration": np.where(is_onion, row["duration"], row["duration"] / _A_SECOND)}
    for side in ("src", "dst"):
        is_stated = is_onion & ~np.isnan(row[f"{side}_payload"])
        row[f"{side}_bytes"] = np.where(is_stated, row[f"{side}_payload"], _payload(row, side))
    return zeek.flows(row, "ecs")


def _suricata_flows(row: Row) -> Flows:
    sizes = {f"{side}_bytes": row[f"{side}_ip_bytes"] for side in ("src", "dst")}
    return suricata.flows({**row, **sizes, "end": _end(row)}, "ecs")


def _records(row: Row) -> OneWayRecords:
    """Where both directions are counted, the source is the client."""
    is_two_way = (row["dst_ip_bytes"] > 0) | (row["dst_packets"] > 0)
    flags = np.where(is_two_way, 0, row["flags"])
    sent = Sent(row["src_packets"], _payload(row, "src", row["flags"]), flags)
    received = Sent(row["dst_packets"], _payload(row, "dst"), np.zeros_like(flags))
    row = {**row, **nfdump.icmp_of(row), "end": _end(row)}
    del row["duration"]
    return one_way_records("ecs", row, sent, received, is_two_way)


def _payload(row: Row, side: str, flags: Column | int = 0) -> Column:
    return payload_of(row[f"{side}_ip_bytes"], row[f"{side}_packets"], row["src_ip"], row["protocol"], flags)


def _end(row: Row) -> Column:
    return np.where(np.isnan(row["end"]), row["start"] + row["duration"] / _A_SECOND, row["end"])


_ID = Field(ID, "zeek.session_id", "log.id.uid", "suricata.eve.flow_id", "event.id")
_CONNECTION = {
    "start": Field(TIME, "event.start", "@timestamp", required=True),
    "end": Field(TIME, "event.end"),
    "duration": Field(NANOSECONDS, "event.duration"),
    "id": _ID,
    "src_ip": Field(ADDRESS, "source.ip", required=True),
    "src_port": Field(PORT, "source.port"),
    "dst_ip": Field(ADDRESS, "destination.ip", required=True),
    "dst_port": Field(PORT, "destination.port"),
    "protocol": Field(PROTOCOL, "network.transport", "network.iana_number", required=True),
    "src_packets": Field(AMOUNT, "source.packets", "client.packets"),
    "dst_packets": Field(AMOUNT, "destination.packets", "server.packets"),
    "src_ip_bytes": Field(AMOUNT, "client.ip_bytes", "source.bytes"),
    "dst_ip_bytes": Field(AMOUNT, "server.ip_bytes", "destination.bytes"),
    "truth": LABEL,
}
_ICMP = {
    "icmp_type": Field(PORT, "zeek.connection.icmp.type", "suricata.eve.icmp_type", "source.port"),
    "icmp_code": Field(PORT, "zeek.connection.icmp.code", "suricata.eve.icmp_code", "destination.port"),
}
ZEEK = RowSort(
    "flows",
    {
        **_CONNECTION,
        "src_port": _ICMP["icmp_type"],
        "dst_port": _ICMP["icmp_code"],
        "state": Field(STATE, "zeek.connection.state", "connection.state"),
        "onion_state": Field(WORD, "connection.state"),
        "src_payload": Field(AMOUNT, "client.bytes"),
        "dst_payload": Field(AMOUNT, "server.bytes"),
        "missed_bytes": Field(AMOUNT, "zeek.connection.missed_bytes", "connection.bytes.missed"),
        "src_mark": Field(MARK, "zeek.connection.local_orig", "connection.local.originator"),
        "dst_mark": Field(MARK, "zeek.connection.local_resp", "connection.local.responder"),
    },
    _zeek_flows,
)
SURICATA = RowSort(
    "flows",
    {
        **_CONNECTION,
        **_ICMP,
        "src_flags": Field(HEX_FLAGS, "suricata.eve.tcp.tcp_flags_ts"),
        "dst_flags": Field(HEX_FLAGS, "suricata.eve.tcp.tcp_flags_tc"),
    },
    _suricata_flows,
)
RECORDS = RowSort(
    "flows",
    {
        **_CONNECTION,
        "flags": Field(FLAGS, "netflow.tcp_control_bits", "aws.vpcflow.tcp_flags"),
        "icmp_type": Field(PORT, "netflow.icmp_type_ipv4"),
        "icmp_code": Field(PORT, "netflow.icmp_code_ipv4"),
        "icmp_both": Field(PORT, "netflow.icmp_type_code_ipv4", "netflow.icmp_type_code_ipv6"),
        "observer": Field(CHECKSUM, "aws.vpcflow.interface_id", "observer.ip"),
    },
    _records,
)
_PROTOCOLS = protocol_logs(
    "ecs",
    {name: _CONNECTION[name] for name in ("id", "src_ip", "src_port", "dst_ip", "dst_port")}
    | {"start": Field(TIME, "@timestamp", required=True)},
)


def _sort(rows: Rows) -> Iterator[tuple[RowSort | str, Mask | bool]]:
    eve_type = rows.read(Field(WORD, "suricata.eve.event_type"))[0]
    dataset = ["event.dataset", "data_stream.dataset"]
    yield zeek.INTERIM_ROWS, rows.says(dataset, lambda name: name.endswith(zeek.INTERIM_LOGS))
    yield "interim reports of flows", rows.says(["flow.final"], "false".__eq__)
    yield OTHER_EVENTS, rows.says(["event.kind"], "alert".__eq__) | (eve_type == "alert")
    yield ZEEK, rows.has("zeek.connection.state", "connection.state")
    yield ZEEK, rows.says(dataset, ("zeek.connection", "zeek.conn", "conn").__contains__)
    yield SURICATA, eve_type == "flow"
    yield OTHER_EVENTS, (eve_type == "dns") & rows.says(["dns.type"], ("query", "request").__contains__)
    for each in _PROTOCOLS:
        yield each.layout, each.holds(rows)
    # These logs tell of what went on inside a connection, which has an event of its own.
    is_within = rows.says(dataset, lambda name: name.startswith(("zeek.", "suricata.")))
    yield OTHER_EVENTS, is_within | (eve_type != "") | rows.has("http.request.method")
    yield RECORDS, rows.has("source.bytes", "source.packets", "network.transport")


SENSOR = Sensor(
    "ECS",
    lambda found: "source.ip" in found and "destination.ip" in found,
    ("source.ip",),
    (ZEEK, SURICATA, RECORDS, *(each.layout for each in _PROTOCOLS)),
    _sort,
    (
        *("suricata.eve.event_type", "event.dataset", "data_stream.dataset", "event.kind"),
        *("flow.final", "http.request.method"),
    ),
)
