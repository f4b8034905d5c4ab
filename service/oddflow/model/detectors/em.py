"""A Gaussian mixture, fitted by expectation-maximisation."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from oddflow.data.arrays import Floats
from oddflow.model.detectors.base import Options, TrainingData
from oddflow.model.detectors.clustering import MIN_ROWS, SAMPLE_ROWS, means, members
from oddflow.model.detectors.mixture import Mixture

COMPONENTS = 128
# Added to every variance. Most features are constant within a component, and without it the least
# change in one would outweigh everything else.
VARIANCE_FLOOR = 0.3


@dataclass(eq=False)
class GaussianMixture(Mixture):
    """Diagonal covariances, fitted by scikit-learn. Components that own too few rows are dropped."""

    @classmethod
    def fit(cls, data: TrainingData, options: Options) -> Self:
        rows = options.sample(data.normal, SAMPLE_ROWS)
        return cls.of(fit_gaussians(rows, options.clusters or COMPONENTS, options.seed, VARIANCE_FLOOR), rows)

    @classmethod
    def of(cls, model: Any, rows: Floats) -> Self:
        owner = model.predict(rows.astype(np.float64))
        groups = members(rows, owner)
        kept = [owner[group[0]] for group in groups]
        prototypes = means(rows, groups)
        # A component that fewer than MIN_ROWS distinct rows chose takes the mean of its widened group.
        widened = np.array([owner[group[0]] != owner[group[-1]] for group in groups])
        centres = np.where(widened[:, None], prototypes, model.means_[kept])
        variances, weights = model.covariances_[kept], model.weights_[kept]
        constants = (np.log(2 * np.pi * variances) + centres**2 / variances).sum(axis=1) / 2
        slopes = np.hstack([centres / variances, -0.5 / variances]).T
        return cls(prototypes, np.ascontiguousarray(slopes), np.log(weights / weights.sum()) - constants)

    @staticmethod
    def statistics(rows: Floats) -> Floats:
        values = rows.astype(np.float64)
        return np.concatenate((values, values * values), axis=1)


def fit_gaussians(rows: Floats, components: int, seed: int, variance_floor: float) -> Any:
    from sklearn import mixture
    from sklearn.exceptions import ConvergenceWarning

    components = max(1, min(components, len(rows) // (4 * MIN_ROWS)))
    model = mixture.GaussianMixture(
        components, covariance_type="diag", reg_covar=variance_floor, max_iter=20, random_state=seed
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(rows.astype(np.float64))
