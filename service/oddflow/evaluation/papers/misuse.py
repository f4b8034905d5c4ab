"""The first paper's supervised comparison: PCA, then one of four classifiers. It is never served."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.decomposition import PCA
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from oddflow.data.arrays import Floats, Mask

KEPT_VARIANCE = 0.95


class RuleList:
    """Rule induction by sequential covering, after Frank and Witten's PART.

    It grows a small tree, keeps its best leaf as a rule, removes the rows that the rule covers, and repeats.
    """

    MOST_RULES = 60
    CONDITIONS = 5

    def __init__(self, seed: int) -> None:
        self._random = np.random.RandomState(seed)
        self._rules: list[tuple[Any, int, bool]] = []  # a tree, one of its leaves, and the conclusion
        self._otherwise = False

    def fit(self, rows: Floats, is_attack: Mask) -> Self:
        while 0 < is_attack.sum() < len(is_attack) and len(self._rules) < self.MOST_RULES:
            tree = DecisionTreeClassifier(
                max_depth=self.CONDITIONS, max_features="sqrt", random_state=self._random
            )
            leaves = tree.fit(rows, is_attack).apply(rows)
            sizes, attacks = np.bincount(leaves), np.bincount(leaves, is_attack)
            best = int(
                np.argmax((np.maximum(attacks, sizes - attacks) + 1) / (sizes + 2) * (sizes > 0))
            )  # Laplace's
            self._rules.append((tree, best, bool(2 * attacks[best] > sizes[best])))
            rows, is_attack = rows[leaves != best], is_attack[leaves != best]
        self._otherwise = bool(2 * is_attack.sum() > len(is_attack))
        return self

    def predict(self, rows: Floats) -> Mask:
        conclusions = np.full(len(rows), self._otherwise)
        for tree, leaf, conclusion in reversed(self._rules):  # so that the first rule to match decides
            conclusions[tree.apply(rows) == leaf] = conclusion
        return conclusions


CLASSIFIERS: dict[str, Callable[[int], Any]] = {
    "naive Bayes": lambda _: GaussianNB(),
    "nearest neighbour": lambda _: KNeighborsClassifier(1, algorithm="brute"),
    "rule induction": RuleList,
    "decision tree": lambda seed: DecisionTreeClassifier(random_state=seed),
}


def classify(training: Floats, is_attack: Mask, test: Floats, seed: int) -> dict[str, Mask]:
    """Each classifier's verdicts on the test rows."""
    pca = PCA(KEPT_VARIANCE, svd_solver="covariance_eigh").fit(training)
    training, test = pca.transform(training), pca.transform(test)
    return {name: make(seed).fit(training, is_attack).predict(test) for name, make in CLASSIFIERS.items()}
