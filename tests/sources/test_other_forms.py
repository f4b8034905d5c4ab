"""Files that shippers, spreadsheets and people make of a log or a table read as the clean one does."""

import gzip
import io
import json
import zipfile

import numpy as np
import pytest

from oddflow.data.errors import OddflowError
from oddflow.data.truth import ATTACK, NORMAL, UNLABELLED, truth_of
from oddflow.sources.inputs import Inputs
from oddflow.sources.tables.inference import infer_schema
from oddflow.sources.tables.survey import pieces_of_files, survey
from tests.support.logs import read_flows, rows, saved, zeek_event
from tests.support.traffic import zeek_log

EVENTS = [zeek_event(number) for number in range(6)]
TEXTS = list(map(json.dumps, EVENTS))
RECORDS = [{"body": {"stringValue": text}} for text in TEXTS]
WRAPPED = {
    "keyed by id": json.dumps({event["uid"]: event for event in EVENTS}),
    "two lists": json.dumps({"monday": EVENTS[:2], "tuesday": EVENTS[2:]}),
    "hit and its fields": "\n".join(json.dumps({"fields": {**e, "n": 1}, "_source": e}) for e in EVENTS),
    "text and object": "\n".join(json.dumps({"log": json.dumps(e), "parsed": e}) for e in EVENTS),
    "back to back": "".join(TEXTS),
    "fluent bit": "\n".join(f"[0] zeek: [1.5, {text}]" for text in TEXTS),
    "opentelemetry": json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": RECORDS}]}]}),
    "bytes": "\n".join(json.dumps({**e, "proto": repr(e["proto"].encode())}) for e in EVENTS),
}


@pytest.fixture
def clean(tmp_path_factory):
    return rows(read_flows(saved(tmp_path_factory.mktemp("clean") / "log", "\n".join(TEXTS)))[0])


@pytest.mark.parametrize("form", WRAPPED)
def test_every_wrapped_event_is_read_once(tmp_path, clean, form):
    flows, notes = read_flows(saved(tmp_path / "log", WRAPPED[form]))
    assert rows(flows) == clean and not notes


def test_a_folder_loses_no_namesake_and_repeats_no_export(tmp_path, clean):
    saved(tmp_path / "conn.log", zeek_log(range(3, 6)))
    saved(tmp_path / "conn.log.gz", gzip.compress(zeek_log(range(3)).encode()))
    saved(tmp_path / "export.json", json.dumps({**EVENTS[4], "uid": None}))
    for name in ("conn.log.pos", "conn.log:Zone.Identifier", "plot_conn.py"):
        saved(tmp_path / name, "something else\n")
    assert rows(read_flows(tmp_path)[0]) == clean


@pytest.mark.parametrize(("separator", "count"), [(",", '"5,000"'), (";", "5.000")])
def test_a_grouped_count_keeps_its_size(tmp_path, separator, count):
    header = "ts id.orig_h id.orig_p id.resp_h id.resp_p proto conn_state orig_bytes\n"
    text = header + "".join(f"1700000000 10.0.0.1 {port} 10.0.0.2 2 udp SF {count}\n" for port in range(200))
    assert (
        read_flows(saved(tmp_path / "log", text.replace(" ", separator)))[0].src_bytes.tolist()
        == [5000] * 200
    )


def test_a_workbook_and_lz4_are_refused_by_name(tmp_path):
    with zipfile.ZipFile(book := io.BytesIO(), "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
    for content, advice in ((book.getvalue(), "save the sheet as CSV"), (b"\x04\x22\x4d\x18#fields", "lz4")):
        with pytest.raises(OddflowError, match=advice):
            read_flows(saved(tmp_path / "file", content))


def test_labels_that_deny_or_say_nothing_name_no_attack():
    words = ["Not Malicious", "non-anomalous", "F", "T", "No Label", "NeedManualLabel"]
    assert list(map(truth_of, words)) == [NORMAL] * 3 + [ATTACK] + [UNLABELLED] * 2


NUMBERS = np.random.default_rng(0).integers(0, 50, (400, 3))
HEADER = "Flow Duration,Fwd Packets,Bwd Packets\n"


def lines(numbers):
    return "".join(",".join(map(str, row)) + "\n" for row in numbers)


@pytest.mark.parametrize(
    "text",
    [
        "2017\n" + HEADER + lines(NUMBERS),
        HEADER + "int,int,int\n" + lines(NUMBERS),
        HEADER
        + lines(NUMBERS[:50])
        + "bwd packets, fwd packets, flow duration\n"
        + lines(NUMBERS[50:, ::-1]),
    ],
    ids=["a number as title", "a row of types", "joined in another order"],
)
def test_a_tables_columns_keep_their_names(tmp_path, text):
    paths = [saved(tmp_path / "table.csv", text)]
    schema = infer_schema(survey(pieces_of_files(paths)))
    assert ",".join(schema.names) == HEADER.strip()
    assert np.array_equal(np.concatenate([batch.numbers for batch in Inputs(paths, print, schema)]), NUMBERS)


def test_times_that_a_spreadsheet_rounded_are_refused(tmp_path):
    text = "ts,id.orig_h,id.orig_p,id.resp_h,id.resp_p,proto,conn_state\n1.70001E+12,::1,1,::2,2,udp,SF\n"
    with pytest.raises(OddflowError, match="ts: a spreadsheet has rounded"):
        read_flows(saved(tmp_path / "conn.csv", text))
