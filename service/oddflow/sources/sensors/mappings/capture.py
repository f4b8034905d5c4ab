"""The flows of a packet capture and the names in them, as `sources.sensors.metering` prints them."""

from collections.abc import Iterator

from oddflow.data.arrays import Mask
from oddflow.events.one_way import OneWayRecords, Sent, one_way_records
from oddflow.events.protocols.dns import Dns
from oddflow.events.protocols.tls import Tls
from oddflow.sources.sensors.packets import FLAGS
from oddflow.sources.sensors.rows import Field, Row, Rows, RowSort, Sensor
from oddflow.sources.sensors.values import ADDRESS, AMOUNT, PORT, PROTOCOL, TIME, WORD

_MOMENT = 1e-6  # NFStream keeps milliseconds, within which the side that spoke first must stay first


def _records(row: Row) -> OneWayRecords:
    sent, received = (Sent(*(row[f"{way}_{part}"] for part in Sent._fields)) for way in ("sent", "received"))
    icmp = {"icmp_type": row["src_port"], "icmp_code": row["dst_port"]}
    return one_way_records("pcap", {**row, **icmp, "reply_start": row["start"] + _MOMENT}, sent, received)


_ENDS = {
    "start": Field(TIME, "captured_from", required=True),
    "src_ip": Field(ADDRESS, "src_addr", required=True),
    "src_port": Field(PORT, "src_port"),
    "dst_ip": Field(ADDRESS, "peer_addr", required=True),
    "dst_port": Field(PORT, "peer_port"),
}
_FIELDS = {
    **_ENDS,
    "end": Field(TIME, "captured_until"),
    "protocol": Field(PROTOCOL, "protocol"),
    **{
        f"{way}_{part}": Field(kind, f"{way}_{part}")
        for way in ("sent", "received")
        for part, kind in zip(Sent._fields, (AMOUNT, AMOUNT, FLAGS), strict=True)
    },
}
_FLOWS = RowSort("flows", _FIELDS, _records)
_QUERIES = RowSort("protocols", {**_ENDS, "name": Field(WORD, "queried")}, lambda row: Dns.filled(**row))
_SERVERS = RowSort("protocols", {**_ENDS, "name": Field(WORD, "server")}, lambda row: Tls.filled(**row))


def _sort(rows: Rows) -> Iterator[tuple[RowSort | str, Mask | bool]]:
    yield _QUERIES, rows.has("queried")
    yield _SERVERS, rows.has("server")
    yield _FLOWS, True


HEADER = ",".join([*(field.spellings[0] for field in _FIELDS.values()), "queried", "server"])
SENSOR = Sensor("capture", lambda found: "capturedfrom" in found, (), (_FLOWS, _QUERIES, _SERVERS), _sort)
