"""Bundles and state that release 0.1.0 wrote; 0.1.0/write.py says how."""

import gzip
import json
from pathlib import Path

import msgspec
import pytest

from oddflow.engine import Engine, Policy
from oddflow.model.bundle import Bundle
from tests.released.opening import same_verdicts, state_from
from tests.support.traffic import batch_of

RELEASED = Path(__file__).parent / "0.1.0"


def released(name):
    content = gzip.decompress((RELEASED / f"{name}.gz").read_bytes())
    return json.loads(content) if name.endswith(".json") else content


@pytest.mark.parametrize("case", released("bundles.json"), ids=lambda case: case["bundle"])
def test_its_bundles_give_the_same_verdicts(case):
    engine = Engine(Bundle.load(RELEASED / case["bundle"]), Policy())
    for detector, verdicts in case["verdicts"].items():
        same_verdicts(msgspec.to_builtins(engine.judge(batch_of(case["records"]), detector)), verdicts)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_its_state_opens_whole(database, serve, stack, tmp_path):
    state = state_from(database, released, tmp_path, stack)
    theirs = released(f"{database}.json")
    server = serve("--model", RELEASED / "kdd.bundle", state=state)

    def kept(path, before, ignored=(), **query):
        ours = {each["id"]: each for each in server.get(path, limit=5000, **query)["items"]}
        assert ours.keys() == {each["id"] for each in before}
        for item in before:
            names = item.keys() - set(ignored)
            assert {name: ours[item["id"]][name] for name in names} == {name: item[name] for name in names}
        return ours

    kept("/v1/feedback", theirs["labels"], undone=True)
    incidents = kept("/v1/incidents", theirs["incidents"], ["addresses", "score"])
    for item in theirs["incidents"]:
        counts = ([each["records"] for each in one["addresses"]] for one in (item, incidents[item["id"]]))
        assert next(counts) == next(counts)
    kept("/v1/review", theirs["review"], ["addresses", "score"])
    assert server.get("/v1/model")["normalisation"]["learned_records"] == theirs["learned"] > 0
    verdicts = server.score_all(theirs["records"])
    same_verdicts(verdicts, theirs["verdicts"])
    assert verdicts[1]["incident"] == theirs["verdicts"][1]["incident"] is not None
