"""NetFlow, IPFIX and sFlow as goflow2 prints them in JSON, in its versions 1 and 2."""

import numpy as np

from oddflow.events.one_way import OneWayRecords, Sent, one_way_records
from oddflow.sources.sensors import netflow
from oddflow.sources.sensors.packets import ETHERNET, FLAGS, payload_of
from oddflow.sources.sensors.rows import Field, Row, RowSort, Sensor
from oddflow.sources.sensors.values import ADDRESS, AMOUNT, CHECKSUM, PORT, PROTOCOL, TIME, WORD

_STARTS = ("time_flow_start_ns", "time_flow_start_ms", "time_flow_start")


def _records(row: Row) -> OneWayRecords:
    """Counts come as they were sampled, and sFlow's bytes are those of whole frames."""
    ip_bytes = row["bytes"] - ETHERNET * np.fmax(row["packets"], 0) * (row["type"] == "sflow_5")
    payload = payload_of(ip_bytes, row["packets"], row["src_ip"], row["protocol"], row["flags"])
    has_time = (row["start"] > 0) | (row["end"] > 0)  # a template may lack times
    start = np.where(has_time, row["start"], np.fmax(row["received"], 0))
    observer = netflow.observer_of(row["router"], row["interface"], row["direction"])
    row = {**row, **netflow.icmp_of(row), "start": start, "observer": observer}
    sent = netflow.scaled(Sent(row["packets"], payload, row["flags"]), row["sampling_rate"])
    return one_way_records("netflow", row, sent)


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
    "direction": Field(CHECKSUM, "flow_direction"),
}
_FLOWS = RowSort("flows", _FIELDS, _records, check=netflow.without_times)
SENSOR = Sensor(
    "goflow2",
    lambda found: any(name in found for name in _FIELDS["start"].names),
    _STARTS,
    (_FLOWS,),
    lambda rows: [(_FLOWS, rows.says(["src_addr"], bool)), ("samples of frames that are not IP", True)],
)
