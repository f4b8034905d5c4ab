"""Elastic Common Schema, as Filebeat, Elastic Agent and Security Onion write it."""

from collections.abc import Iterator

import numpy as np

from oddflow.data.arrays import Column, Mask
from oddflow.events.flows import Flows
from oddflow.events.one_way import OneWayRecords, Sent, one_way_records
from oddflow.sources.sensors import netflow
from oddflow.sources.sensors.mappings import suricata, zeek
from oddflow.sources.sensors.packets import ETHERNET, FLAGS, HEX_FLAGS, payload_of
from oddflow.sources.sensors.protocols import protocol_logs
from oddflow.sources.sensors.rows import LABEL, OTHER_EVENTS, Field, Row, Rows, RowSort, Sensor
from oddflow.sources.sensors.values import (
    ADDRESS,
    AMOUNT,
    CHECKSUM,
    ID,
    LENGTH,
    MARK,
    PORT,
    PROTOCOL,
    STATE,
    TIME,
    WORD,
    tested,
)

KIBANA_ADVICE = (
    "this looks like a CSV from Kibana, which writes times and numbers for display. Export the documents "
    "as JSON instead: a response of Elasticsearch's _search, or NDJSON as elasticdump writes it"
)
_A_SECOND = 1e9  # in nanoseconds
_DATASET = ("event.dataset", "data_stream.dataset")
_OF_PACKETBEAT = ("flow", "network_traffic.flow")
_OF_GCP = ("gcp.vpcflow", "googlecloud.vpcflow")
_UNITS = ("milliseconds", "seconds", "microseconds", "nanoseconds")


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
    counts_frames = row["is_of_packets"] | row["is_packetbeat"]
    counts_payload = row["is_gcp"] | (row["reporter"] > 0)
    has_payload = ~np.isnan(row["src_payload"])
    has_reply = (row["dst_ip_bytes"] > 0) | (row["dst_packets"] > 0) | (row["dst_payload"] > 0)

    def side(name: str, flags: Column) -> Sent:
        packets, size, stated = (row[f"{name}_{part}"] for part in ("packets", "ip_bytes", "payload"))
        ip_bytes = size - ETHERNET * np.fmax(packets, 0) * counts_frames
        estimate = payload_of(ip_bytes, packets, row["src_ip"], row["protocol"], flags)
        payload = np.select([has_payload, counts_payload], [stated, size], estimate)
        return netflow.scaled(Sent(packets, payload, np.where(has_reply, 0, flags)), row["sampling_rate"])

    sent = netflow.unless_denied(side("src", row["flags"]), row["event"])
    received = side("dst", np.zeros_like(row["flags"]))
    is_total = has_payload & (row["event"] == netflow.DELETED)  # it repeats what the updates counted
    observer = netflow.observer_of(
        row["exporter"], row["interface"], row["direction"], row["reporter"], is_total
    )
    row = {**row, **netflow.icmp_of(row), **netflow.receiver_of(row), **_times(row), "observer": observer}
    del row["duration"]
    return one_way_records("ecs", row, sent, received, has_reply | has_payload)


def _times(row: Row) -> Row:
    """Filebeat works out `event.start` from NetFlow's uptimes only, and stamps a record with its export."""
    first, last = (row[name] / 1000 for name in ("first_uptime", "last_uptime"))
    length = _first_known(row["duration"] / _A_SECOND, row["milliseconds"] / 1000, last - first)
    end = _first_known(row["end"], row["booted"] + last)
    exported = row["start"] - np.where(np.isnan(last) & np.isnan(row["milliseconds"]), 0, length)
    start = _first_known(
        *(
            np.where(each > 0, each, np.nan)
            for each in (row["began"], row["booted"] + first, end - length, end)
        ),
        np.where(exported > 0, exported, row["start"]),
    )
    return {"start": start, "end": _first_known(end, start + length)}


def _first_known(*columns: Column) -> Column:
    return np.select([~np.isnan(each) for each in columns], columns, np.nan)


def _payload(row: Row, side: str) -> Column:
    return payload_of(row[f"{side}_ip_bytes"], row[f"{side}_packets"], row["src_ip"], row["protocol"])


def _end(row: Row) -> Column:
    return np.where(np.isnan(row["end"]), row["start"] + row["duration"] / _A_SECOND, row["end"])


