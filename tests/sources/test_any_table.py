import io
import json

import pandas as pd
import pytest

from oddflow import Model
from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError
from oddflow.model.detectors import DETECTORS
from oddflow.sources.inputs import Inputs
from oddflow.sources.tables import survey
from oddflow.sources.tables.inference import infer_schema
from tests.support.flow_meter import flow_table
from tests.support.processes import oddflow


def frame_of(text):
    return pd.read_csv(io.StringIO(text))


def inferred(frame, **options):
    lines = []
    schema = infer_schema(survey.survey(survey.pieces_of_frame(frame)), report=lines.append, **options)
    return schema, dict(line.split(": ") for line in lines)


@pytest.fixture(scope="module")
def labelled():
    return frame_of(flow_table(range(300), range(300, 340)))


def test_each_column_is_accounted_for(labelled):
    more = {"n": range(340), "when": [1.7e12 + at % 9 for at in range(340)], "peer": ["::1", "::2"] * 170}
    assert inferred(labelled.assign(**more), ignored=["down/up ratio"])[1] == {
        "numbers (9)": "Flow Duration, Total Fwd Packets, Total Length of Fwd Packets, Flow Bytes/s, "
        "Flow Packets/s, Flow IAT Min, Fwd Header Length, Init_Win_bytes_forward, Init_Win_bytes_backward",
        "categories (2)": "Destination Port, Protocol",
        "label": "Label",
        "left out, ignored": "Down/Up Ratio",
        "left out, an id": "Flow ID, n",
        "left out, an address": "Source IP, Destination IP, peer",
        "left out, a source port": "Source Port",
        "left out, a time": "Timestamp, when",
        "left out, constant": "Bwd PSH Flags",
        "left out, repeated": "Fwd Header Length.1",
    }


@pytest.mark.parametrize(
    ("name", "normal", "attacks"),
    [
        ("attack_cat", "Normal", ["DoS", "Worms"]),
        ("type", "ok", ["a", "b"]),
        ("y", 0, [1, 1]),
        ("attempted_category", -1, [-1, 1]),
    ],
)
def test_a_column_that_gives_the_label_away_is_refused(labelled, name, normal, attacks):
    leaking = labelled.assign(**{name: [normal] * 300 + attacks * 20})
    with pytest.raises(OddflowError, match=f"--ignore-column {name}"):
        inferred(leaking)
    assert inferred(leaking, ignored=[name])[0] == inferred(labelled)[0]


@pytest.mark.parametrize("option", [{"ignored": ["nope"]}, {"label_column": "nope"}])
def test_a_misspelt_column_is_refused(labelled, option):
    with pytest.raises(OddflowError, match="nope: no such column"):
        inferred(labelled, **option)


@pytest.mark.parametrize("form", ["{} min", "({})", "{}M"])
def test_amounts_with_units_do_not_pass_for_categories(labelled, form):
    with pytest.raises(OddflowError, match="wait holds amounts"):
        inferred(labelled.assign(wait=[form.format(at % 9) if at % 2 else str(at % 9) for at in range(340)]))


def test_one_differing_row_makes_a_column_vary():
    rare = [0] * 3 * survey.SAMPLE_ROWS
    frame = pd.DataFrame({f"c{at}": [*rare[:at], 1, *rare[at:]] for at in range(0, len(rare), 9000)})
    assert inferred(frame)[0].names == tuple(frame.columns)


FORMS = {
    "as it circulates": str,
    "title, semicolons, decimal commas": lambda text: (
        "Friday\n\n" + frame_of(text).to_csv(sep=";", decimal=",", index=False)
    ),
    "joined, quoted, with an index": lambda text: frame_of(text).to_csv(quoting=1),
    "empty rows and rules": lambda text: text + "," * 19 + "\n" + "-," * 19 + "-\n",
    "a typeset minus": lambda text: text.replace(",-", ",\N{MINUS SIGN}"),
    "JSON Lines": lambda text: "\n".join(map(json.dumps, frame_of(text).to_dict("records"))),
    "Parquet": lambda text: frame_of(text).to_parquet(),
    "JSON array": lambda text: frame_of(text).to_json(orient="records"),
}


