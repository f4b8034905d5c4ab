"""Flows as exporters would report them: one record for each direction and slice, in each format."""

import datetime
import json
import math
from typing import NamedTuple

import numpy as np

from oddflow.data import addresses
from oddflow.events.flows import ICMP, PROTOCOL_NAMES, STATES, TCP

FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
_OPEN = SYN | ACK
_FLAGS = {  # the client's and the server's
    "OTH": (ACK, ACK),
    "SF": (_OPEN | FIN, _OPEN | FIN),
    "S0": (SYN, 0),
    "REJ": (SYN, RST | ACK),
    "S1": (_OPEN, _OPEN),
    "S2": (_OPEN | FIN, _OPEN),
    "S3": (_OPEN, _OPEN | FIN),
    "RSTO": (_OPEN | RST, _OPEN),
    "RSTR": (_OPEN, _OPEN | RST),
    "RSTOS0": (SYN | RST, 0),
    "SH": (SYN | FIN, 0),
}


class Record(NamedTuple):
    start: float
    end: float
    src_ip: str
    src_port: int
    dst_ip: str
    dst_port: int
    protocol: int
    flags: int
    packets: int
    bytes: int
    is_client: bool


def one_way(flows, active_timeout=60):
    """In the order of export. A long flow's packets are spread evenly, so a quiet one has gaps."""
    sources, destinations = addresses.to_texts(flows.src_ip), addresses.to_texts(flows.dst_ip)
    names = "start duration src_port dst_port protocol state src_packets src_bytes dst_packets dst_bytes"
    columns = (np.nan_to_num(getattr(flows, name)).tolist() for name in names.split())
    records = []
    for a, b, start, duration, a_port, b_port, protocol, state, *sizes in zip(
        sources, destinations, *columns, strict=True
    ):
        client, server = _FLAGS[STATES[state]] if protocol == TCP else (0, 0)
        forth, back = (a, a_port, b, b_port), (b, b_port, a, a_port)
        if protocol == ICMP:
            forth, back = (a, 0, b, 256 * (a_port % 256)), (b, 0, a, 256 * (b_port % 256))
        for ends, flags, packets, payload in ((forth, client, *sizes[:2]), (back, server, *sizes[2:])):
            if packets:
                span = start, start + duration, active_timeout
                records += _slices(span, ends, protocol, flags, int(packets), payload, ends is forth)
    return sorted(records, key=lambda record: record.end)


def _slices(span, ends, protocol, flags, packets, payload, is_client):
    start, end, timeout = span
    count = min(math.ceil((end - start) / timeout) or 1, packets)
    headers = (40 if ":" in ends[0] else 20) + (8 if protocol != TCP else 32 if flags != RST | ACK else 20)
    step = (end - start) / max(packets - 1, 1)
    for at in range(count):
        first, after = packets * at // count, packets * (at + 1) // count
        own = flags & ~(SYN * (at > 0) | (FIN | RST) * (at < count - 1)) | PSH * (
            protocol == TCP and payload > 0
        )
        size = (after - first) * headers + int(payload * after // packets - payload * first // packets)
        times = round(start + first * step, 3), round(start + (after - 1) * step, 3)
        yield Record(*times, *ends, protocol, own, after - first, size, is_client)


def _iso(seconds, separator="T"):
    moment = datetime.datetime.fromtimestamp(seconds, datetime.UTC).replace(tzinfo=None)
    return moment.isoformat(separator, "milliseconds")


def _letters(flags):
    return "".join(letter if flags & 128 >> at else "." for at, letter in enumerate("CEUAPRSF"))


def _name(record):
    return PROTOCOL_NAMES.get(record.protocol, str(record.protocol)).upper()


def nfdump_csv(records):
    rows = (
        f"{_iso(r.start, ' ')},{_iso(r.end, ' ')},{r.end - r.start:.3f},{r.src_ip},{r.dst_ip},{r.src_port},"
        f"{r.dst_port},{_name(r)},{_letters(r.flags)},{r.packets},{r.bytes},0,0\n"
        for r in records
    )
    summary = "Summary\nflows,bytes,packets,avg_bps,avg_pps,avg_bpp\n2,100,2,0,0,0\n"
    return "ts,te,td,sa,da,sp,dp,pr,flg,ipkt,ibyt,opkt,obyt\n" + "".join(rows) + summary


def nfdump_new_csv(records):
    """Since version 1.7.5, without flags."""
    return "firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows\n" + "".join(
        f"{_iso(r.start, ' ')},{r.end - r.start:.3f},{r.protocol},{r.src_ip},{r.src_port},{r.dst_ip},"
        f"{r.dst_port},{r.packets},{r.bytes},1\n"
        for r in records
    )


def nfdump_json(records):
    def event(r):
        family = 6 if ":" in r.src_ip else 4
        ends = {f"src{family}_addr": r.src_ip, f"dst{family}_addr": r.dst_ip}
        ports = {"src_port": r.src_port, "dst_port": r.dst_port, "tcp_flags": _letters(r.flags)}
        sizes = {"in_packets": r.packets, "in_bytes": r.bytes, "proto": r.protocol, "label": "<none>"}
        return {"type": "FLOW", "first": _iso(r.start), "last": _iso(r.end), **sizes, **ports, **ends}

    return "[\n" + ",\n".join(json.dumps(event(r), indent="\t") for r in records) + "]\n"


def goflow2_json(records, sampling_rate=0):
    def event(r):
        times = {
            "time_flow_start_ns": round(r.start * 1000) * 10**6,
            "time_flow_end_ns": round(r.end * 1000) * 10**6,
        }
        ends = {"src_addr": r.src_ip, "dst_addr": r.dst_ip, "src_port": r.src_port, "dst_port": r.dst_port}
        sizes = {"bytes": r.bytes, "packets": r.packets, "sampling_rate": sampling_rate}
        return {"type": "IPFIX", **times, **sizes, **ends, "proto": _name(r), "tcp_flags": r.flags}

    return "".join(json.dumps(event(r)) + "\n" for r in records)


def aws_default(records, interface="eni-0a1b2c3d"):
    return "".join(
        f"2 123456789012 {interface} {r.src_ip} {r.dst_ip} {r.src_port} {r.dst_port * (r.protocol != ICMP)} "
        f"{r.protocol} {r.packets} {r.bytes} {int(r.start)} {int(r.end)} ACCEPT OK\n"
        for r in records
    )


def aws_custom(records):
    """AWS reports ACK only with the server's SYN, and never PSH."""
    header = "start end pkt-srcaddr srcaddr dstaddr srcport dstport protocol tcp-flags bytes packets\n"
    return header + "".join(
        f"{int(r.start)} {int(r.end)} - {r.src_ip} {r.dst_ip} {r.src_port} {r.dst_port} {r.protocol} "
        f"{r.flags & (FIN | SYN | RST) | ACK * (r.flags & SYN > 0 and not r.is_client)} "
        f"{r.bytes} {r.packets}\n"
        for r in records
    )


def filebeat_netflow(records):
    def event(r):
        return {
            "@timestamp": _iso(r.end + 15) + "Z",
            "event": {"dataset": "netflow.log", "start": _iso(r.start) + "Z", "end": _iso(r.end) + "Z"},
            "source": {"ip": r.src_ip, "port": r.src_port, "bytes": r.bytes, "packets": r.packets},
            "destination": {"ip": r.dst_ip, "port": r.dst_port},
            "network": {"transport": _name(r).lower()},
            "netflow": {"tcp_control_bits": r.flags},
        }

    return "".join(json.dumps(event(r)) + "\n" for r in records)
