import csv
import io
import json

import msgspec

from oddflow.reports.export import as_csv, as_ecs
from tests.support.hunts import HOST, PEER, beacon, pipeline_after

INCIDENT = pipeline_after(beacon()).incidents()[0]


def test_no_cell_is_a_formula():
    hostile = msgspec.structs.replace(INCIDENT, summary=' =HYPERLINK("x");\n+1', record_ids=["@SUM(A1)", "b"])
    [row] = csv.DictReader(io.StringIO(as_csv([hostile]).decode(), newline=""))
    assert (row["summary"], row["record_ids"]) == ("'" + hostile.summary.replace("\n", "\\n"), "'@SUM(A1) b")
    assert (row["host"], float(row["severity"]), row["notify"]) == (HOST, INCIDENT.severity, "true")


def test_an_event_has_the_fields_of_ecs():
    event = json.loads(as_ecs([INCIDENT]))
    assert (event["source"]["ip"], event["destination"]) == ([HOST], {"ip": [PEER], "port": [443]})
    assert event["event"]["kind"] == "alert" and event["threat"]["technique"]["id"] == ["T1071"]
