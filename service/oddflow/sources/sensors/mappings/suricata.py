"""The flow and protocol events of Suricata's eve.json."""

from collections.abc import Iterator

import numpy as np

from oddflow.data.arrays import Column, Mask
from oddflow.data.schema import SENSORS
from oddflow.events.flows import ICMP, TCP, Flows, mended_times
from oddflow.events.tcp import OTH, PSH, SF, state_of
from oddflow.sources.sensors.packets import ETHERNET, HEX_FLAGS, header_bytes
from oddflow.sources.sensors.protocols import protocol_logs
from oddflow.sources.sensors.rows import LABEL, Field, Row, Rows, RowSort, Sensor
from oddflow.sources.sensors.values import ADDRESS, AMOUNT, ID, PORT, PROTOCOL, TIME, WORD


def flows(row: Row, sensor: str = "suricata") -> Flows:
    protocol, client, server = row["protocol"], row["src_flags"], row["dst_flags"]
    has_flags = (protocol == TCP) & (client | server > 0)
    overhead = ETHERNET + header_bytes(row["src_ip"], protocol)

    def payload(side: str) -> Column:
        """An estimate: Suricata counts whole frames."""
        size = np.fmax(row[f"{side}_bytes"] - np.fmax(row[f"{side}_packets"], 0) * overhead, 0)
        return np.where(has_flags & (row[f"{side}_flags"] & PSH == 0), 0.0, size)

    sent, received = payload("src"), payload("dst")
    # Without a handshake Suricata keeps no flags: as for a connection met midway, or an ACK or FIN probe.
    unfollowed = np.where((row["dst_packets"] > 0) & (sent + received > 0), SF, OTH)
    state = np.where(protocol == TCP, np.where(has_flags, state_of(client, server), unfollowed), SF)
    start, duration = mended_times(row["start"], row["end"] - row["start"])
    return Flows.filled(
        start=start,
        duration=duration,
        src_ip=row["src_ip"],
        src_port=np.where(protocol == ICMP, row["icmp_type"], row["src_port"]),
        dst_ip=row["dst_ip"],
        dst_port=np.where(protocol == ICMP, row["icmp_code"], row["dst_port"]),
        protocol=protocol,
        state=state.astype(np.uint8),
        src_bytes=sent,
        dst_bytes=received,
        src_packets=row["src_packets"],
        dst_packets=row["dst_packets"],
        id=row["id"],
        sensor=SENSORS.index(sensor),
        truth=row["truth"],
    )


_PORTS = {"src_port": Field(PORT, "src_port"), "dst_port": Field(PORT, "dest_port")}
FLOWS = RowSort(
    "flows",
    {
        "start": Field(TIME, "flow.start", required=True),  # `timestamp` is when the event was written
        "end": Field(TIME, "flow.end"),
        "id": Field(ID, "flow_id"),
        "src_ip": Field(ADDRESS, "src_ip", required=True),
        "dst_ip": Field(ADDRESS, "dest_ip", required=True),
        **_PORTS,
        "protocol": Field(PROTOCOL, "proto", required=True),
        "icmp_type": Field(PORT, "icmp_type"),
        "icmp_code": Field(PORT, "icmp_code"),
        "src_packets": Field(AMOUNT, "flow.pkts_toserver"),
        "dst_packets": Field(AMOUNT, "flow.pkts_toclient"),
        "src_bytes": Field(AMOUNT, "flow.bytes_toserver"),
        "dst_bytes": Field(AMOUNT, "flow.bytes_toclient"),
        "src_flags": Field(HEX_FLAGS, "tcp.tcp_flags_ts"),
        "dst_flags": Field(HEX_FLAGS, "tcp.tcp_flags_tc"),
        "truth": LABEL,
    },
    flows,
)
_PROTOCOLS = protocol_logs(
    "suricata",
    {name: FLOWS.fields[name] for name in ("id", "src_ip", "src_port", "dst_ip", "dst_port")}
    | {"start": Field(TIME, "timestamp", required=True)},
)


def _sort(rows: Rows) -> Iterator[tuple[RowSort | str, Mask | bool]]:
    event_type = rows.read(Field(WORD, "event_type"))[0]
    yield FLOWS, event_type == "flow"
    for each in _PROTOCOLS:
        yield each.layout, (event_type == each.log.name) & each.holds(rows)


SENSOR = Sensor(
    "Suricata",
    lambda found: "eventtype" in found and ("timestamp" in found or "srcip" in found or len(found) == 1),
    ("event_type",),
    (FLOWS, *(each.layout for each in _PROTOCOLS)),
    _sort,
    ("event_type",),
)
