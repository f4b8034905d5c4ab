import math
import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddflow.events.flows import ICMP, STATES, TCP, UDP, Flow, Flows
from oddflow.events.one_way import OneWayRecords
from oddflow.events.stitching import CUT_SHORT, REPEATS, Stitcher
from oddflow.sources.sensors.reader import SensorReader
from tests.support import exporters
from tests.support.exporters import ACK, FIN, PSH, RST, SYN, Record, goflow2_json, one_way
from tests.support.logs import read_flows, rows, saved

START = 1_700_000_000
ENDS = "src_ip src_port dst_ip dst_port protocol"


def flow(start, duration, src_port, dst_port, protocol=TCP, state="SF", sizes=(900, 4000, 8, 9), hosts=None):
    source, destination = hosts or ("10.0.0.5", "192.0.2.9")
    return Flow(
        START + start,
        duration,
        source,
        src_port,
        destination,
        dst_port,
        protocol,
        STATES.index(state),
        *sizes,
    )


TRAFFIC = Flows.of(
    [
        flow(0, 2, 40000, 443),
        flow(1, 7200, 40001, 8883, sizes=(60_000, 30_000, 600, 600)),  # sliced every minute
        flow(2, 0, 40002, 23, state="S0", sizes=(0, 0, 1, 0)),
        flow(3, 0, 40003, 445, state="REJ", sizes=(0, 0, 1, 1)),
        flow(4, 0, 40004, 53, UDP, sizes=(40, 120, 1, 1)),
        flow(5, 1, 50000, 22, hosts=("2001:db8::9", "2001:db8::1")),
        *(flow(10 + 64 * at, 0, 40005, 123, UDP, sizes=(48, 48, 1, 1)) for at in range(3)),
    ]
)
WITH_FLAGS = exporters.nfdump_csv, exporters.nfdump_json, goflow2_json, exporters.filebeat_netflow


@pytest.mark.parametrize(
    "write", [*WITH_FLAGS, exporters.nfdump_new_csv, exporters.aws_default, exporters.aws_custom]
)
@pytest.mark.parametrize("timeout", [60, 1800])
def test_every_format_gives_the_connections_back(tmp_path, write, timeout):
    records = one_way(TRAFFIC, timeout)
    random.Random(0).shuffle(records)
    halves = [saved(tmp_path / str(at), write(records[at::2])) for at in range(2)]
    flows, notes = read_flows(*halves)
    exact = f"start duration {ENDS} state src_packets dst_packets"
    assert rows(flows, exact) == rows(TRAFFIC, exact) and not notes
    assert flows.src_bytes == pytest.approx(TRAFFIC.src_bytes, rel=0 if write in WITH_FLAGS else 0.05)


def stitched(tmp_path, *records, names=f"{ENDS} state", **options):
    whole = [Record(START + start, START + start, *rest, None) for start, *rest in records]
    return rows(read_flows(saved(tmp_path / "flows.json", goflow2_json(whole, **options)))[0], names)


A, B = "10.0.0.5", "192.0.2.9"
TALK = SYN | ACK | PSH | FIN


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        (
            [(0, B, 20, A, 5000, TCP, TALK, 5, 900), (0.1, A, 5000, B, 20, TCP, TALK, 4, 208)],
            (B, 20, A, 5000, TCP, "SF"),
        ),
        (
            [(0, B, 53, A, 40000, TCP, SYN, 1, 44), (0, A, 40000, B, 53, TCP, RST, 1, 40)],
            (B, 53, A, 40000, TCP, "REJ"),
        ),
        (
            [(0, B, 8443, A, 40000, TCP, 0, 5, 900), (9, A, 40000, B, 8443, TCP, 0, 5, 900)],
            (A, 40000, B, 8443, TCP, "SF"),
        ),
        (
            [(0, A, 2000, B, 40000, UDP, 0, 1, 90), (0.1, B, 40000, A, 2000, UDP, 0, 1, 90)],
            (A, 2000, B, 40000, UDP, "SF"),
        ),
        ([(0, B, 80, A, 40000, TCP, SYN | ACK, 1, 44)], (B, 80, A, 40000, TCP, "OTH")),
        ([(0, B, 0, A, 0, ICMP, 0, 1, 84), (0, A, 0, B, 2048, ICMP, 0, 1, 84)], (A, 8, B, 0, ICMP, "SF")),
    ],
    ids=["active FTP", "scan from port 53", "met midway", "UDP", "backscatter", "ping"],
)
def test_the_client_is_told_from_the_server(tmp_path, records, expected):
    assert stitched(tmp_path, *records) == stitched(tmp_path, *records[::-1]) == [expected]


