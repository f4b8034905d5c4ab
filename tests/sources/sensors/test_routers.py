"""What routers and firewalls really export, sent to nfcapd on loopback or written as Filebeat does."""

import json
import socket
import struct
import subprocess

import pytest

from oddflow.data.errors import OddflowError
from oddflow.events.flows import ICMP, TCP, UDP
from tests.support.logs import read_flows, rows, saved
from tests.support.processes import program
from tests.support.systems import nfcapd

START = 1_700_000_000
HOST, PEER, ROUTER = "10.0.0.5", "192.0.2.9", "203.0.113.2"
FIELDS = "start duration src_ip src_port dst_ip dst_port src_bytes dst_bytes"
UPLOAD = (START, 20, HOST, 40000, PEER, 443, 90_000, 500)
ELEMENTS = {  # IPFIX's number for each, and its size
    "bytes": (1, 4),
    "packets": (2, 4),
    "protocol": (4, 1),
    "src_port": (7, 2),
    "src": (8, 4),
    "dst_port": (11, 2),
    "dst": (12, 4),
    "out_bytes": (23, 4),
    "out_packets": (24, 4),
    "direction": (61, 1),
    "start": (152, 8),
    "end": (153, 8),
    "event": (233, 1),
    "event_time": (323, 8),
    "nat_src": (225, 4),
    "nat_dst": (226, 4),
    "nat_src_port": (227, 2),
    "nat_dst_port": (228, 2),
    "initiator_bytes": (231, 4),
    "responder_bytes": (232, 4),
}
TIMES = {"start": START * 1000, "end": (START + 20) * 1000}
ENDS = {"protocol": UDP, "src": HOST, "src_port": 40000, "dst": PEER, "dst_port": 443}
FORTH = {**ENDS, **TIMES, "packets": 100, "bytes": 92_800}
BACK = {**FORTH, "src": PEER, "src_port": 443, "dst": HOST, "dst_port": 40000, "packets": 10, "bytes": 780}


def datagram(number, record):
    """NetFlow v9, with a template of its own."""
    template = b"".join(struct.pack("!HH", *ELEMENTS[name]) for name in record)
    values = b"".join(
        socket.inet_aton(value) if type(value) is str else value.to_bytes(ELEMENTS[name][1])
        for name, value in record.items()
    )
    sets = (0, struct.pack("!HH", 256 + number, len(record)) + template), (256 + number, values)
    header = struct.pack("!HHIIII", 9, 2, 0, START + 60, number, 0)
    return header + b"".join(struct.pack("!HH", name, 4 + len(body)) + body for name, body in sets)


@pytest.fixture
def collect(tmp_path):
    def collected(records, form="nfcapd", options=()):
        (folder := tmp_path / "nfcapd").mkdir()
        with nfcapd(folder, *options) as port, socket.socket(type=socket.SOCK_DGRAM) as sender:
            for number, record in enumerate(records):
                sender.sendto(datagram(number, record), ("127.0.0.1", port))
        if form == "nfcapd":
            return read_flows(*folder.iterdir())
        printing = [program("nfdump"), "-R", folder, "-o", form]
        printed = subprocess.run(printing, check=True, capture_output=True, env={"TZ": "UTC"})
        return read_flows(saved(tmp_path / "export", printed.stdout))

    return collected


def with_nat(record, source, destination):
    return record | dict(
        zip(("nat_src", "nat_src_port", "nat_dst", "nat_dst_port"), source + destination, strict=True)
    )


def repeated(record):
    return record | {"out_packets": record["packets"], "out_bytes": record["bytes"]}


def only_out(record):
    return repeated(record) | {"packets": 0, "bytes": 0}


def asa(event, seconds, *sizes):
    counts = dict(zip(("initiator_bytes", "responder_bytes"), sizes, strict=False))
    return {**ENDS, "start": START * 1000, "event": event, "event_time": (START + seconds) * 1000, **counts}


EXPORTS = {
    "NAT": [FORTH, BACK | {"dst": ROUTER, "dst_port": 1234}],
    "FortiGate": [repeated(FORTH), repeated(BACK)],
    "only OUT counts": [only_out(FORTH), only_out(BACK)],
    "both directions in one": [FORTH | {"out_packets": 10, "out_bytes": 780}],
    "ingress and egress": [
        FORTH | {"direction": 0},
        FORTH | {"direction": 1, "start": START * 1000 + 50, "packets": 99, "bytes": 91_872},
        BACK,
    ],
    "an end before the start": [FORTH, BACK | {"end": (START - 5) * 1000}],
}


@pytest.mark.parametrize("form", ["nfcapd", "json", "csv"])
@pytest.mark.parametrize("name", EXPORTS)
def test_each_way_of_exporting_gives_the_same_connection(collect, name, form):
    assert rows(collect(EXPORTS[name], form)[0], FIELDS) == [UPLOAD]


