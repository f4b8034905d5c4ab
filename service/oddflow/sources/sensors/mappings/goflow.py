"""NetFlow, IPFIX and sFlow as goflow2 prints them in JSON, in its versions 1 and 2."""

import numpy as np

from oddflow.events.one_way import SAMPLED, OneWayRecords, Sent, one_way_records
from oddflow.sources.sensors.mappings.nfdump import icmp_of
from oddflow.sources.sensors.packets import ETHERNET, FLAGS, payload_of
from oddflow.sources.sensors.rows import Field, Row, RowSort, Sensor
from oddflow.sources.sensors.values import ADDRESS, AMOUNT, CHECKSUM, PORT, PROTOCOL, TIME, WORD

_STARTS = ("time_flow_start_ns", "time_flow_start_ms", "time_flow_start")


def _records(row: Row) -> OneWayRecords:
    """Counts come as they were sampled, and sFlow's bytes are those of whole frames."""
    rate = np.fmax(row["sampling_rate"], 1)
    ip_bytes = row["bytes"] - ETHERNET * np.fmax(row["packets"], 0) * (row["type"] == "sflow_5")
    payload = payload_of(ip_bytes, row["packets"], row["src_ip"], row["protocol"], row["flags"])
    start = np.where(row["start"] > 0, row["start"], np.fmax(row["received"], 0))  # a template may lack times
    row = {**row, **icmp_of(row), "start": start, "observer": row["router"] ^ row["interface"]}
    flags = row["flags"] | np.uint16(SAMPLED) * (rate > 1)
    return one_way_records("netflow", row, Sent(row["packets"] * rate, payload * rate, flags))


_FIELDS = {
    "start": Field(TIME, *_STARTS, required=True),
    "end": Field(TIME, "time_flow_end_ns", "time_flow_end_ms", "time_flow_end"),
    "received": Field(TIME, "time_received_ns", "time_received"),
    "src_ip": Field(ADDRESS, "src_addr", required=True),
    "dst_ip": Field(ADDRESS, "dst_addr", required=True),
    "src_port": Field(PORT, "src_port"),
    "dst_port": Field(PORT, "dst_port"),
    "protocol": Field(PROTOCOL, "proto", required=True),
    "icmp_type": Field(PORT, "icmp_type"),
    "icmp_code": Field(PORT, "icmp_code"),
    "flags": Field(FLAGS, "tcp_flags"),
    "packets": Field(AMOUNT, "packets"),
    "bytes": Field(AMOUNT, "bytes"),
    "sampling_rate": Field(AMOUNT, "sampling_rate"),
    "type": Field(WORD, "type"),
    "router": Field(CHECKSUM, "sampler_address"),
    "interface": Field(CHECKSUM, "in_if"),
}
_FLOWS = RowSort("flows", _FIELDS, _records)
SENSOR = Sensor(
    "goflow2",
    lambda found: any(name in found for name in _FIELDS["start"].names),
    _STARTS,
    (_FLOWS,),
    lambda rows: [(_FLOWS, rows.says(["src_addr"], bool)), ("samples of frames that are not IP", True)],
)
