"""One detector at work on a stream: normalise, score, calibrate, learn."""

from typing import NamedTuple

import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask
from oddflow.model.bundle import Fitted
from oddflow.model.calibration import check_budget, p_values
from oddflow.model.normaliser import Normaliser


class Scores(NamedTuple):
    scores: Floats
    p_values: Floats
    prototypes: Ints


class Scorer:
    def __init__(self, fitted: Fitted, budget: float, frozen: bool) -> None:
        check_budget(budget, len(fitted.calibration))
        self.detector, self.calibration = fitted.detector, fitted.calibration
        self.normaliser = Normaliser(fitted.baseline)
        self.budget, self.frozen = budget, frozen

    def score(self, rows: Floats) -> Scores:
        """Score without learning."""
        scores, found = self.detector.score(self.normaliser.apply(rows))
        return Scores(scores, p_values(self.calibration, scores), found)

    def learn(self, rows: Floats, scored: Scores, skip: Mask) -> None:
        if not self.frozen:
            self.normaliser.learn(
                rows, self.detector.prototypes, scored.prototypes, scored.p_values, self.budget, skip
            )

    def score_and_learn(self, rows: Floats, skip: Mask) -> Scores:
        """The same results as scoring and learning row by row: it stops wherever the mapping changes."""
        if self.frozen or len(rows) <= self.normaliser.room:
            scored = self.score(rows)
            self.learn(rows, scored, skip)
            return scored
        parts, start = [], 0
        while start < len(rows):
            piece = slice(start, start + self.normaliser.room)
            parts.append(self.score_and_learn(rows[piece], skip[piece]))
            start = piece.stop
        return Scores(*map(np.concatenate, zip(*parts, strict=True)))
