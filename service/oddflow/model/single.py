"""A scorer's work for one record at a time, where each new array and each call costs more than the sums."""

from bisect import bisect_left
from functools import lru_cache

import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask, kernel
from oddflow.data.batch import OneRow
from oddflow.data.records import Record
from oddflow.data.schema import Categories
from oddflow.model.calibration import p_values
from oddflow.model.encoding import Encoder, encode_rows
from oddflow.model.normaliser import BLOCK, map_rows
from oddflow.model.scorer import Scorer, Scores


class SingleScorer:
    """It gives the scores that its `Scorer` would. The attributes describe the record that was scored last.

    The normaliser's mapping changes only between blocks, so records wait here until theirs is full.
    """

    def __init__(self, encoder: Encoder, scorer: Scorer) -> None:
        self._encoder, self._scorer, self._calibration = encoder, scorer, scorer.calibration.tolist()
        self._rows = np.zeros((BLOCK, encoder.width), np.float32)
        self._slots = list(self._rows[:, None])
        self._waiting: list[tuple[float, int]] = []  # the score and the prototype of each filled slot
        self._room = scorer.normaliser.room
        self._columns = lru_cache(maxsize=4096)(self._look_up)
        self._mapped = np.empty_like(self._slots[0])
        self._detect = scorer.detector.score
        self.one = OneRow(encoder.schema)
        self._model = *encoder.arrays, scorer.detector.prototypes, scorer.normaliser.state
        self.row = self._slots[0]
        self.prototypes: Ints = np.zeros(1, np.int32)
        self.is_incomplete, self._score = False, 0.0

    def score(self, record: Record) -> float:
        batch = self.one.take_features(record)
        self.row = self._slots[len(self._waiting)]
        columns = self._columns(batch.kinds[0])
        self.is_incomplete = _encode(batch.numbers, columns, *self._model, self.row, self._mapped)
        scores, self.prototypes = self._detect(self._mapped)
        self._score = scores.item()
        return self._score

    def p_value(self) -> float:
        rows = len(self._calibration) + 1
        return (rows - bisect_left(self._calibration, self._score)) / rows

    def learn(self) -> None:
        self._waiting.append((self._score, self.prototypes.item()))
        if len(self._waiting) == self._room:
            self.flush()

    def flush(self) -> None:
        """Call it before the scorer itself learns or is saved, and again after it has learned."""
        if waiting := len(self._waiting):
            listed, prototypes = zip(*self._waiting, strict=True)
            scores = np.array(listed, np.float32)
            scored = Scores(
                scores, p_values(self._scorer.calibration, scores), np.array(prototypes, np.int32)
            )
            self._scorer.learn(self._rows[:waiting], scored, np.zeros(waiting, bool))
        self._waiting, self._room = [], self._scorer.normaliser.room

    def _look_up(self, categories: Categories) -> Ints:
        return np.frombuffer(self._encoder.columns_of(categories), np.int64)


@kernel
def _encode(
    numbers: Floats,
    columns: Ints,
    compressed: Mask,
    weights: Floats,
    observed: Mask,
    typical: Floats,
    mapping: Floats,
    row: Floats,
    mapped: Floats,
) -> bool:
    for column in range(row.shape[1]):
        row[0, column] = 0
    incomplete = encode_rows(
        numbers, columns, 1, np.zeros(1, np.int64), compressed, weights, observed, typical, row
    )
    for column in range(row.shape[1]):
        mapped[0, column] = row[0, column]
    map_rows(mapped, mapping)
    return incomplete > 0
