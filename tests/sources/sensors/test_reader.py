import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddflow.data.errors import OddflowError
from oddflow.events.events import Events
from oddflow.events.flows import Flows
from oddflow.events.protocols.dns import Dns
from oddflow.sources.sensors.reader import SensorReader
from tests.support import exporters
from tests.support.logs import flows_in, read_flows, rows, saved, zeek_event
from tests.support.traffic import zeek_log

EVENTS = [zeek_event(number) for number in range(12)]
FLOWS = SensorReader().read(zeek_log(range(12)).encode())[Flows]
FLOWS.src_packets[:] = FLOWS.dst_packets[:] = 3
LOGS = [
    zeek_log(range(6)) + zeek_log(range(6, 12)).replace("\t", "|"),
    "\n".join(map(json.dumps, EVENTS)),
    json.dumps(EVENTS, indent=1),
    *(
        write(exporters.one_way(FLOWS))
        for write in (exporters.nfdump_csv, exporters.nfdump_json, exporters.aws_default)
    ),
]


@settings(max_examples=40)
@given(st.sampled_from(LOGS), st.integers(20, 60), st.integers(1, 30))
def test_a_log_reads_alike_in_any_pieces_and_through_restarts(tmp_path_factory, log, first, size):
    lines, reader, parts = log.encode().splitlines(True), SensorReader(), []
    cuts = [0, *range(first if log.startswith("[") else 1, len(lines), size), None]
    for start, end in pairwise(cuts):
        parts.append(reader.read(b"".join(lines[start:end]), pytest.fail))
        state, reader = reader.to_bytes(), SensorReader()
        reader.restore(state)
    whole, _ = read_flows(saved(tmp_path_factory.mktemp("log") / "log", log))
    assert rows(flows_in(Events.joined(parts))) == rows(whole) and len(whole) == 12


def test_bad_rows_and_other_events_are_counted():
    reader, lines = SensorReader(protocols=False), []
    dns = {"ts": 1, "id.orig_h": "::1", "id.resp_h": "::2", "query": "a.example"}
    text = "\n".join([json.dumps(EVENTS[0]), "{", json.dumps(dns), '{"index": {}}']).encode()
    reading = reader.read(text, lambda line, _: lines.append(line), first_line=10)
    assert (
        len(reading[Flows]),
        reading[Dns].name.tolist(),
        lines,
        reader.bad_rows,
        reader.skipped.total(),
    ) == (
        1,
        [],
        [11],
        1,
        2,
    )
    assert SensorReader().read(text)[Dns].name.tolist() == ["a.example"]


def test_a_request_that_is_cut_off_says_so():
    (reader := SensorReader()).read_whole(json.dumps(EVENTS, indent=1).encode().rpartition(b"\n }")[0])
    assert reader.bad_rows == 1


@pytest.mark.parametrize("respelled", ["origBytes", "ORIG_BYTES"])
@pytest.mark.parametrize("wrap", [dict, lambda event: {"host": "a", "event": event}])
def test_a_key_that_is_respelled_in_mid_file_is_still_read(respelled, wrap):
    events = [{**zeek_event(number), "orig_bytes": 7, f"extra{number % 3}": 1} for number in range(100)]
    events[50][respelled] = events[50].pop("orig_bytes")
    flows = SensorReader().read("\n".join(json.dumps(wrap(each)) for each in events).encode())[Flows]
    assert flows.src_bytes.tolist() == [7] * 100


def test_a_file_may_begin_with_many_lines_of_other_logs(tmp_path):
    flows, [note] = read_flows(saved(tmp_path / "log", '{"ts": 1, "fingerprint": "00"}\n' * 1000 + LOGS[1]))
    assert len(flows) == 12 and "skipped 1,000" in note


def test_other_text_is_refused():
    with pytest.raises(OddflowError, match="not a log of Zeek"):
        SensorReader().read(b'{"protocol_type": "tcp"}\n')


@settings(max_examples=300)
@given(
    st.sampled_from(LOGS),
    st.integers(0, 1500),
    st.integers(0, 20),
    st.text('#{}[]",:\t\n\0\\-.e9é ', max_size=4),
)
def test_damage_never_raises_anything_but_a_clear_error(log, at, length, insert):
    reader = SensorReader()
    try:
        flows = flows_in(reader.read_whole((log[:at] + insert + log[at + length :]).encode()))
    except OddflowError:
        return
    assert (flows.duration >= 0).all()
