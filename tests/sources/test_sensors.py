import datetime
import gzip
import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.data.batch import Batch
from oddflow.data.flows import Flow, Flows
from oddflow.features.windows import REJ_ERROR, SYN_ERROR, Window
from oddflow.sources.inputs import Inputs
from oddflow.sources.ordering import in_start_order
from tests.support.traffic import ZEEK_FIELDS, ZEEK_HEADER, zeek_log, zeek_row


def read(path, text=None):
    if text is not None:
        path.write_text(text)
    problems = []
    return Batch.joined(Inputs([path], problems.append)).records(), problems


def as_json(number, time):
    fields = dict(zip(ZEEK_FIELDS, zeek_row(number), strict=True))
    return json.dumps({**fields, "ts": time(fields["ts"])})


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 0.5, 1, 3]), st.integers(0, 3), st.integers(0, 3), st.integers(0, 2)),
        min_size=1,
        max_size=80,
    ),
    st.integers(1, 12),
    st.sampled_from([2.0, np.inf]),
    st.sampled_from([5, 16, 128]),
    st.integers(0, 80),
)
def test_windows_equal_brute_force(events, most, seconds, horizon, cut):
    gaps, keys, values, errors = (np.array(column) for column in zip(*events, strict=True))
    times, window = np.cumsum(gaps, dtype=float), Window(most, seconds, horizon)
    parts = [
        window.advance(times[part], keys[part], values[part], errors[part])
        for part in (slice(cut), slice(cut, None))
    ]
    for at, counts in enumerate(np.hstack(parts).T.tolist()):
        earlier = range(max(at + 1 - horizon, 0), at + 1)
        own = [each for each in earlier if keys[each] == keys[at] and times[at] - times[each] <= seconds][
            -most:
        ]
        same, distinct = (values[own] == values[at]).sum(), len(set(values[own]))
        assert counts == [
            len(own),
            same,
            distinct,
            (errors[own] == SYN_ERROR).sum(),
            (errors[own] == REJ_ERROR).sum(),
        ]


@given(st.lists(st.integers(0, 20), max_size=90), st.integers(1, 40), st.integers(1, 9))
def test_sorting_through_a_file_is_a_stable_sort(starts, run_rows, page_rows):
    rows = [Flow(start, 0, "::1", at, "::2", 2) for at, start in enumerate(starts)]
    parts = [Flows.of(rows[at : at + 3]) for at in range(0, len(rows), 3)]
    result = Flows.joined(list(in_start_order(parts, run_rows, page_rows)))
    assert result.src_port.tolist() == sorted(range(len(starts)), key=starts.__getitem__)


@pytest.mark.parametrize("cell", ["-", "", "-1", "nan", "1e+30", "70000", "1700000000000", "x" * 70, "TCP"])
def test_a_long_log_reads_as_its_rows_would_one_by_one(tmp_path, monkeypatch, cell):
    def stretch(column):
        rows = [list(map(str, zeek_row(200 * column + number))) for number in range(200)]
        rows[150][column] = cell
        return ZEEK_HEADER + "".join("\t".join(row) + "\n" for row in rows)

    text = "".join(map(stretch, range(len(ZEEK_FIELDS))))
    whole = read(tmp_path / "conn.log", text)
    monkeypatch.setattr("oddflow.sources.sensors.delimited.FEW_LINES", len(text))
    assert whole == read(tmp_path / "conn.log")
    assert len(whole[0]) + sum(": line " in note for note in whole[1]) == 200 * len(ZEEK_FIELDS)


def test_a_row_becomes_a_record_with_what_logs_cannot_show_missing(tmp_path):
    [first, second], _ = read(tmp_path / "conn.log", zeek_log([7, 8], scan=True))
    assert (first.id, first.label, first.source, first.flag) == ("C000000000007", "attack", "zeek", "REJ")
    assert first.context["dst_ip"] == "198.51.100.99" and first.context["time"] == 1_700_000_003.5
    assert (second.count, second.rerror_rate, second.same_srv_rate, second.diff_srv_rate) == (2, 1, 0.5, 1)
    assert first.hot is first.logged_in is None


@pytest.mark.parametrize(
    "text",
    [
        zeek_log(random.Random(0).sample(range(60), 60)),
        zeek_log(range(30)) + "#close\n" + zeek_log(range(30, 60)),
        zeek_log(range(60)).replace("\\x09", "|").replace("\t", "|").replace("id.", "id_"),
        zeek_log(range(60)).replace("\n", " \n"),
        "\n".join(as_json(number, float) for number in range(60)),
        "\n".join(as_json(number, lambda time: int(1000 * time)) for number in range(60)),
        "\n".join(
            as_json(n, lambda time: datetime.datetime.fromtimestamp(time, datetime.UTC).isoformat())
            for n in range(60)
        ),
    ],
    ids=[
        "out of order",
        "repeated header",
        "other separator",
        "trailing spaces",
        "JSON",
        "milliseconds",
        "ISO 8601",
    ],
)
def test_every_form_of_a_log_reads_alike(tmp_path, text):
    assert read(tmp_path / "other", text) == read(tmp_path / "conn.log", zeek_log(range(60)))


def test_a_sensors_folder_stands_for_its_connection_logs(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "conn.log").write_text(zeek_log(range(30, 60)))
    (folder / "conn.00:00:00-01:00:00.log.gz").write_bytes(gzip.compress(zeek_log(range(30)).encode()))
    (folder / "dns.log").write_text("#separator \\x09\n#fields\tts\tquery\n")
    assert read(folder)[0] == read(tmp_path / "conn.log", zeek_log(range(60)))[0]


def test_odd_rows_are_ordinary_and_bad_ones_are_reported(tmp_path):
    rows = [
        "1 C1 2001:db8::1 128 2001:db8::2 129 icmp - - - OTH Unknown",
        "2 C2 192.0.2.1 0 192.0.2.2 0 unknown_transport - - - - -",
        "3 C3 192.0.2.1 http 192.0.2.2 80 tcp - - - SF -",
    ]
    records, [problem] = read(tmp_path / "conn.log", ZEEK_HEADER + "\n".join(rows).replace(" ", "\t"))
    assert [(record.service, record.label) for record in records] == [("eco_i", None), ("other", None)]
    assert "line 6: id.orig_p" in problem


def test_suricata_flows_are_read_and_other_events_counted(tmp_path):
    flow = {
        "event_type": "flow",
        "flow_id": 42,
        "proto": "TCP",
        "tcp": {"tcp_flags_ts": "02", "tcp_flags_tc": "14"},
        "src_ip": "192.0.2.1",
        "src_port": 5000,
        "dest_ip": "192.0.2.2",
        "dest_port": 22,
        "flow": {"start": "2024-01-01T00:00:00.5+0100", "pkts_toserver": 1, "bytes_toserver": 74},
    }
    [record], [note] = read(tmp_path / "eve.json", f'{{"event_type": "dns"}}\n{json.dumps(flow)}\n')
    assert (record.id, record.service, record.flag, record.src_bytes) == ("42", "ssh", "REJ", 0)
    assert record.context["time"] == 1_704_063_600.5
    assert "skipped 1 events" in note