@pytest.mark.parametrize("rows", [60, 400])  # few rows are read one by one, many by Arrow
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_one_schema_and_the_same_records(tmp_path, form, rows):
    def read(path, text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        schema = infer_schema(survey.survey(survey.pieces_of_files([path])))
        return schema, Batch.joined(Inputs([path], pytest.fail, schema)).records()

    text = flow_table(range(rows))
    schema, records = read(tmp_path / "other", FORMS[form](text))
    assert (schema, records) == read(tmp_path / "clean", text)
    assert len(records) == rows


@pytest.mark.parametrize("rows", [60, 400])
def test_a_row_of_totals_is_reported_and_is_no_record(tmp_path, rows):
    (clean := tmp_path / "clean").write_text(text := flow_table(range(rows)))
    (summed := tmp_path / "summed").write_text(text + "Total" + ",9" * 18 + ",\n")
    schema, same = (infer_schema(survey.survey(survey.pieces_of_files([path]))) for path in (summed, clean))
    notes = []
    assert schema == same and len(Batch.joined(Inputs([summed], notes.append, schema))) == rows
    assert len(notes) == 1 and f"line {rows + 2}" in notes[0] and "totals" in notes[0]


def test_every_detector_works_with_negative_values(tmp_path):
    training = frame_of(flow_table(range(600)))
    Model.train(training, table=True, detectors=list(DETECTORS)).save(tmp_path / "bundle")
    normal = frame_of(flow_table(range(600, 900)))
    odd = normal.assign(**{" Flow IAT Min": -1e9, " Flow Duration": -1e9})
    for detector in DETECTORS:
        model = Model.load(tmp_path / "bundle", detector=detector)
        usual, unusual = (model.judge_many(frame) for frame in (normal, odd))
        assert sum(each.anomaly for each in usual) < 20, detector
        assert sum(each.anomaly for each in unusual) > 270, detector
        assert usual[7].missing == ["Flow Bytes/s", "Flow Packets/s"]


def test_train_evaluate_serve_and_give_feedback(tmp_path, serve):
    bundle, test = tmp_path / "bundle", tmp_path / "test.csv"
    trained = oddflow("train", "-", "--table", "--out", bundle, stdin=flow_table(range(500)))
    assert "labels read as normal: BENIGN (500)" in trained.stderr
    test.write_text(flow_table(range(500, 700), range(700, 720)))
    figures = json.loads(oddflow("evaluate", test, "--model", bundle, "--json").stdout)
    assert (figures["records"], figures["detection_rate"]) == (220, 1)
    assert figures["false_positive_rate"] < 0.06

    server = serve("--model", bundle)
    paths = server.http.get("/openapi.json").json()["paths"]
    for path in ("/v1/score", "/v1/score/batch", "/v1/feedback"):
        for media_type, body in paths[path]["post"]["requestBody"]["content"].items():
            example = body.get("example") or body["schema"]["example"]
            content = example if isinstance(example, str) else json.dumps(example)
            answer = server.http.post(path, content=content, headers={"content-type": media_type})
            assert (answer.status_code, "error" in answer.text) == (200, False), answer.text
    assert "detection 100.00% of 20" in oddflow("replay", test, "--url", server.url).stderr
    attack = frame_of(flow_table([], [701])).to_dict("records")[0]
    assert server.http.post("/v1/score", json=attack).json()["anomaly"]
    assert server.http.post("/v1/feedback", json={"record": attack, "label": "normal"}).is_success
    assert not server.http.post("/v1/score", json=attack).json()["anomaly"]
    assert 'feature="Flow Bytes/s"' in server.http.get("/metrics").text
