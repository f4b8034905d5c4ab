import copy
import doctest
import pickle

import numpy as np
import pandas as pd
import pytest

from oddflow import Model, RecordError, api
from tests.support.traffic import FLOOD, WEB, traffic

RECORDS = [
    {name: value for name, value in each.items() if name not in ("context", "synthetic")}
    for each in traffic(900)
]


def test_the_docstring_is_true():
    assert doctest.testmod(api) == (0, 5)


def test_score_one_and_learn_one_give_the_scores_of_the_verdicts():
    model, scores = Model.load(), []
    for record in RECORDS:
        scores.append(model.score_one(record))
        model.learn_one(record)
    assert scores == pytest.approx([verdict.score for verdict in Model.load().judge_many(RECORDS)], abs=1e-4)
    assert scores != Model.load().score_many(RECORDS).tolist()


def test_one_by_one_or_many_at_once_gives_the_same_verdicts():
    records = [{**each, "synthetic": at % 7 == 0} for at, each in enumerate(traffic(1500))]
    records[5]["src_bytes"] = records[1200]["context"] = None
    model = Model.load()
    verdicts = [*map(model.judge_one, records[:300]), *model.judge_many(records[300:600])]
    verdicts += map(model.judge_one, records[600:])
    assert verdicts == Model.load().judge_many(records)


def test_learn_one_learns_the_record_that_it_is_given():
    told, plain = Model.load(), Model.load()
    for record in RECORDS:
        told.score_one(FLOOD)
        told.learn_one(record)
        plain.learn_one(record)
    assert told.score_one(WEB) == plain.score_one(WEB) != Model.load().score_one(WEB)


def test_a_frame_equals_its_rows():
    records = [*RECORDS, {**RECORDS[0], "src_bytes": None}]
    frame = pd.DataFrame(records).astype({"service": "category"})
    assert Model.load().judge_many(frame) == Model.load().judge_many(records)
    assert Model.load().score_one({**WEB, "count": np.int64(6)}) == Model.load().score_one(WEB)


@pytest.mark.parametrize("form", [list, pd.DataFrame])
def test_a_bad_record_is_named(form):
    with pytest.raises(RecordError, match="record 1: count"):
        Model.load().score_many(form([WEB, {**WEB, "count": -1}]))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_goes_on_as_its_original_would_and_apart_from_it(clone):
    model = Model.load(budget=0.05)
    model.judge_many(RECORDS)
    twin, before = clone(model), model.score_one(WEB)
    later = twin.judge_many(RECORDS)
    assert model.score_one(WEB) == before != twin.score_one(WEB)
    assert later == model.judge_many(RECORDS)


def test_train_save_load(tmp_path):
    model = Model.train(pd.DataFrame(RECORDS), detectors=["kmeans"])
    model.save(tmp_path / "bundle")
    assert Model.load(tmp_path / "bundle").judge_one(FLOOD) == model.judge_one(FLOOD)
