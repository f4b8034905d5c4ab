"""One suite of checks for every detector, and then what is particular to some."""

from functools import cache

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors

from oddflow.data.kdd import KDD, NUMERIC_NAMES
from oddflow.engine import Engine, Policy
from oddflow.model.bundle import Bundle
from oddflow.model.detectors import DETECTORS, Options, TrainingData
from oddflow.model.detectors.clustering import MIN_ROWS, members
from oddflow.model.detectors.dirichlet import fit_dirichlets
from oddflow.model.detectors.em import GaussianMixture, fit_gaussians
from oddflow.model.detectors.fixed_width import largest_clusters, single_pass
from tests.support.traffic import FLOOD, WEB, batch_of, fit, traffic

every_detector = pytest.mark.parametrize("name", DETECTORS)
TRAINING = traffic(900, label="normal")


@cache
def trained(name):
    return fit(TRAINING, [name])


def judge(bundle, records):
    return Engine(bundle, Policy()).judge(batch_of(records))


def blobs(rows=600):
    random = np.random.default_rng(0)
    return (
        random.uniform(2, 12, (4, 6))[random.integers(4, size=rows)] + random.normal(0, 0.3, (rows, 6))
    ).astype("f4")


@every_detector
def test_training_is_repeatable(name):
    assert fit(TRAINING, [name]).content == trained(name).content


@every_detector
def test_one_by_one_equals_batch(name):
    records, engine = traffic(700, seed=1), Engine(trained(name), Policy())
    assert [engine.judge(batch_of([record]))[0] for record in records] == judge(trained(name), records)


@every_detector
def test_bundle_round_trip(name, tmp_path):
    trained(name).save(tmp_path / "bundle")
    records = traffic(200, seed=2)
    assert judge(Bundle.load(tmp_path / "bundle"), records) == judge(trained(name), records)


@every_detector
def test_scores_are_finite_on_odd_records(name):
    odd = [
        {**WEB, **dict.fromkeys(NUMERIC_NAMES, 0)},
        {**WEB, **dict.fromkeys(NUMERIC_NAMES)},
        {**WEB, **{feature.name: feature.maximum for feature in KDD.numeric}},
        {**WEB, "urgent": 3},  # constant in training
        {**WEB, "protocol_type": "sctp", "service": "new", "flag": "??"},
    ]
    verdicts = judge(trained(name), odd)
    assert all(np.isfinite(verdict.score) and 0 < verdict.p_value <= 1 for verdict in verdicts)
    assert verdicts[2].anomaly and verdicts[4].anomaly


@every_detector
def test_input_is_not_mutated(name):
    rows = blobs()
    DETECTORS[name].fit(TrainingData(rows, rows[:0]), Options()).score(rows)
    assert (rows == blobs()).all()


@every_detector
def test_it_keeps_the_budget_and_explains_a_flood(name):
    verdicts = judge(trained(name), [*traffic(4000, seed=3, label="normal"), FLOOD])
    assert 0.005 < np.mean([verdict.anomaly for verdict in verdicts]) < 0.035
    assert verdicts[-1].anomaly
    assert all(reason.value == FLOOD[reason.feature] != reason.expected for reason in verdicts[-1].reasons)


@every_detector
def test_unlabelled_training_sees_through_a_few_attacks(name):
    bundle = fit(traffic(990, label="normal") + traffic(10, label="dos"), [name], ignore_labels=True)
    assert bundle.provenance.regime == "unlabelled"
    # The attacks are among the calibration rows too, so they rank in its top few percent.
    assert all(verdict.p_value < 0.06 for verdict in judge(bundle, traffic(20, seed=4, label="dos")))


@every_detector
def test_only_those_that_say_so_store_rows(name):
    rows = np.vstack([blobs(), np.full((50, 6), 40, "f4")])  # a heartbeat, which would earn a centre
    detector = DETECTORS[name].fit(TrainingData(rows, rows[:0]), Options())
    stores_a_row = (detector.prototypes[:, None] == rows).all(axis=2).any()
    assert stores_a_row == detector.keeps_rows


