import hashlib
import io
import json
import zipfile

import msgspec
import numpy as np
import pytest

from oddflow.data.errors import OddflowError, RecordError
from oddflow.data.kdd import KDD, LOGS
from oddflow.data.records import convert_record, to_json
from oddflow.data.schema import Feature, Schema
from oddflow.engine import Engine, Policy
from oddflow.model.bundle import Bundle
from oddflow.model.training.fitting import Plan
from oddflow.model.training.sample import Sample
from oddflow.model.training.trainer import train
from oddflow.sources.tables.frames import batch_of_mappings
from oddflow.triage.labels import Label
from tests.support.traffic import FLOOD, WEB, batch_of, fit, traffic

TINY = Schema("table", (Feature("Flow Bytes/s", "number"), Feature("skew", "number")))
ODD = {"Flow Bytes/s": 100.0, "skew": -9000.0}


@pytest.fixture(scope="module")
def tiny():
    rows = np.random.default_rng(0).normal([100, -5], [10, 1], (300, 2)).tolist()
    batch = batch_of_mappings([dict(zip(TINY.names, row, strict=True)) for row in rows], TINY)
    return train(Sample([batch], 0), Plan())


def rewritten(bundle, path, change):
    """Load a copy of the bundle whose manifest was changed, with a checksum that holds."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(bundle.content)) as old, zipfile.ZipFile(buffer, "w") as new:
        manifest = json.loads(old.read("manifest.json"))
        change(manifest)
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name == "manifest.json" else old.read(name))
        new.comment = bytes(64)
    body = buffer.getvalue()[:-64]
    path.write_bytes(body + hashlib.sha256(body).hexdigest().encode())
    return Bundle.load(path)


def test_a_bundle_reads_the_records_of_its_own_schema(tiny, tmp_path):
    tiny.save(tmp_path / "tiny")
    engine = Engine(Bundle.load(tmp_path / "tiny"), Policy())
    assert engine.bundle.schema == TINY
    [verdict] = engine.judge(batch_of_mappings([ODD], TINY))
    assert verdict.anomaly
    assert (verdict.reasons[0].feature, verdict.reasons[0].value) == ("skew", -9000)
    assert -9 < verdict.reasons[0].expected < -2
    with pytest.raises(RecordError, match="features"):
        engine.judge(batch_of([{**WEB, "source": "table"}]))


@pytest.mark.parametrize(("source", "schema"), [("kdd", KDD), ("zeek", LOGS)])
def test_format_1_implies_its_schema(source, schema, tmp_path):
    bundle = fit([{**record, "source": source} for record in traffic(200, label="normal")])
    old = rewritten(bundle, tmp_path / "old", lambda fields: (fields.pop("schema"), fields.update(format=1)))
    assert old.schema == bundle.schema == schema


@pytest.mark.parametrize("kind", ["number", "category"])
def test_a_schema_that_does_not_fit_the_arrays_is_refused(tiny, kind, tmp_path):
    with pytest.raises(OddflowError, match="schema does not fit"):
        rewritten(
            tiny,
            tmp_path / "bad",
            lambda fields: fields["schema"]["features"].append({"name": "new", "kind": kind}),
        )


def test_a_label_of_another_schema_stays_readable_and_does_not_apply(tiny, shipped):
    engines = Engine(tiny, Policy()), Engine(shipped, Policy())
    records = convert_record(ODD, TINY), convert_record(FLOOD)
    stored = [
        to_json(engine.triage.draft(each, "normal")) for engine, each in zip(engines, records, strict=True)
    ]
    labels = [msgspec.json.decode(text, type=Label) for text in stored]
    assert [json.loads(to_json(label))["example"]["skew"] for label in labels[:1]] == [-9000]
    for engine, label, fields in zip(engines, labels, (ODD, FLOOD), strict=True):
        engine.triage.apply(labels)
        assert engine.triage.coverage.labels == [label]
        assert not engine.judge(batch_of_mappings([fields], engine.bundle.schema))[0].anomaly


def test_the_first_detector_decides_except_in_format_1(tmp_path):
    bundle = fit(traffic(300), ("kmeans", "default"))
    assert rewritten(bundle, tmp_path / "new", lambda _: None).first_detector == "kmeans"
    old = rewritten(bundle, tmp_path / "old", lambda manifest: manifest.update(format=1))
    assert old.first_detector == "default"
