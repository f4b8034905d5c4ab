"""The flows of a packet capture, as `sources.sensors.metering` prints them."""

from oddflow.events.one_way import OneWayRecords, Sent, one_way_records
from oddflow.sources.sensors.packets import FLAGS
from oddflow.sources.sensors.rows import Field, Row, RowSort, Sensor
from oddflow.sources.sensors.values import ADDRESS, AMOUNT, PORT, PROTOCOL, TIME

_MOMENT = 1e-6  # NFStream keeps milliseconds, within which the side that spoke first must stay first


def _records(row: Row) -> OneWayRecords:
    sent, received = (Sent(*(row[f"{way}_{part}"] for part in Sent._fields)) for way in ("sent", "received"))
    return one_way_records("pcap", {**row, "reply_start": row["start"] + _MOMENT}, sent, received)


_FIELDS = {
    "start": Field(TIME, "captured_from", required=True),
    "end": Field(TIME, "captured_until"),
    "src_ip": Field(ADDRESS, "src_addr", required=True),
    "src_port": Field(PORT, "src_port"),
    "dst_ip": Field(ADDRESS, "peer_addr", required=True),
    "dst_port": Field(PORT, "peer_port"),
    "protocol": Field(PROTOCOL, "protocol"),
    **{
        f"{way}_{part}": Field(kind, f"{way}_{part}")
        for way in ("sent", "received")
        for part, kind in zip(Sent._fields, (AMOUNT, AMOUNT, FLAGS), strict=True)
    },
}
HEADER = ",".join(field.spellings[0] for field in _FIELDS.values())
SENSOR = Sensor("capture", lambda found: "capturedfrom" in found, (), (RowSort("flows", _FIELDS, _records),))
