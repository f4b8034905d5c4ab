"""Feature selection from labelled rows, as in Singh and Bouguila."""

import warnings
from typing import Literal

import numpy as np

from oddflow.data.arrays import Floats, Ints

Method = Literal["relevance", "lasso"]
LASSO_PENALTY = 0.002


def feature_scores(method: Method, rows: Floats, is_attack: Floats, feature_of: Ints) -> Floats:
    """A score for each feature: that of its best column.

    `relevance` is the size of Pearson's correlation with the label; `lasso` is the size of the LASSO
    coefficient on standardised columns.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import Lasso
    from sklearn.preprocessing import StandardScaler

    standard = StandardScaler().fit_transform(rows.astype(np.float64))
    if method == "relevance":
        by_column = standard.T @ (is_attack - is_attack.mean()) / (len(rows) * is_attack.std())
    else:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            by_column = Lasso(LASSO_PENALTY, precompute=True).fit(standard, is_attack).coef_
    scores = np.zeros(feature_of.max() + 1)
    np.maximum.at(scores, feature_of, np.abs(by_column))
    return scores


def best_features(scores: Floats, count: int) -> Ints:
    return np.sort(np.argsort(-scores, kind="stable")[:count])
