"""The false-positive rate, from records drawn at random, and the threshold that keeps it in budget.

Reviewed alerts cannot measure it: among them, every normal record is a false positive. Nor can an even
draw, with the labels that people give: only one normal record in fifty alerts. So alerts are drawn far more
often than other records, and each draw is weighted by the number of records that it stands for.
"""

import random
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from oddflow.data.batch import Batch
from oddflow.data.examples import under
from oddflow.data.records import Record
from oddflow.data.truth import UNLABELLED, truth_of
from oddflow.data.verdicts import Ruling
from oddflow.model.scorer import Scorer
from oddflow.triage.coverage import Coverage
from oddflow.triage.encoded import EncodedSpace
from oddflow.triage.grouping import HeldGroup, JudgedRecords
from oddflow.triage.groups import Draw
from oddflow.triage.labels import Label
from oddflow.triage.rate import Rate

MOST_PENDING = 20
DRAW_LIFETIME_SECONDS = 86400  # an unlabelled draw then makes room for a fresh one
WINDOW = 500  # audit labels of each ruling
LEAST_BUDGET_SHARE = 0.25
# One record that passes is drawn in so many, and so is one alert under an "attack" label. At a budget of 2%,
# so is one in 4 of those that the threshold decides. Stronger alerts are more often attacks.
PASSED_STEP = 400
STRONG_STEPS = 2  # times the step of weak alerts
TRUSTED_RECORDS = 250  # the calibration counts as an audit of so many normal records that kept the budget
AIM = 0.85  # of the budget: it is a limit, and a few dozen draws seldom meet a rare kind of false positive
_PASSED, _WEAK, _STRONG, _RULED = range(4)


class _Ruled(NamedTuple):
    """An audit label, with its record's p-value and verdict as this model has them."""

    record: Record
    draw: Draw
    p_value: float
    anomaly: bool


class Audit:
    def __init__(
        self, space: EncodedSpace, detector: str, budget: float, frozen: bool, seed: int | None
    ) -> None:
        self._space, self._budget, self._frozen = space, budget, frozen
        self._scorer = Scorer(space.bundle.detectors[detector], budget, frozen=True)
        self._scored_by = space.bundle.id, detector
        weak = max(PASSED_STEP * budget / 2, 1)
        steps = PASSED_STEP, weak, STRONG_STEPS * weak, PASSED_STEP
        self._steps = [float(min(step, PASSED_STEP)) for step in steps]
        self._random = random.Random(seed)
        self._due = [self._random.random() * step for step in self._steps]
        self.room = MOST_PENDING
        self._known: dict[str, _Ruled | None] = {}  # by label; None if this model cannot read its record
        self._ruled: dict[Ruling, list[_Ruled]] = {"normal": [], "attack": []}
        self.effective_budget = budget

    def draw(self, judged: JudgedRecords) -> list[tuple[int, Draw]]:
        """Each kind of verdict counts down to its next draw. Call it only while there is `room`."""
        drawn: list[tuple[int, Draw]] = []
        for row in range(len(judged.anomaly)):
            if judged.synthetic[row]:
                continue
            anomaly, p_value = judged.anomaly.item(row), judged.p_values.item(row)
            overruled = judged.covered_by.item(row) >= 0
            if overruled:
                kind = _RULED if anomaly else _PASSED
            elif p_value > self._budget:  # not the threshold, or those that it spares would weigh too much
                kind = _PASSED
            else:
                kind = _STRONG if p_value <= LEAST_BUDGET_SHARE * self._budget else _WEAK
            self._due[kind] -= 1
            if self._due[kind] < 0:
                step = self._steps[kind]
                # The gaps vary, so that no rhythm of the traffic can match them.
                self._due[kind] += step + (step - 1) * (self._random.random() - 0.5)
                measured = truth_of(judged.batch.labels[row]) != UNLABELLED
                drawn.append((row, Draw(*self._scored_by, anomaly, p_value, overruled, measured, step)))
                self.room -= 1
                if not self.room:
                    break
        return drawn

    def note_waiting(self, groups: Iterable[HeldGroup]) -> None:
        """Draws of an earlier model can still be labelled, but take no room from new ones."""
        draws = (held.group.draw for held in groups if not held.label)
        self.room = MOST_PENDING - sum(1 for draw in draws if draw and self._is_own(draw))

    def update(self, labels: Sequence[Label], coverage: Coverage) -> None:
        """All follows from the labels in force, newest first, so undoing a label undoes its effect."""
        latest: dict[str | None, Label] = {}
        for label in labels:
            if label.draw:
                latest.setdefault(label.incident, label)
        known, self._known = self._known, {}
        for ruling in self._ruled:
            recent = [label for label in latest.values() if label.label == ruling][:WINDOW]
            read = {each.id: known[each.id] if each.id in known else self._read(each) for each in recent}
            self._ruled[ruling] = list(filter(None, read.values()))
            self._known |= read
        if self._ruled["normal"] and not self._frozen:
            self.effective_budget = self._threshold(coverage)
        else:
            self.effective_budget = self._budget

    def rate(self, ruling: Ruling) -> Rate:
        """The share of alerts among such records. One that came with a label is counted elsewhere."""
        ruled = [each for each in self._ruled[ruling] if not each.draw.measured]
        hits, misses = ([each.draw.weight for each in ruled if each.anomaly == hit] for hit in (True, False))
        heaviest = _RULED if ruling == "attack" else _STRONG
        return Rate.of(hits, misses, (self._steps[heaviest], PASSED_STEP))

    def _threshold(self, coverage: Coverage) -> float:
        """The p-value at which the normal draws, under today's labels, would meet the aim.

        Attacks play no part. Weak alerts are taken to be spread evenly, so one label moves it only a little.
        """
        normal, least = self._ruled["normal"], LEAST_BUDGET_SHARE * self._budget
        weights, p_values = np.array([(each.draw.weight, each.p_value) for each in normal]).T
        batch = Batch.of([each.record for each in normal])
        covered_by = coverage.find(batch, np.zeros(len(batch), bool), p_values <= self._budget)
        is_fixed = np.where(covered_by >= 0, coverage.is_attack[covered_by], p_values <= least)
        is_weak = (covered_by < 0) & (least < p_values) & (p_values <= self._budget)
        spare = AIM * self._budget * weights.sum() - weights[is_fixed].sum()
        trusted = TRUSTED_RECORDS * (self._budget - least)
        kept = max(0.0, float((spare + trusted) / (weights[is_weak].sum() + trusted)))
        lowest = 1 / (len(self._scorer.calibration) + 1)
        return min(self._budget, max(least + kept * (self._budget - least), lowest))

    def _read(self, label: Label) -> _Ruled | None:
        """A draw holds its record, so one that another model judged is judged again."""
        draw, record = label.draw, label.example and under(self._space.bundle.schema, label.example)
        if not (draw and record):
            return None
        if self._is_own(draw):
            return _Ruled(record, draw, draw.p_value, draw.anomaly)
        p_value = self._scorer.score(self._space.encode([record])).p_values.item()
        return _Ruled(record, draw, p_value, draw.anomaly if draw.overruled else p_value <= self._budget)

    def _is_own(self, draw: Draw) -> bool:
        return (draw.model, draw.detector) == self._scored_by
