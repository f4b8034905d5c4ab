"""Suricata, ECS, Argus, AWS and nfdump: what is particular to each."""

import json

import pytest

from oddflow.data.errors import OddflowError
from oddflow.data.schema import SENSORS
from oddflow.data.truth import ATTACK
from oddflow.events.flows import HOME, ICMP, TCP, UDP, UNMARKED
from oddflow.events.protocols.dns import Dns
from oddflow.events.protocols.tls import Tls
from tests.support.logs import read_events, read_flows, rows, saved

ENDS = {"src_ip": "192.0.2.1", "src_port": 5000, "dest_ip": "192.0.2.2", "dest_port": 22}
ECS_ENDS = {"source": {"ip": "10.0.0.1", "port": 5000}, "destination": {"ip": "192.0.2.2", "port": 22}}
NOON = "2024-01-01T12:00:00Z"
NOON_SECONDS = 1_704_110_400


@pytest.fixture
def log(tmp_path):
    def save(*lines):
        return saved(
            tmp_path / "log", "\n".join(each if type(each) is str else json.dumps(each) for each in lines)
        )

    return save


def eve_flow(flags=("00", "00"), packets=(1, 1), sizes=(54, 60)):
    counts = dict(
        zip(
            ("pkts_toserver", "pkts_toclient", "bytes_toserver", "bytes_toclient"),
            packets + sizes,
            strict=True,
        )
    )
    tcp = {"tcp_flags_ts": flags[0], "tcp_flags_tc": flags[1]}
    flow = {"start": "2024-01-01T00:00:00.5+0100", **counts}
    return {
        "timestamp": NOON,
        "event_type": "flow",
        "flow_id": 42,
        "proto": "TCP",
        **ENDS,
        "tcp": tcp,
        "flow": flow,
    }


def test_suricata_flows_are_read_and_other_events_counted(log):
    flows, [note] = read_flows(
        log({"timestamp": NOON, "event_type": "stats"}, eve_flow(("02", "14"), sizes=(74, 60)))
    )
    assert rows(flows, "id start state src_bytes") == [(b"42", 1_704_063_600.5, "REJ", 0)]
    assert "skipped 1 events" in note


def test_suricatas_flows_without_flags_are_normal_only_with_payload(log):
    events = eve_flow(), eve_flow(sizes=(566, 66)), eve_flow(packets=(1, 0), sizes=(566, 0))
    flows, _ = read_flows(log(*(each | {"flow_id": at} for at, each in enumerate(events, 1))))
    assert rows(flows, "state src_bytes") == [("OTH", 0), ("SF", 500), ("OTH", 500)]


def test_suricatas_names_are_read_in_both_versions(log):
    asked = {"timestamp": NOON, "event_type": "dns", **ENDS, "dest_port": 53}
    answered = {**asked, "src_ip": "192.0.2.2", "src_port": 53, "dest_ip": "192.0.2.1", "dest_port": 5000}
    answers = [{"rrtype": "CNAME", "rdata": "b.example"}, {"rrtype": "A", "rdata": "198.51.100.7"}]
    events = [
        {**asked, "dns": {"type": "query", "rrname": "a.example"}},
        {**asked, "dns": {"type": "answer", "rrname": "a.example", "rcode": "NOERROR", "answers": answers}},
        {**asked, "dns": {"type": "answer", "rrname": "a.example", "grouped": {"A": ["198.51.100.7"]}}},
        {**asked, "dns": {"type": "request", "queries": [{"rrname": "a.example"}]}},
        {**answered, "dns": {"type": "response", "queries": [{"rrname": "A.example"}], "answers": answers}},
        {**answered, "dns": {"type": "response", "queries": [{"rrname": "c.example"}], "rcode": "NXDOMAIN"}},
        {**asked, "event_type": "tls", "tls": {"sni": "a.example"}},
    ]
    found, (read, notes) = (
        (NOON_SECONDS, "192.0.2.1", "192.0.2.2"),
        read_events(log(*[each | {"flow_id": at + 1} for at, each in enumerate(events)])),
    )
    assert rows(read[Dns], "start src_ip dst_ip name answers") == [
        *[(*found, "a.example", ("198.51.100.7",))] * 3,
        (*found, "c.example", ()),
    ]
    assert (read[Dns].rcode == "nxdomain").tolist() == [False, False, False, True]
    assert rows(read[Tls], "start src_ip dst_ip name") == [(*found, "a.example")] and "line" not in str(notes)


