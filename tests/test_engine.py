from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.data.kdd import NUMERIC_NAMES
from oddflow.engine import Engine, Policy
from oddflow.runtime.monitoring.drift import DriftWatch, signals
from tests.support.traffic import FLOOD, WEB, batch_of, fit, traffic, unlabelled

STREAM = batch_of(traffic(1500))


@pytest.fixture(scope="module")
def own_model():
    return fit(traffic(6000, label="normal"))


def alert_rate(engine, records):
    return np.mean([verdict.anomaly for verdict in engine.judge(batch_of(records))])


def grown(record, factor):
    return {**record, "src_bytes": record["src_bytes"] * factor}


@given(st.lists(st.integers(0, len(STREAM)), max_size=8))
def test_how_a_stream_is_cut_changes_nothing(shipped, cuts):
    engine, bounds = Engine(shipped, Policy()), pairwise([0, *sorted(cuts), len(STREAM)])
    in_pieces = [verdict for start, end in bounds for verdict in engine.judge(STREAM[start:end])]
    assert in_pieces == Engine(shipped, Policy()).judge(STREAM)


def test_a_label_on_a_record_never_changes_a_verdict(shipped):
    def outcomes(records):
        return [(each.anomaly, each.score) for each in Engine(shipped, Policy()).judge(batch_of(records))]

    assert outcomes({**record, "label": "normal"} for record in traffic(1500)) == outcomes(
        map(unlabelled, traffic(1500))
    )


def test_a_missing_value_is_imputed_and_named(shipped):
    [verdict] = Engine(shipped, Policy()).judge(batch_of([{**WEB, "src_bytes": None}]))
    assert (verdict.anomaly, verdict.missing) == (False, ["src_bytes"])


@pytest.mark.parametrize("field", ["protocol_type", "service", "flag"])
def test_an_unseen_category_counts_as_unusual(shipped, field):
    usual, odd = Engine(shipped, Policy()).judge(batch_of([WEB, {**WEB, field: "new"}]))
    assert odd.score > 2 * usual.score


def test_the_normaliser_follows_slow_benign_change(own_model):
    stream = traffic(40_000, seed=1, label="normal")
    drifting = [grown(record, 1 + at / len(stream)) for at, record in enumerate(stream)]
    rates = {}
    for frozen in (False, True):
        engine = Engine(own_model, Policy(frozen=frozen))
        engine.judge(batch_of(drifting[:-5000]))
        rates[frozen] = alert_rate(engine, drifting[-5000:])
    assert rates[False] < 0.04 < 0.08 < rates[True]


@pytest.mark.parametrize("record", [FLOOD, grown(WEB, 1.4)], ids=["attack", "normal-looking"])
def test_a_flood_cannot_poison_the_normaliser(own_model, record):
    engine, later = Engine(own_model, Policy()), traffic(3000, seed=2)
    flood = batch_of([record] * 1000)
    for _ in range(100):
        engine.judge(flood)
    assert np.abs(engine.scorers["default"].normaliser.shift).max() < 0.02
    assert alert_rate(engine, later) == pytest.approx(
        alert_rate(Engine(own_model, Policy()), later), abs=0.003
    )


def test_synthetic_traffic_teaches_nothing(shipped):
    engine = Engine(shipped, Policy())
    engine.judge(batch_of({**record, "synthetic": True} for record in traffic(3000)))
    assert [each.score for each in engine.judge(STREAM)] == [
        each.score for each in Engine(shipped, Policy()).judge(STREAM)
    ]


def test_drift_names_the_feature_that_moved_and_is_quiet_otherwise(own_model):
    engine, watch = Engine(own_model, Policy()), DriftWatch(own_model, "default")
    engine.observer = watch.observe

    def moved(records):
        engine.judge(batch_of(records))
        return {
            signal
            for signal, drifted in zip(
                signals(own_model.schema), watch.read(watch.take_blocks()), strict=True
            )
            if drifted
        }

    assert moved(traffic(10_000, seed=3, label="normal")) == set()
    after = moved(grown(record, 30) for record in traffic(10_000, seed=4, label="normal"))
    assert after & set(NUMERIC_NAMES) == {"src_bytes"} and "score" in after
