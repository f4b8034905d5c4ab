"""Unlabelled training: the suspicious groups, and what rulings, labels and bursts leave out."""

import msgspec
import numpy as np
import pytest

from oddflow.data.batch import Batch
from oddflow.data.truth import ATTACK
from oddflow.engine import Engine, Policy
from oddflow.model.training.fitting import Plan
from oddflow.model.training.sample import Sample
from oddflow.model.training.trainer import screened, train
from tests.support.traffic import FLOOD, WEB, batch_of, traffic, unlabelled

NORMAL, FLOODS = traffic(1900, label="normal"), traffic(100, label="dos")


def sample_of(records, seed=0):
    return Sample([batch_of(list(map(unlabelled, records)))], seed)


def record_of(fields, label):
    return batch_of([{**fields, "label": label}]).record(0)


def alert_rate(bundle, records):
    return np.mean([verdict.anomaly for verdict in Engine(bundle, Policy()).judge(batch_of(records))])


def logged(records, source=None, start=0, seconds=86400):
    """Spread evenly over the time, from one host or from ten in turn."""
    return [
        {
            **record,
            "context": {
                "time": 1_700_000_000.0 + start + seconds * at / len(records),
                "src_ip": source or f"10.0.0.{at % 10}",
                "dst_ip": "192.0.2.1",
            },
        }
        for at, record in enumerate(records)
    ]


def true_rulings(screening):
    return [
        msgspec.structs.replace(
            screening.batch.record(row), label="attack" if row >= len(NORMAL) else "normal"
        )
        for row in (group.example for group in screening.groups)
    ]


def test_rulings_bring_back_an_attack_that_training_would_have_learnt():
    sample, later = sample_of(NORMAL + FLOODS), traffic(200, seed=1, label="dos")
    screening = screened(sample, Plan())
    assert screening.groups[0].example >= len(NORMAL) and "S0" in screening.groups[0].summary
    ruled = train(sample, Plan(rulings=true_rulings(screening)))
    assert alert_rate(train(sample, Plan()), later) < 0.6 and alert_rate(ruled, later) == 1
    assert alert_rate(ruled, traffic(3000, seed=1, label="normal")) < 0.035
    assert (ruled.provenance.rows["ruled attack"], ruled.provenance.rows["calibration"]) == (100, len(NORMAL))
    assert ruled.provenance.attack_types == []


def test_rulings_serve_for_other_traffic_and_say_when_they_do_not():
    rulings = true_rulings(screened(sample_of(NORMAL + FLOODS), Plan()))
    other = screened(sample_of(NORMAL + traffic(100, seed=2, label="dos"), seed=5), Plan(rulings=rulings))
    assert other.kept[: len(NORMAL)].all() and other.kept[len(NORMAL) :].mean() < 0.5
    clean = screened(sample_of(NORMAL), Plan(rulings=[record_of(FLOOD, "attack")]))
    assert clean.kept.all() and clean.unmatched == 1


def test_one_attack_label_from_the_service_takes_its_flood_out():
    screening = screened(sample_of(NORMAL + FLOODS), Plan(feedback=[record_of(FLOOD, "attack")]))
    assert (screening.rulings == ATTACK).tolist() == [False] * len(NORMAL) + [True] * len(FLOODS)


def test_an_attack_label_with_addresses_leaves_the_look_alikes_of_other_hosts():
    beacon = logged([WEB] * 50, "10.0.0.99")
    screening = screened(sample_of(logged(NORMAL) + beacon), Plan(feedback=[record_of(beacon[0], "attack")]))
    assert screening.kept.tolist() == [True] * len(NORMAL) + [False] * len(beacon)


@pytest.mark.parametrize("size", [300, 4000], ids=["an eighth", "most of the log"])
def test_a_large_burst_is_not_learnt_unless_it_is_ruled_normal(size):
    sample = sample_of(logged(NORMAL) + logged(traffic(size, label="dos"), "10.0.0.66", 40_000, 120))
    screening = screened(sample, Plan())
    assert screening.bursts[len(NORMAL) :].all() and screening.bursts[: len(NORMAL)].sum() <= 3
    assert "from 10.0.0.66 to 192.0.2.1 in one burst, around 2023-11-15 09:2" in screening.groups[0].summary
    assert alert_rate(train(sample, Plan()), FLOODS) == 1
    vouched = [msgspec.structs.replace(each, label="normal") for each in true_rulings(screening)]
    assert screened(sample, Plan(rulings=vouched)).kept.all()


def test_the_same_rows_spread_over_the_day_are_kept_but_doubted_if_from_one_host():
    def doubts(source):
        screening = screened(sample_of(logged(NORMAL) + logged(traffic(300, label="dos"), source)), Plan())
        assert screening.kept.all()
        return np.median(screening.doubts[len(NORMAL) :])

    assert doubts("10.0.0.66") > doubts(None) == 1


def test_rows_labelled_normal_are_never_left_out_as_a_burst():
    records = logged(NORMAL) + logged(traffic(300, label="dos"), "10.0.0.66", 40_000, 120)
    sample = Sample([batch_of([{**record, "label": "normal"} for record in records])], 0)
    assert screened(sample, Plan(), always=True).kept.all()


def test_places_and_ids_survive_sampling(monkeypatch):
    monkeypatch.setattr("oddflow.model.training.sample.BASELINE_ROWS", 100)
    whole = batch_of([{**record, "id": str(at)} for at, record in enumerate(NORMAL)])
    rows = Sample(Batch.pieces(whole, 64), 0).baseline
    assert len(rows.ids) == 100 and rows.ids.tolist() == list(map(str, rows.places))
    assert (rows.numbers == whole.numbers[rows.places]).all()
