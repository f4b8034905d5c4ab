import doctest

import numpy as np
import pytest
from river import anomaly, checks, preprocessing

from oddflow import Model, RiverDetector
from oddflow.data import defaults
from oddflow.estimators import river
from tests.support.traffic import FLOOD, WEB


def stream(count):
    """One record in 50 is an anomaly."""
    rows = np.random.default_rng(0).normal(size=(count, 4)).tolist()
    odd = [at % 50 == 49 for at in range(count)]
    return [
        ({name: value + 9 * y for name, value in zip("abcd", row, strict=True)}, y)
        for row, y in zip(rows, odd, strict=True)
    ]


@pytest.mark.filterwarnings("ignore:the warm-up starts again")
def test_it_passes_rivers_checks(monkeypatch):
    # They would download a data set.
    monkeypatch.setattr(checks, "_yield_datasets", lambda _, scale=1: [stream(400 * min(scale, 2))])
    checks.check_estimator(RiverDetector(warm_up=120))


def test_the_docstring_is_true():
    assert doctest.testmod(river) == (0, 3)


def test_it_works_in_a_pipeline():
    model = preprocessing.StandardScaler() | anomaly.QuantileFilter(RiverDetector(warm_up=300), q=0.97)
    flagged = []
    for x, y in stream(1000):
        flagged.append((y, model["QuantileFilter"].classify(model.score_one(x))))
        model.learn_one(x)
    assert all(alert for y, alert in flagged[600:] if y)
    assert sum(alert for y, alert in flagged[600:] if not y) < 40


def test_with_a_bundle_it_scores_as_the_model_does():
    detector = RiverDetector(str(defaults.shipped_bundle())).clone()
    assert detector.score_one(FLOOD) == Model.load().score_one(FLOOD)
    assert detector.score_one({name: WEB[name] for name in WEB if name != "hot"}) == Model.load().score_one(
        {**WEB, "hot": None}
    )