def dotted(event, prefix=""):
    for key, value in event.items():
        yield from dotted(value, f"{prefix}{key}.") if type(value) is dict else [(prefix + key, value)]


@pytest.mark.parametrize("spell", [dict, lambda event: dict(dotted(event)), lambda event: {"_source": event}])
def test_ecs_gives_each_connection_once_whichever_module_wrote_it(log, spell):
    common = {"@timestamp": NOON, "network": {"transport": "tcp"}, **ECS_ENDS}
    counted = {side: {**ECS_ENDS[side], "bytes": 1544, "packets": 10} for side in ECS_ENDS}
    events = [
        {
            **common,
            **counted,
            "event": {"dataset": "zeek.connection", "duration": 3_500_000_000},
            "zeek": {"session_id": "C1", "connection": {"state": "RSTO", "local_orig": True}},
        },
        {  # Security Onion
            **common,
            "event": {"dataset": "zeek.conn", "duration": 3.5},
            "client": {"bytes": 700, "ip_bytes": 1500, "packets": 10},
            "connection": {"state": "SF"},
            "log": {"id": {"uid": "C2"}},
        },
        {
            **common,
            **counted,
            "event": {"start": NOON, "end": "2024-01-01T12:00:02Z"},
            "suricata": {
                "eve": {
                    "event_type": "flow",
                    "flow_id": "3",
                    "tcp": {"tcp_flags_ts": "1b", "tcp_flags_tc": "1b"},
                }
            },
        },
        {**common, **counted, "event": {"kind": "alert"}, "suricata": {"eve": {"event_type": "alert"}}},
        {**common, "event": {"dataset": "zeek.http"}},
        {
            **common,
            "event": {"dataset": "zeek.dns"},
            "dns": {"question": {"name": "a.example"}, "resolved_ip": ["::7"]},
        },
    ]
    flows, [note] = read_flows(path := log(*map(spell, events)))
    assert rows(flows, "id duration state src_bytes src_packets src_mark") == [
        (b"C1", 3.5, "RSTO", 1000, 10, HOME),
        (b"C2", 3.5, "SF", 700, 10, UNMARKED),
        (b"3", 2, "SF", 884, 10, UNMARKED),
    ]
    assert "skipped 2 events" in note and set(flows.sensor) == {SENSORS.index("ecs")}
    assert rows(read_events(path)[0][Dns], "start src_ip dst_ip name answers") == [
        (NOON_SECONDS, "10.0.0.1", "192.0.2.2", "a.example", ("::7",))
    ]


def test_ecs_without_counts_leaves_sizes_missing(log):
    flows, _ = read_flows(log({"@timestamp": NOON, "network": {"transport": "udp"}, **ECS_ENDS}))
    assert rows(flows, "src_bytes src_packets dst_bytes dst_packets") == [(None,) * 4]


def test_the_sensors_own_line_is_preferred_to_its_rewriting(log):
    flows, _ = read_flows(
        log({"@timestamp": NOON, **ECS_ENDS, "message": json.dumps(eve_flow(("02", "00")))})
    )
    assert rows(flows, "id state") == [(b"42", "S0")]


def test_argus_slices_are_joined_and_its_states_read(log):
    flows, [note] = read_flows(
        log(
            "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes,SrcPkts,Label",
            "2024/01/01 12:00:00.0,60,tcp,10.0.0.1,80,->,192.0.2.2,5000,SPA_SPA,20,1620,760,10,Botnet",
            "2024/01/01 12:01:01.0,9,tcp,10.0.0.1,80,   ->,192.0.2.2,5000,FPA_FA,2,232,166,1,",
            "2024/01/01 12:00:01.0,0,tcp,10.0.0.1,5001,   ->,192.0.2.2,23,REQ,1,74,74,1,",
            "2024/01/01 12:00:02.0,0,icmp,10.0.0.1,0x0008,  <->,192.0.2.2,0x7208,ECO,2,196,98,1,",
            "2024/01/01 12:00:03.0,0,arp,10.0.0.1,,  who,10.0.0.2,,CON,2,120,60,1,",
            "2024/01/01 12:00:04.0,0,udp,192.0.2.2,53,  <?>,10.0.0.1,5002,CON,2,200,142,1,",
        )
    )
    assert rows(flows, "protocol src_port dst_port state duration src_bytes dst_bytes") == [
        (TCP, 80, 5000, "SF", 70, 200, 200),
        (TCP, 5001, 23, "S0", 0, 0, 0),
        (ICMP, 8, 0, "SF", 0, 56, 56),
        (UDP, 5002, 53, "SF", 0, 16, 100),
    ]
    assert flows.truth[0] == ATTACK and flows.start[0] == NOON_SECONDS and "1 records that are not IP" in note