@pytest.mark.parametrize("form", ["nfcapd", "json"])
def test_the_post_nat_fields_name_the_host_where_the_time_would_not(collect, form):
    late = BACK | {"dst": ROUTER, "dst_port": 1234, "start": (START + 9) * 1000}
    records = with_nat(FORTH, (ROUTER, 1234), (PEER, 443)), with_nat(late, (PEER, 443), (HOST, 40000))
    assert rows(collect(records, form)[0], FIELDS) == [UPLOAD]


@pytest.mark.parametrize("form", ["nfcapd", "json"])
def test_an_asa_counts_payload_and_its_teardown_repeats_its_updates(collect, form):
    denied = asa(3, 0) | {"protocol": TCP, "dst_port": 23, "start": (START + 1) * 1000}
    records = asa(1, 0), asa(5, 10, 60_000, 200), asa(5, 20, 30_000, 300), asa(2, 20, 90_000, 500), denied
    flows, [note] = collect(records, form)
    assert rows(flows[:1], FIELDS) == [UPLOAD] and "1 firewall events" in note
    assert rows(flows[1:], "dst_port state") == [(23, "S0")]


def test_an_asa_is_recognised_in_a_csv_that_names_no_events(collect):
    flows, _ = collect([asa(1, 0), asa(2, 20, 90_000, 500)], "csv")
    assert rows(flows, "duration src_bytes dst_bytes") == [(0, 90_000, 500)]


@pytest.mark.parametrize(
    ("other", "answered"), [({"out_packets": 10, "out_bytes": 780}, 48), (repeated(FORTH), 0)]
)
def test_a_reply_as_large_as_its_request_is_one_only_if_the_exporter_counts_replies(collect, other, answered):
    ntp = repeated(FORTH | {"dst_port": 123, "packets": 1, "bytes": 76})
    assert (123, answered) in rows(collect([ntp, FORTH | other])[0], "dst_port dst_bytes")


@pytest.mark.parametrize("form", ["nfcapd", "json"])
def test_a_reply_that_a_sample_missed_is_unknown(collect, form):
    flows, _ = collect([FORTH], form, ["-s", "10"])
    assert rows(flows, "src_bytes dst_bytes") == [(900_000, None)]


@pytest.mark.parametrize("form", ["nfcapd", "json", "csv"])
def test_a_record_without_times_is_refused_and_one_with_only_an_end_starts_there(collect, form):
    flows, [note] = collect([{**ENDS, "packets": 1, "bytes": 40}, FORTH | {"start": 0}], form)
    assert "the time is 0" in note and rows(flows, "start duration") == [(START + 20, 0)]


def filebeat(record, netflow=(), **more):
    return {
        "@timestamp": "2023-11-14T22:13:40Z",
        "source": {
            "ip": record["src"],
            "port": record["src_port"],
            "bytes": record["bytes"],
            "packets": record["packets"],
        },
        "destination": {"ip": record["dst"], "port": record["dst_port"]},
        "network": {"transport": "udp"},
        "netflow": dict(netflow),
        **more,
    }


def read_json(tmp_path, documents):
    return read_flows(saved(tmp_path / "log", "\n".join(map(json.dumps, documents))))[0]


BEGAN, ENDED, LATER = "2023-11-14T22:13:20Z", "2023-11-14T22:13:40Z", {"@timestamp": "2023-11-14T22:15:00Z"}
EVENT = {"start": BEGAN, "end": ENDED}
UPTIMES = {"flow_start_sys_up_time": 20_000, "flow_end_sys_up_time": 40_000}
NAMED = {"post_nat_destination_ipv4_address": HOST, "post_napt_destination_transport_port": 40000}


def both(netflow=(), **more):
    return [filebeat(each, netflow, **more) for each in (FORTH, BACK)]


def firewall(event, **counts):
    times = {"flow_start_milliseconds": BEGAN, "observation_time_milliseconds": ENDED}
    document = filebeat(FORTH, {"firewall_event": event, **times, **counts})
    return document | {"source": {"ip": HOST, "port": 40000}}


