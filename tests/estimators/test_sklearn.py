import doctest

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from oddflow import OutlierDetector
from oddflow.estimators import sklearn
from oddflow.model.calibration import p_values


@pytest.mark.filterwarnings("ignore:the budget is not kept")
def test_it_passes_scikit_learns_checks():
    check_estimator(OutlierDetector(), on_skip=None)


def test_the_docstring_is_true():
    assert doctest.testmod(sklearn) == (0, 2)


@pytest.mark.parametrize("budget", [0.01, 0.1])
def test_it_flags_what_the_model_would_and_keeps_the_budget(budget):
    fitted, new = np.random.default_rng(0).normal(size=(2, 3000, 4))
    detector = OutlierDetector(budget).fit(fitted)
    calibration = detector.model_.bundle.detectors["default"].calibration
    flagged = detector.predict(new) == -1
    assert (flagged == (p_values(calibration, -detector.score_samples(new)) <= budget)).all()
    assert budget / 3 < flagged.mean() < 1.5 * budget
