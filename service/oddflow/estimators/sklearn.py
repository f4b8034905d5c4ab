"""An outlier detector for scikit-learn."""

import math
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from oddflow.api import Model
from oddflow.data import defaults
from oddflow.data.arrays import Floats, Ints
from oddflow.data.batch import Batch
from oddflow.data.schema import LARGEST_COUNT
from oddflow.model.training.trainer import MIN_TRAINING_ROWS
from oddflow.sources.tables.inference import schema_of_numbers

_JITTER = 0.05  # of a column's spread


class OutlierDetector(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """A `Model` as a scikit-learn estimator, fitted on normal rows. NaN is a missing value.

    Every column is a number; put an encoder before it for categories. `predict` gives -1 for an outlier,
    and for about `budget` of new normal rows. As elsewhere in scikit-learn, lower scores are more abnormal.

    >>> normal = np.random.default_rng(0).normal(size=(500, 3))
    >>> OutlierDetector().fit(normal).predict([[0, 0, 0], [0, -40, 9]]).tolist()
    [1, -1]
    """

    def __init__(
        self, budget: float = defaults.BUDGET, detector: str = defaults.DETECTOR, random_state: Any = 0
    ) -> None:
        self.budget, self.detector, self.random_state = budget, detector, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        random = check_random_state(self.random_state)
        rows = self._enough(self._numbers(X, reset=True, ensure_min_samples=2), random)
        batch = _batch(rows)
        batch.labels = ["normal"] * len(rows)
        seed = int(random.randint(2**31))
        self.model_ = Model.train(batch, detectors=[self.detector], budget=self.budget, seed=seed)
        # The highest score whose p-value is still above the budget.
        calibration = self.model_.bundle.detectors[self.detector].calibration
        self.offset_ = -float(calibration[-math.floor(self.budget * (len(calibration) + 1) + 1e-9)])
        return self

    def score_samples(self, X: Any) -> Floats:
        check_is_fitted(self)
        return -self.model_.score_many(_batch(self._numbers(X, reset=False)))

    def decision_function(self, X: Any) -> Floats:
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Ints:
        return np.where(self.decision_function(X) < 0, -1, 1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _numbers(self, X: Any, **checks: Any) -> Floats:
        rows = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", **checks)
        return np.ascontiguousarray(np.clip(rows, -LARGEST_COUNT, LARGEST_COUNT))

    def _enough(self, rows: Floats, random: Any) -> Floats:
        """A small fold of a search must not crash, so too few rows are filled out with blurred copies."""
        if len(rows) >= MIN_TRAINING_ROWS:
            return rows
        warnings.warn(f"the budget is not kept with fewer than {MIN_TRAINING_ROWS} rows", stacklevel=3)
        copies = np.resize(rows, (MIN_TRAINING_ROWS, rows.shape[1]))
        return np.asarray(copies + random.normal(0, _JITTER, copies.shape) * np.nanstd(rows, axis=0))


def _batch(rows: Floats) -> Batch:
    return Batch.of_columns(rows, [()], np.zeros(len(rows), int), schema=schema_of_numbers(rows.shape[1]))