DOCUMENTS = {
    "milliseconds": both({"flow_start_milliseconds": BEGAN, "flow_end_milliseconds": ENDED}, **LATER),
    "seconds": both({"flow_start_seconds": BEGAN, "flow_end_seconds": ENDED}, **LATER),
    "since booting": both({"system_init_time_milliseconds": "2023-11-14T22:13:00Z", **UPTIMES}, **LATER),
    "only uptimes": both(UPTIMES),
    "only an end": both({"flow_end_seconds": ENDED, "flow_duration_milliseconds": 20_000}, **LATER),
    "an end before the start": [
        filebeat(FORTH, event=EVENT),
        filebeat(BACK, event={"start": ENDED, "end": BEGAN, "duration": -20 * 10**9}),
    ],
    "NAT": [
        filebeat(FORTH, event=EVENT),
        filebeat(BACK | {"dst": ROUTER, "dst_port": 1234}, NAMED, event={"start": ENDED}),
    ],
    "two interfaces": [
        *both({"ingress_interface": 1}, event=EVENT),
        filebeat(FORTH | {"bytes": 92_000}, {"ingress_interface": 2}, event=EVENT),
    ],
    "ASA": [
        firewall(1),
        *(firewall(event, initiator_octets=90_000, responder_octets=500) for event in (5, 2)),
    ],
    "Packetbeat": [
        filebeat(FORTH | {"bytes": 94_200}, event=EVENT, agent={"type": "packetbeat"}, type=kind)
        | {"destination": {"ip": PEER, "port": 443, "packets": 10, "bytes": size}}
        for kind, size in (("flow", 920), ("sip", 300))
    ],
    "GCP": [
        filebeat(record | {"bytes": size}, event=EVENT, gcp={"vpcflow": {"reporter": reporter}})
        for record, size, reporter in ((FORTH, 90_000, "SRC"), (FORTH, 80_000, "DEST"), (BACK, 500, "DEST"))
    ],
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_each_kind_of_ecs_document_gives_the_same_connection(tmp_path, name):
    assert rows(read_json(tmp_path, DOCUMENTS[name]), FIELDS) == [UPLOAD]


def test_a_transport_that_filebeat_has_no_name_for_keeps_its_number(tmp_path):
    assert read_json(
        tmp_path, [filebeat(FORTH, network={"transport": "unknown (47)"})]
    ).protocol.tolist() == [47]


WRAP = 2**32 / 1000


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        (START, 0, (START, 0)),
        (0, START, (START, 0)),
        (START, 2**64 / 1e9, (START, 0)),
        (START + WRAP, START + 20, (START, 20)),
        (START, START + WRAP - 1, (START, 0)),
    ],
    ids=["no end", "no start", "far end", "uptime wrapped", "length wrapped"],
)
def test_no_flow_lasts_for_ages(tmp_path, start, end, expected):
    goflow = {"time_flow_start": start, "time_flow_end": end, "src_addr": HOST, "dst_addr": PEER, "proto": 17}
    eve = {
        "event_type": "flow",
        "src_ip": HOST,
        "dest_ip": PEER,
        "proto": "UDP",
        "flow": {"start": start, "end": end},
    }
    for event in goflow, eve:
        assert rows(read_json(tmp_path, [event]), "start duration") == [pytest.approx(expected, abs=0.001)]


@pytest.mark.parametrize(
    ("stated", "packets", "expected"),
    [(28e6, 5000, 28e6), (2e9, 5000, 400_000), (28e6, 5, 400_000), (28e6, 0, 28e6)],
)
def test_zeeks_size_stands_if_its_packets_can_hold_it(tmp_path, stated, packets, expected):
    ends = {"id.orig_h": HOST, "id.orig_p": 1, "id.resp_h": PEER, "id.resp_p": 2, "proto": "tcp"}
    sizes = {"orig_bytes": stated, "orig_ip_bytes": 400_000, "orig_pkts": packets, "resp_pkts": packets}
    flows = read_json(tmp_path, [{"ts": START, "conn_state": "SF", "duration": 1e13, **ends, **sizes}])
    assert rows(flows, "src_bytes duration") == [(expected, 0)]


def test_an_empty_port_is_a_bad_row_where_the_protocol_has_ports(tmp_path):
    lines = (f"{START},{protocol},{HOST},{PEER},0,\n" for protocol in (TCP, ICMP))
    flows, [note] = read_flows(saved(tmp_path / "log", "ts,pr,sa,da,sp,dp\n" + "".join(lines)))
    assert flows.protocol.tolist() == [ICMP] and "line 2: dp: is absent" in note


def test_an_icmp_reply_that_argus_turned_round_is_its_senders(tmp_path):
    header = "StartTime,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes\n"
    flows, _ = read_flows(
        saved(tmp_path / "log", f"{header}{START},icmp,{PEER},0x1200,<-,{HOST},0x1,ECR,2,2084,0")
    )
    assert rows(flows, "protocol src_ip src_packets src_bytes") == [(ICMP, HOST, 2, 2000)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"ts,pr,sa,da,sp\n{START},6,{HOST},{PEER},5", "lacks dst_port"),
        (f"StartTime,Proto,SrcAddr,DstAddr,Sport\n{START},tcp,{HOST},{PEER},5", "lacks Dport"),
        (f"ts,pr,sa,da,sp,dp\n45244.92593,6,{HOST},{PEER},5,6", "days since 1900"),
        (
            f"ts;uid;id.orig_h;id.orig_p;id.resp_h;id.resp_p;proto;conn_state\n45244,9;C;{HOST};5;{PEER};6;tcp;SF",
            "ts: 45244,9",
        ),
    ],
)
def test_a_table_that_would_be_misread_is_refused(tmp_path, text, cause):
    with pytest.raises(OddflowError, match=cause):
        read_flows(saved(tmp_path / "log", text))
