"""The audit: an unbiased rate with an honest interval, and a threshold that only normal draws can move."""

import msgspec
import numpy as np
import pytest
from scipy.stats import binomtest

from oddflow.engine import Engine, Policy
from oddflow.triage import audit
from oddflow.triage.grouping import JudgedRecords
from oddflow.triage.groups import Draw
from oddflow.triage.labels import training_examples
from oddflow.triage.rate import Rate
from tests.support.traffic import WEB, batch_of, fit, traffic, unlabelled


@pytest.fixture(scope="module")
def bundle():
    return fit(traffic(3000, label="normal"))


def real(count, label="normal", larger=1):
    return [
        {**unlabelled(each), "dst_bytes": each["dst_bytes"] * larger} for each in traffic(count, 1, label)
    ]


def waiting(engine):
    return [held for held in engine.triage.groups.all() if held.group.draw and not held.label]


def audit_everything(engine, records, ruling="normal"):
    for piece in batch_of(records).pieces(500):
        engine.judge(piece)
        engine.triage.apply([engine.triage.draft(held, ruling) for held in waiting(engine)])
    return engine.triage.effective_budget


def test_with_equal_weights_the_interval_is_clopper_and_pearsons():
    for hits, total in ((0, 30), (3, 100), (9, 9)):
        expected = pytest.approx(tuple(binomtest(hits, total).proportion_ci()))
        assert Rate(hits, total).interval() == expected
        assert Rate.of([7] * hits, [7] * (total - hits), (7, 7)).interval() == expected


@pytest.mark.parametrize(
    ("weak", "strong", "attacks"),
    [(0.015, 0.005, 0), (0.005, 0.035, 0), (0.015, 0.025, 0.3), (0.1, 0.1, 0.03)],
    ids=["calibrated", "new benign traffic", "amid attacks", "far over budget"],
)
def test_the_estimate_is_unbiased_and_its_interval_covers(bundle, weak, strong, attacks):
    """Each run labels 100 draws of a stream whose false-positive rate is known."""
    random, space, rows = np.random.default_rng(0), Engine(bundle, Policy()).triage.space, 12_000
    batch, rates = batch_of([WEB]).take(np.zeros(rows, int)), []
    for seed in range(150):
        is_attack = random.random(rows) < attacks
        p_values = random.choice([0.01, 0.001, 0.5], rows, p=[weak, strong, 1 - weak - strong])
        p_values[is_attack] = 0.001
        anomaly, sampler = p_values <= 0.02, audit.Audit(space, "default", 0.02, False, seed)
        sampler.room = 100
        decided = p_values, anomaly, anomaly, np.full(rows, -1), np.zeros(rows, bool)
        drawn = sampler.draw(JudgedRecords(batch, batch.numbers, 0, 0, *decided))
        normal = [draw for row, draw in drawn if not is_attack[row]]
        hits, misses = ([draw.weight for draw in normal if draw.anomaly == hit] for hit in (True, False))
        rates.append(Rate.of(hits, misses, (audit.STRONG_STEPS * 4, audit.PASSED_STEP)))
    truth, values = weak + strong, np.array([rate.value for rate in rates])
    assert values.mean() == pytest.approx(truth, rel=0.06)
    assert np.mean([low <= truth <= high for low, high in map(Rate.interval, rates)]) >= 0.95
    even_draw = np.sqrt(truth * (1 - truth) / (100 * (1 - attacks)))
    assert values.std() < (1 if attacks > 0.1 else 0.7 if truth > 0.1 else 0.6) * even_draw


def test_the_threshold_follows_down_and_up_again_and_a_flood_never_moves_it(bundle):
    engine = Engine(bundle, Policy(budget=0.05))
    tightened = audit_everything(engine, real(3000, larger=2))
    assert len(engine.triage.labels) < 60 and 0.05 * audit.LEAST_BUDGET_SHARE <= tightened < 0.04
    assert audit_everything(engine, real(500, "dos") * 4, "attack") == tightened
    assert tightened < audit_everything(engine, [WEB] * 30_000) <= 0.05

    undone = [msgspec.structs.replace(label, undone=1.0) for label in engine.triage.labels]
    engine.triage.apply(undone)
    assert engine.triage.effective_budget == 0.05


def test_alerts_that_a_lower_threshold_spares_are_drawn_as_often_and_known_attacks_seldom(bundle):
    space, rows = Engine(bundle, Policy()).triage.space, 8000
    batch, nothing = batch_of([WEB]).take(np.zeros(rows, int)), np.zeros(rows, bool)

    def weights(anomaly, label):
        decided = np.full(rows, 0.015), nothing, np.full(rows, anomaly), np.full(rows, label), nothing
        drawn = audit.Audit(space, "default", 0.02, False, 0).draw(
            JudgedRecords(batch, batch.numbers, 0, 0, *decided)
        )
        return {draw.weight for _, draw in drawn}

    assert weights(True, -1) == weights(False, -1) == {4} and weights(True, 0) == {audit.PASSED_STEP}


def test_a_kept_budget_is_left_nearly_alone_and_frozen_means_frozen(bundle):
    assert audit_everything(Engine(bundle, Policy()), real(8000)) > 0.015
    assert audit_everything(Engine(bundle, Policy(frozen=True)), real(2000, larger=4)) == 0.02


def test_a_reload_keeps_the_audit_and_goes_on_drawing(bundle):
    old, larger = Engine(bundle, Policy()), real(3000, larger=3)
    audit_everything(old, larger)
    old.judge(batch_of(larger))
    before = old.triage.audit.rate("normal")
    assert (
        len(waiting(old)) == audit.MOST_PENDING and before.value > 0.05 and old.triage.effective_budget < 0.01
    )

    new = Engine(fit(real(4000, larger=3)), Policy())
    new.triage.take_over(old.triage)
    after = new.triage.audit.rate("normal")
    assert after.total == before.total and after.value < before.value / 2
    new.judge(batch_of(larger[:1000]))
    assert len(waiting(new)) > audit.MOST_PENDING
    assert training_examples(new.triage.labels) == []


def test_a_draw_stored_without_a_weight_stands_for_a_hundred_records():
    stored = {"model": "m", "detector": "d", "anomaly": True, "p_value": 0.01, "overruled": False}
    assert msgspec.convert({**stored, "measured": False}, Draw).weight == 100


def test_an_attack_label_raises_only_its_nearer_look_alikes(bundle):
    engine = Engine(bundle, Policy(budget=0.001, frozen=True))
    label = engine.triage.draft(batch_of([WEB]).record(0), "attack")
    engine.triage.apply([label])

    def away(share):
        gap = (share * label.reach) ** 0.5 / label.scales["dst_bytes"]
        return {**WEB, "dst_bytes": float(np.expm1(np.log1p(WEB["dst_bytes"]) + gap))}

    assert [verdict.anomaly for verdict in engine.judge(batch_of([away(0.3), away(0.4)]))] == [True, False]
