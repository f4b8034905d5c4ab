import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.data.errors import OddflowError
from oddflow.engine import Engine, Policy
from oddflow.evaluation.papers.misuse import classify
from oddflow.model import bundle as bundles
from oddflow.model.bundle import Bundle
from oddflow.model.calibration import p_values, smallest_budget
from tests.support.traffic import FLOOD, WEB, batch_of, fit, traffic, unlabelled


@given(st.lists(st.integers(0, 9), min_size=1, max_size=40), st.lists(st.integers(-1, 10), max_size=5))
def test_p_values_follow_their_definition(calibration, scores):
    expected = [(1 + sum(each >= score for each in calibration)) / (len(calibration) + 1) for score in scores]
    assert p_values(np.sort(np.array(calibration, "f4")), np.array(scores, "f4")).tolist() == expected


def test_a_budget_that_could_never_alert_names_the_smallest_usable(shipped):
    smallest = smallest_budget(len(shipped.detectors["default"].calibration))
    with pytest.raises(OddflowError, match=f"smallest usable budget is {smallest}"):
        Engine(shipped, Policy(budget=1e-7))
    assert Engine(shipped, Policy(budget=smallest)).judge(batch_of([FLOOD]))[0].anomaly


@pytest.mark.parametrize(
    ("records", "regime", "family"),
    [
        (traffic(800), "labelled", "dos"),
        (traffic(300, label="normal"), "normal-only", None),
        ([unlabelled(record) for record in traffic(300, label="normal")], "unlabelled", None),
    ],
    ids=["labelled", "normal-only", "unlabelled"],
)
def test_the_regime_follows_from_the_labels(records, regime, family):
    bundle = fit(records)
    [verdict] = Engine(bundle, Policy()).judge(batch_of([FLOOD]))
    assert (bundle.provenance.regime, verdict.anomaly, verdict.family) == (regime, True, family)


@pytest.mark.parametrize(
    ("records", "plan", "message"),
    [
        (traffic(60), {}, "needs at least 100"),
        (traffic(300), {"budget": 0.001}, "needs at least 999"),
        (traffic(200, label="dos"), {}, "No row is labelled `normal`"),
        ([WEB] * 500, {}, "too few distinct rows"),
        (traffic(200, label="normal"), {"select": "lasso"}, "needs rows labelled as attacks"),
        (traffic(200), {"detectors": ["forest"]}, "available: default, fixed-width"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_training_says_what_it_lacks(records, plan, message):
    with pytest.raises(OddflowError, match=message):
        fit(records, **plan)


@pytest.mark.parametrize("method", ["relevance", "lasso"])
def test_selection_keeps_the_telling_feature_and_ignores_the_rest(method):
    attacks = [{**record, "hot": 9, "label": "attack"} for record in traffic(100, seed=1, label="normal")]
    bundle = fit(traffic(600, label="normal") + attacks, select=method, keep_features=12)
    assert "hot" in bundle.provenance.features and len(bundle.provenance.features) == 12
    left_out = next(
        name
        for name in ("num_shells", "num_root", "is_guest_login")
        if name not in bundle.provenance.features
    )
    plain, changed = Engine(bundle, Policy()).judge(batch_of([WEB, {**WEB, left_out: 1}]))
    assert plain.score == changed.score


def test_every_misuse_classifier_learns_a_simple_boundary():
    rows = np.random.default_rng(0).normal(size=(1500, 3)) * [3, 2, 1]
    for name, flagged in classify(rows[:1000], rows[:1000, 0] > 1, rows[1000:], 0).items():
        assert (flagged == (rows[1000:, 0] > 1)).mean() > 0.9, name


@given(st.data())
def test_any_damage_to_a_bundle_is_noticed(shipped, tmp_path, data):
    content, at = bytearray(shipped.content), data.draw(st.integers(0, len(shipped.content) - 1))
    content[at] ^= 1
    (tmp_path / "bundle").write_bytes(data.draw(st.sampled_from([content, content[:at]])))
    with pytest.raises(OddflowError, match="damaged"):
        Bundle.load(tmp_path / "bundle")


def test_a_newer_bundle_asks_for_an_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(bundles, "FORMAT", bundles.FORMAT + 1)
        fit(traffic(200)).save(tmp_path / "bundle")
    with pytest.raises(OddflowError, match="upgrade oddflow"):
        Bundle.load(tmp_path / "bundle")


def test_the_shipped_bundle_is_small_and_holds_no_rows(shipped):
    assert len(shipped.content) < 3_000_000
    assert shipped.id == hashlib.sha256(shipped.content[:-64]).hexdigest()[:8]
    assert len(shipped.detectors) == 7
    assert not any(fitted.detector.keeps_rows for fitted in shipped.detectors.values())