def test_a_stored_cluster_has_five_distinct_rows():
    rows = np.vstack([blobs(20), np.ones((30, 6), "f4"), np.zeros((2, 6), "f4")])
    groups = members(rows, np.repeat([0, 1, 2], [20, 30, 2]))
    assert [len(np.unique(rows[group], axis=0)) for group in groups] == [20, MIN_ROWS]


def test_kmeans_scores_as_scikit_learn_does():
    model = KMeans(4, random_state=0).fit(blobs())
    scores, found = DETECTORS["kmeans"](model.cluster_centers_).score(blobs())
    assert np.allclose(scores, model.transform(blobs()).min(axis=1) ** 2, atol=1e-3)
    assert (found == model.labels_).all()


def test_em_scores_as_scikit_learn_does():
    model = fit_gaussians(blobs(), 4, 0, 0.1)
    scores = GaussianMixture.of(model, blobs()).score(blobs() + 1)[0]
    assert np.allclose(scores, -model.score_samples(blobs().astype(float) + 1), rtol=1e-4)


def test_distance_outlier_scores_as_scikit_learn_does():
    expected = NearestNeighbors(n_neighbors=5).fit(blobs()).kneighbors(blobs() + 1)[0].mean(axis=1)
    assert np.allclose(DETECTORS["distance-outlier"](blobs()).score(blobs() + 1)[0], expected, atol=1e-3)


def test_fixed_width_is_one_pass_and_keeps_the_largest_clusters():
    clusters = single_pass(np.array([[1], [1.9], [2.2], [1.7], [9], [2.4]], "f4"), 1.0)
    assert clusters.tolist() == [0, 0, 1, 1, 2, 1]
    assert (largest_clusters(clusters, 34), largest_clusters(clusters, 67)) == ({1}, {0, 1})


@pytest.mark.parametrize("start", ["aitchison", "euclidean"])
def test_dirichlet_recovers_known_parameters_and_never_loses_likelihood(start):
    random, alphas = np.random.default_rng(0), np.array([[12.0, 3, 5], [2, 9, 20]])
    sample = np.vstack([random.dirichlet(alphas[0], 7000), random.dirichlet(alphas[1], 3000)])
    fitted = fit_dirichlets(np.log(sample), 2, Options(start=start), np.inf, steps=200)
    order = np.argsort(-fitted.weights)
    assert np.allclose(fitted.alphas[order], alphas, rtol=0.06)
    assert np.allclose(fitted.weights[order], [0.7, 0.3], atol=0.01)
    crowded = fit_dirichlets(np.log(sample[::40]), 20, Options(start=start), 3000, steps=40)
    assert all((np.diff(each.likelihoods) >= -1e-9).all() for each in (fitted, crowded))


def test_default_measures_a_gap_against_what_varies_around_that_centre():
    random = np.random.default_rng(0)
    loose_first, loose_second = random.normal(0, [[[3, 0.1]], [[0.1, 3]]], (2, 500, 2))
    rows = np.vstack([loose_first + 20, loose_second + 60]).astype("f4")
    detector = DETECTORS["default"].fit(TrainingData(rows, rows[:0]), Options(clusters=2))
    scores = detector.score(np.array([[23, 20], [20, 23], [63, 60], [60, 63]], "f4"))[0]
    assert scores[0] < scores[1] / 2 and scores[3] < scores[2] / 2


def test_default_ranks_many_odd_columns_over_one_but_never_ignores_one():
    rows = np.random.default_rng(0).normal(10, 0.3, (600, 9)).astype("f4")
    detector = DETECTORS["default"].fit(TrainingData(rows, rows[:0]), Options())
    one, many, enormous = detector.score(10 + np.array([[12] + [0] * 8, [4] * 9, [99] + [0] * 8], "f4"))[0]
    assert detector.score(rows)[0].max() < one < enormous and one < many


def test_default_without_the_arrays_of_format_2_scores_by_the_plain_formula():
    rows, centres, attacks = blobs(50), blobs(8) + 1, blobs(3) - 2
    penalties = np.arange(8, dtype="f4")
    scores, found = DETECTORS["default"](centres, penalties, attacks, np.array([0.4], "f4")).score(rows)
    normal, hostile = (np.square(rows[:, None] - each).sum(axis=2).min(axis=1) for each in (centres, attacks))
    assert np.allclose(scores, (normal + penalties[found]) / (1 + hostile) ** 0.4, rtol=1e-3)