_ID = Field(ID, "zeek.session_id", "log.id.uid", "suricata.eve.flow_id", "event.id")
_CONNECTION = {
    "start": Field(TIME, "event.start", "@timestamp", required=True),
    "end": Field(TIME, "event.end"),
    "duration": Field(LENGTH, "event.duration"),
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
        "start": Field(TIME, "@timestamp", "event.start", required=True),
        "began": Field(TIME, *(f"netflow.flow_start_{unit}" for unit in _UNITS), "event.start"),
        "end": Field(
            TIME,
            *(f"netflow.flow_end_{unit}" for unit in _UNITS),
            "event.end",
            "netflow.observation_time_milliseconds",
        ),
        "booted": Field(TIME, "netflow.system_init_time_milliseconds"),
        "first_uptime": Field(AMOUNT, "netflow.flow_start_sys_up_time"),
        "last_uptime": Field(AMOUNT, "netflow.flow_end_sys_up_time"),
        "milliseconds": Field(AMOUNT, "netflow.flow_duration_milliseconds"),
        "nat_ip": Field(
            ADDRESS,
            *(f"netflow.post_nat_destination_ipv{version}_address" for version in (4, 6)),
            "destination.nat.ip",
        ),
        "nat_port": Field(PORT, "netflow.post_napt_destination_transport_port", "destination.nat.port"),
        "src_packets": Field(AMOUNT, *_CONNECTION["src_packets"].spellings, "netflow.initiator_packets"),
        "dst_packets": Field(AMOUNT, *_CONNECTION["dst_packets"].spellings, "netflow.responder_packets"),
        "src_payload": Field(AMOUNT, "netflow.initiator_octets"),
        "dst_payload": Field(AMOUNT, "netflow.responder_octets"),
        "sampling_rate": Field(AMOUNT, "netflow.sampling_interval", "netflow.sampler_random_interval"),
        "flags": Field(FLAGS, "netflow.tcp_control_bits", "aws.vpcflow.tcp_flags"),
        "icmp_type": Field(PORT, "netflow.icmp_type_ipv4", "netflow.icmp_type_ipv6"),
        "icmp_code": Field(PORT, "netflow.icmp_code_ipv4", "netflow.icmp_code_ipv6"),
        "icmp_both": Field(PORT, "netflow.icmp_type_code_ipv4", "netflow.icmp_type_code_ipv6"),
        "event": Field(netflow.EVENT, "netflow.firewall_event"),
        "is_gcp": Field(tested(_OF_GCP.__contains__), *_DATASET),
        "is_of_packets": Field(tested(_OF_PACKETBEAT.__contains__), *_DATASET),
        "is_packetbeat": Field(tested("packetbeat".__eq__), "agent.type"),
        "exporter": Field(CHECKSUM, "aws.vpcflow.interface_id", "observer.ip", "agent.id"),
        "interface": Field(CHECKSUM, "netflow.ingress_interface"),
        "direction": Field(CHECKSUM, "netflow.flow_direction"),
        "reporter": Field(CHECKSUM, *(f"{name}.reporter" for name in _OF_GCP)),
    },
    _records,
)
_ALERTS, *_PROTOCOLS = protocol_logs(
    "ecs",
    {name: _CONNECTION[name] for name in ("id", "src_ip", "src_port", "dst_ip", "dst_port")}
    | {"start": Field(TIME, "@timestamp", required=True)},
)


def _sort(rows: Rows) -> Iterator[tuple[RowSort | str, Mask | bool]]:
    eve_type = rows.read(Field(WORD, "suricata.eve.event_type"))[0]
    yield zeek.INTERIM_ROWS, rows.says(_DATASET, lambda name: name.endswith(zeek.INTERIM_LOGS))
    yield "interim reports of flows", rows.says(["flow.final"], "false".__eq__)
    is_alert = rows.says(["event.kind"], "alert".__eq__) | (eve_type == "alert")
    is_alert |= rows.says(_DATASET, lambda name: name.endswith(("suricata.alert", "zeek.notice")))
    yield _ALERTS.layout, is_alert & _ALERTS.holds(rows)  # a firewall's flows name a rule too
    yield OTHER_EVENTS, is_alert
    yield ZEEK, rows.has("zeek.connection.state", "connection.state")
    yield ZEEK, rows.says(_DATASET, ("zeek.connection", "zeek.conn", "conn").__contains__)
    yield SURICATA, eve_type == "flow"
    yield OTHER_EVENTS, (eve_type == "dns") & rows.says(["dns.type"], ("query", "request").__contains__)
    for each in _PROTOCOLS:
        yield each.layout, each.holds(rows)
    # These logs tell of what went on inside a connection, which has an event of its own.
    is_within = rows.says(_DATASET, lambda name: name.startswith(("zeek.", "suricata.")))
    yield OTHER_EVENTS, is_within | (eve_type != "")
    is_transaction = rows.says(["type"], lambda name: name not in ("", "flow"))
    yield OTHER_EVENTS, is_transaction & rows.says(["agent.type"], "packetbeat".__eq__)
    is_opening = rows.read(RECORDS.fields["event"])[0] == netflow.CREATED
    yield netflow.OPENINGS, is_opening & ~rows.has("source.bytes", "netflow.initiator_octets")
    yield RECORDS, rows.has("source.bytes", "source.packets", "network.transport")


SENSOR = Sensor(
    "ECS",
    lambda found: "source.ip" in found and "destination.ip" in found,
    ("source.ip",),
    (ZEEK, SURICATA, RECORDS, _ALERTS.layout, *(each.layout for each in _PROTOCOLS)),
    _sort,
    (
        *("suricata.eve.event_type", "event.dataset", "data_stream.dataset", "event.kind"),
        *("flow.final", "type"),
    ),
)
