"""Scoring under a mixture whose log-densities are linear in some statistics of the row."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from oddflow.data.arrays import Floats, Ints, kernel
from oddflow.model.detectors.base import Detector


@dataclass(eq=False)
class Mixture(Detector):
    """The score is the negative log-likelihood, and the prototype the mean of the likeliest component."""

    slopes: Floats  # statistics x components
    intercepts: Floats  # each component's log weight and log normalising constant

    @staticmethod
    @abstractmethod
    def statistics(rows: Floats) -> Floats: ...

    def score(self, rows: Floats) -> tuple[Floats, Ints]:
        scores, found = np.empty(len(rows), np.float32), np.empty(len(rows), np.int32)
        _score(self.statistics(rows), self.slopes, self.intercepts, scores, found)
        return scores, found


@kernel
def _score(statistics: Floats, slopes: Floats, intercepts: Floats, scores: Floats, found: Ints) -> None:
    logs = np.empty(len(intercepts))
    for index in range(len(statistics)):
        for component in range(len(logs)):
            logs[component] = intercepts[component]
        for column in range(len(slopes)):
            value = statistics[index, column]
            if value != 0:
                for component in range(len(logs)):
                    logs[component] += value * slopes[column, component]
        best, total = np.argmax(logs), 0.0
        for log in logs:
            if log - logs[best] > -30:  # anything less vanishes in the sum
                total += np.exp(log - logs[best])
        scores[index], found[index] = -logs[best] - np.log(total), best