def test_a_new_handshake_on_the_same_ports_is_a_new_connection(tmp_path):
    calls = [
        (30 * at, *ends, TCP, TALK, 5, 900)
        for at in range(4)
        for ends in ((B, 443, A, 4000), (A, 4000, B, 443))
    ]
    assert stitched(tmp_path, *calls) == [(A, 4000, B, 443, TCP, "SF")] * 4


def test_a_side_that_was_not_exported_is_missing_and_not_zero(tmp_path):
    sizes = "dst_port src_bytes dst_bytes dst_packets"
    lone = [(0, A, 4000, B, 443, TCP, TALK, 5, 1260), (1, B, 80, A, 4001, TCP, TALK, 5, 1260)]
    assert stitched(tmp_path, *lone, names=sizes) == [(443, 1000, None, None), (80, None, 1000, 5)]
    sample = (0, A, 4000, B, 53, UDP, 0, 1, 78)
    assert stitched(tmp_path, sample, names=sizes) == [(53, 50, 0, 0)]
    assert stitched(tmp_path, sample, names=sizes, sampling_rate=100) == [(53, 5000, None, None)]


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.integers(0, 9000), st.sampled_from([0, 5, 400, 4000]), st.booleans()),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from([60, 1800]),
    st.integers(1, 40),
)
def test_live_records_give_the_same_connections_through_restarts(connections, timeout, size):
    traffic = Flows.of(
        [
            flow(start, duration, 40000 + at, 443, TCP if is_tcp else UDP, sizes=(9000, 9000, 200, 200))
            for at, (start, duration, is_tcp) in enumerate(connections)
        ]
    )
    records, state, parts = one_way(traffic, timeout), [], []
    for at in range(0, len(records), size):
        (stitcher := Stitcher(Counter())).restore(state)
        parts.append(arrive(stitcher, records[at : at + size]))
        state = stitcher.saved()
    kept = f"start duration {ENDS} state src_bytes dst_packets"
    assert sorted(rows(Flows.joined([*parts, rest_of(stitcher)]), kept)) == sorted(rows(traffic, kept))


def arrive(stitcher, records):
    return stitcher.add(SensorReader().read(goflow2_json(records).encode())[OneWayRecords].by_start(), 0)


def rest_of(stitcher):
    return stitcher.add(OneWayRecords.of([]), math.inf)


def test_connections_come_out_as_the_traffics_time_passes_and_not_as_a_wrong_one_does():
    stitcher, lateness = Stitcher(Counter()), []
    for minute in range(30):
        call, stray = (Flows.of([flow(60 * minute + ahead, 1, 40000 + minute, 443)]) for ahead in (0, 4e8))
        lateness += (START + 60 * minute - arrive(stitcher, one_way(call)).start).tolist()
        assert (arrive(stitcher, one_way(stray)).start > START + 4e8 - 1).all()
    assert len(lateness) >= 25 and max(lateness) <= 300 and len(stitcher) == 4 * (30 - len(lateness))


def test_the_records_that_wait_are_bounded_and_none_is_lost():
    scan = [flow(0, 0, 4000, port, state="S0", sizes=(0, 0, 1, 0)) for port in range(1, 300)]
    stitcher = Stitcher(skipped := Counter(), most_waiting=50)
    early = arrive(stitcher, one_way(Flows.of(scan)))
    assert len(stitcher) <= 50 and skipped[CUT_SHORT] and len(early) + len(rest_of(stitcher)) == len(scan)


def test_a_stitched_flow_has_the_same_id_however_it_is_read(tmp_path):
    records, stitcher = one_way(TRAFFIC), Stitcher(Counter())
    ids = read_flows(saved(tmp_path / "flows", goflow2_json(records)))[0].id.tolist()
    assert len(set(ids)) == len(TRAFFIC) and set(map(len, ids)) == {16}
    parts = [arrive(stitcher, [each]) for each in records]
    assert Flows.joined([*parts, rest_of(stitcher)]).by_start().id.tolist() == ids


