"""Running a labelled stream through an engine, with or without an analyst."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask
from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError
from oddflow.data.truth import ATTACK, NORMAL, UNLABELLED, canonical_label, truths
from oddflow.engine import Engine, Outcome


class Trial(NamedTuple):
    """The labelled records of a stream, each with the verdict that it was first given."""

    types: list[str]  # `normal` and the attacks' names
    type_of: Ints
    scores: Floats
    anomaly: Mask
    unlabelled: int = 0
    labels_given: int = 0

    @property
    def is_attack(self) -> Mask:
        return np.asarray(self.type_of != self.types.index("normal"))


class Analyst(NamedTuple):
    """Every so many records, gives the top of the review queue the true label of its example."""

    every: int
    error_rate: float = 0.0
    seed: int = 0


def run_trial(engine: Engine, batches: Iterable[Batch], analyst: Analyst | None = None) -> Trial:
    types: dict[str | None, int] = {"normal": 0, None: -1}
    parts: list[tuple[Ints, Floats, Mask]] = []

    def note(outcome: Outcome) -> None:
        names = map(canonical_label, outcome.batch.labels)
        type_of = np.array([types.setdefault(name, len(types) - 1) for name in names], np.int32)
        parts.append((type_of, outcome.scored.scores, outcome.anomaly))

    engine.observer = note
    for batch in _reviewed(engine, batches, analyst) if analyst else batches:
        engine.judge(batch)
    if not any((type_of >= 0).any() for type_of, _, _ in parts):
        raise OddflowError("no record has a label, so there is nothing to measure; use `oddflow score`")
    type_of, scores, anomaly = map(np.concatenate, zip(*parts, strict=True))
    known, names = type_of >= 0, [name for name in types if name]
    return Trial(
        names, type_of[known], scores[known], anomaly[known], int((~known).sum()), len(engine.triage.history)
    )


def _reviewed(engine: Engine, batches: Iterable[Batch], analyst: Analyst) -> Iterator[Batch]:
    """The stream, cut at the moments when the analyst acts."""
    slips, truth = random.Random(analyst.seed), list[int]()
    for batch in batches:
        while len(batch):
            room = analyst.every - len(truth) % analyst.every
            piece, batch = batch[:room], batch[room:]
            positions = list(map(str, range(len(truth), len(truth) + len(piece))))
            truth += truths(piece.labels).tolist()
            yield replace(piece, ids=positions)
            if len(piece) < room:
                continue
            for held in engine.triage.queue(100):
                if (known := truth[int(held.group.example.id or "")]) != UNLABELLED:
                    is_attack = known == (NORMAL if slips.random() < analyst.error_rate else ATTACK)
                    engine.triage.apply([engine.triage.draft(held, "attack" if is_attack else "normal")])
                    break