AWS_ROWS = [
    "2 123456789012 eni-0a - - - - - - - 100 160 - NODATA",
    "2 123456789012 eni-0a 10.0.0.2 10.0.0.1 5432 40000 6 10 2544 100 160 ACCEPT OK",
    "2 123456789012 eni-0a 10.0.0.1 10.0.0.2 40000 5432 6 10 1544 100 160 ACCEPT OK",
    "2 123456789012 eni-0b 10.0.0.1 10.0.0.2 40000 5432 6 10 1544 120 170 ACCEPT OK",
    "2 123456789012 eni-0a 203.0.113.9 10.0.0.1 40000 3389 6 20 4249 200 260 REJECT OK",
    "2 123456789012 eni-0a - - - - - - - 300 360 - SKIPDATA",
]
AWS_HEADER = "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes "
AWS_HEADER += "start end action log-status"


@pytest.mark.parametrize(
    "lines",
    [
        AWS_ROWS,
        [AWS_HEADER, *AWS_ROWS],
        [line.replace(" ", ",") for line in (AWS_HEADER.replace("-", "_"), *AWS_ROWS)],
        [f"2024-01-01T00:00:00.000Z {row}" for row in AWS_ROWS],
        [{"events": [{"timestamp": 1, "message": row} for row in AWS_ROWS]}],
    ],
    ids=["bare", "S3", "Athena", "CloudWatch's export", "CloudWatch's API"],
)
def test_aws_counts_traffic_once_though_both_ends_log_it(log, lines):
    flows, notes = read_flows(log(*lines))
    assert rows(flows, "src_ip dst_port state src_bytes dst_bytes") == [
        ("10.0.0.1", 5432, "SF", 1000, 2000),
        ("203.0.113.9", 3389, "S0", 0, 0),
    ]
    assert "1 SKIPDATA" in "".join(notes) and "1 NODATA" in "".join(notes)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["vpc-1 eni-0a 10.0.0.1 10.0.0.2 1 2 6 100"], "custom format"),
        (["srcaddr dstaddr bytes protocol", "10.0.0.1 10.0.0.2 5 6"], "lacks start, srcport, dstport"),
        (["  StartTime  Flgs Proto  SrcAddr Sport Dir DstAddr Dport", "12:00:00 e tcp 10.0.0.1.80"], "ra -n"),
    ],
)
def test_a_log_that_cannot_be_read_says_how_to_write_it(log, lines, cause):
    with pytest.raises(OddflowError, match=cause):
        read_flows(log(*lines))


def test_nfdumps_dotted_port_is_a_type_and_code_only_for_icmp(log):
    ends = "10.0.0.1,10.0.0.2"
    lines = (
        f"{at},{protocol},{ends},5000,{port}"
        for at, (protocol, port) in enumerate([(6.0, 23.0), (1, 3.1), (1, 8.0)], 1)
    )
    flows, _ = read_flows(log("ts,pr,sa,da,sp,dp", *lines))
    assert {*rows(flows, "protocol src_port dst_port")} == {(TCP, 5000, 23), (ICMP, 3, 1), (ICMP, 8, 0)}


def test_arguss_default_columns_give_states_but_no_sizes(log):
    lines = (
        f"{at}, e ,tcp,10.0.0.1,500{at},   ->,192.0.2.2,22,{packets},900,{state}"
        for at, (packets, state) in enumerate([(9, "CON"), (1, "REQ"), (2, "RST")])
    )
    flows, _ = read_flows(
        log("StartTime,Flgs,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,TotPkts,TotBytes,State", *lines)
    )
    assert rows(flows, "state src_bytes") == [("SF", None), ("S0", None), ("REJ", None)]