ROUTER = "203.0.113.2"
OFFICE = Flows.joined(
    [
        TRAFFIC[:5][TRAFFIC.dst_packets[:5] > 0],
        Flows.of(
            [
                flow(0.5, 9, 40010, 443, sizes=(70, 90, 5, 5), hosts=("10.0.0.6", B)),
                flow(20, 9, 50000, 25, hosts=(B, "10.0.0.7")),  # a forwarded port
                flow(30, 0, 8, 0, ICMP, sizes=(56, 56, 1, 1)),
            ]
        ),
    ]
).by_start()
KEPT = f"start duration {ENDS} state src_bytes dst_bytes"


def translated(records, side, router=ROUTER, shift=0):
    """As a router sees them that meters each packet on its way in (`dst`), or on its way out (`src`)."""

    def seen(record):
        port = getattr(record, f"{side}_port") + shift * (record.protocol != ICMP)
        is_inside = getattr(record, f"{side}_ip").startswith("10.")
        return record._replace(**{f"{side}_ip": router, f"{side}_port": port}) if is_inside else record

    return list(map(seen, records))


@pytest.mark.parametrize(
    "nat", [("dst",), ("src",), ("dst", ROUTER, 7), ("src", ROUTER, 7), ("dst", "192.168.1.2")], ids=str
)
@pytest.mark.parametrize("size", [1, 10_000])
def test_replies_to_the_routers_address_find_their_host(nat, size):
    records, stitcher = translated(one_way(OFFICE, 600), *nat), Stitcher(Counter())
    parts = [arrive(stitcher, records[at : at + size]) for at in range(0, len(records), size)]
    assert rows(Flows.joined([*parts, rest_of(stitcher)]).by_start(), KEPT) == rows(OFFICE, KEPT)


def test_a_router_that_also_reports_its_public_side_gives_each_connection_once(tmp_path):
    inward = translated(one_way(OFFICE), "dst")
    outward = [each for each in translated(inward, "src") if each.src_ip == ROUTER]
    flows, _ = read_flows(saved(tmp_path / "flows", goflow2_json(inward + outward)))
    assert rows(flows, KEPT) == rows(OFFICE, KEPT)


@pytest.mark.parametrize(
    "other",
    [
        (5, B, 53, ROUTER, 4001),
        (0, B, 54, ROUTER, 4000),
        (0, B, 53, "10.0.0.6", 4001),
        (90, B, 53, ROUTER, 4000),
    ],
    ids=["later", "another far end", "another host", "much later"],
)
def test_what_is_no_reply_is_not_taken_for_one(tmp_path, other):
    records = (0, A, 4000, B, 53, UDP, 0, 1, 78), (*other, UDP, 0, 1, 78)
    assert stitched(tmp_path, *records, names="src_ip dst_bytes")[0] == (A, 0)


def test_a_record_that_is_exported_twice_counts_once_but_two_samples_count_twice(tmp_path):
    flows, [note] = read_flows(saved(tmp_path / "twice", exporters.nfdump_new_csv(one_way(TRAFFIC) * 2)))
    assert rows(flows, "src_packets") == rows(TRAFFIC, "src_packets") and REPEATS in note
    sample = (0, A, 4000, B, 53, UDP, 0, 1, 78)
    assert stitched(tmp_path, sample, sample, names="src_packets", sampling_rate=10) == [(20,)]


def test_zero_packets_means_that_nothing_was_counted(tmp_path):
    uncounted, sizes = (0, A, 4000, B, 443, TCP, 0, 0, 0), "state src_bytes src_packets dst_bytes"
    assert stitched(tmp_path, uncounted, names=sizes) == [("SF", None, None, None)]
    counted = (1, A, 4000, B, 443, TCP, TALK, 5, 1260)
    assert stitched(tmp_path, uncounted, counted, names=sizes) == [("SF", 1000, 5, None)]


def test_pings_without_a_type_are_paired_and_have_none(tmp_path):
    ping = (0, A, 0, B, 0, ICMP, 0, 1, 84), (0.1, B, 0, A, 0, ICMP, 0, 1, 84)
    assert stitched(tmp_path, *ping, names=f"{ENDS} dst_packets") == [(A, 255, B, 255, ICMP, 1)]
