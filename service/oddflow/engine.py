"""Records in, verdicts out. The command line, the HTTP service and the broker worker all come here."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress, repeat
from typing import NamedTuple, Self

import numpy as np

from oddflow.data import defaults
from oddflow.data.arrays import Floats, Mask, kernel
from oddflow.data.batch import Batch
from oddflow.data.examples import all_under
from oddflow.data.records import Record
from oddflow.data.verdicts import AppliedLabel, Explanation, Rejection, Verdict, with_rejections
from oddflow.model.bundle import Bundle
from oddflow.model.detectors import check_name
from oddflow.model.explain import Explainer
from oddflow.model.scorer import Scorer, Scores
from oddflow.triage.encoded import EncodedSpace
from oddflow.triage.grouping import MOST_ROWS, JudgedRecords
from oddflow.triage.triage import Triage


@dataclass(frozen=True)
class Policy:
    detector: str | None = None  # the one that decides; None is the bundle's first
    budget: float = defaults.BUDGET
    frozen: bool = False
    shadows: Sequence[str] = ()  # scored beside it, for comparison only


class Outcome(NamedTuple):
    """What one detector made of a piece of the stream, for whoever is counting."""

    detector: str
    batch: Batch
    rows: Floats
    synthetic: Mask
    scored: Scores
    flagged: Mask
    anomaly: Mask
    families: Sequence[str | None]  # one for each alert


class Engine:
    def __init__(self, bundle: Bundle, policy: Policy, audit_seed: int | None = 0) -> None:
        self.bundle, self.policy = bundle, policy
        self.detector = policy.detector or bundle.first_detector
        for name in (self.detector, *policy.shadows):
            check_name(name, bundle.detectors)
        self.shadows = [name for name in dict.fromkeys(policy.shadows) if name != self.detector]
        self.scorers = {
            name: Scorer(fitted, policy.budget, policy.frozen) for name, fitted in bundle.detectors.items()
        }
        self.triage = Triage(EncodedSpace(bundle), self.detector, policy.budget, policy.frozen, audit_seed)
        self.observer: Callable[[Outcome], None] | None = None
        self._explainers: dict[str, Explainer] = {}

    def for_verdicts_only(self) -> Self:
        """Records are still grouped, for their incident's id, but nothing about the groups is counted."""
        self.triage.groups.keeps_tallies = False
        return self

    def named(self, detector: str | None) -> str:
        """The detector that was asked for, or else the deciding one."""
        check_name(detector or self.detector, self.scorers)
        return detector or self.detector

    def judge(self, batch: Batch, detector: str | None = None) -> list[Verdict]:
        """Score, apply feedback, group and learn. How a stream is cut into batches changes nothing."""
        name = self.named(detector)
        if not len(batch):
            return []
        self.bundle.check(batch)
        if len(batch) <= MOST_ROWS:
            return self._judge(batch, name)
        return [verdict for piece in batch.pieces(MOST_ROWS) for verdict in self._judge(piece, name)]

    def p_values(self, batch: Batch, is_new: bool) -> Floats:
        """Of flows from a log. They are counted and audited, once, but their incidents are the hunter's."""
        scorer = self.scorers[self.detector]
        if not is_new:
            return scorer.score(self.bundle.encoder.encode(batch, scorer.detector.prototypes)[0]).p_values
        verdicts = (
            each for piece in batch.pieces(MOST_ROWS) for each in self._judge(piece, self.detector, False)
        )
        return np.fromiter((verdict.p_value for verdict in verdicts), float, len(batch))

    def answer(self, batch: Batch, detector: str | None = None) -> list[Verdict | Rejection]:
        """As `judge`, with each bad row, and each record of the wrong source, refused in its place."""
        if all(map(self.bundle.accepts, set(batch.sources))):
            return with_rejections(self.judge(batch, detector), batch.bad_rows)
        accepted = list(map(self.bundle.accepts, batch.sources))
        verdicts = iter(self.judge(batch.take(np.flatnonzero(accepted)), detector))
        answers = [
            next(verdicts) if is_accepted else Rejection.of(self.bundle.wrong_source(source))
            for is_accepted, source in zip(accepted, batch.sources, strict=True)
        ]
        return with_rejections(answers, batch.bad_rows)

    def explain(self, records: Sequence[Record]) -> list[Explanation]:
        """How the model sees these records now; its schema must read them. It changes no state."""
        batch, scorer, explainer = (
            Batch.of(all_under(self.bundle.schema, records), (), self.bundle.schema),
            self.scorers[self.detector],
            self.explainer(self.detector),
        )
        rows = self.bundle.encoder.encode(batch, scorer.detector.prototypes)[0]
        scored = scorer.score(rows)
        explained = explainer.explain(batch, rows, scored.prototypes, np.arange(len(rows)))
        numbers = zip(_rounded(scored.scores), scored.p_values.tolist(), strict=True)
        return [Explanation(*pair, *why) for pair, why in zip(numbers, explained, strict=True)]

    def _judge(self, batch: Batch, name: str, grouped: bool = True) -> list[Verdict]:
        scorer = self.scorers[name]
        rows, incomplete = self.bundle.encoder.encode(batch, scorer.detector.prototypes)
        synthetic = np.frombuffer(bytearray(batch.synthetic), bool)
        verdicts = self._decide(
            batch, rows, synthetic, scorer.score_and_learn(rows, synthetic), name, grouped
        )
        if incomplete and grouped:
            self.add_missing(verdicts, batch)
        if self.observer and name == self.detector:
            for shadow in self.shadows:
                scored = self.scorers[shadow].score_and_learn(rows, synthetic)
                flagged = scored.p_values <= self.policy.budget
                self.observer(Outcome(shadow, batch, rows, synthetic, scored, flagged, flagged, ()))
        return verdicts

    def _decide(
        self, batch: Batch, rows: Floats, synthetic: Mask, scored: Scores, name: str, grouped: bool
    ) -> list[Verdict]:
        """Apply the threshold and the labels. The rows from where a label lapses are decided without it."""
        triage, now = self.triage, time.time()
        triage.expire(now)
        verdicts: list[Verdict] = []
        while True:
            threshold = triage.effective_budget if name == self.detector else self.policy.budget
            anomaly = flagged = scored.p_values <= threshold
            coverage = triage.coverage
            covered_by = coverage.find(batch, synthetic, flagged)
            if coverage.labels:
                anomaly = np.where(covered_by >= 0, coverage.is_attack[covered_by], flagged)
            decided = scored.p_values, flagged, anomaly, covered_by, synthetic
            judged = JudgedRecords(batch, rows, triage.position, now, *decided)
            outgrown = triage.count_effects(judged) if coverage.labels else None
            if outgrown is None:
                return verdicts + self._conclude(judged, scored, name, grouped)
            before, rest = slice(outgrown), slice(outgrown, None)
            if outgrown:
                verdicts += self._conclude(judged.part(before), _part(scored, before), name, grouped)
            triage.lapse(coverage.labels[covered_by[outgrown]], now)
            batch, rows, synthetic, scored = batch[rest], rows[rest], synthetic[rest], _part(scored, rest)

    def _conclude(self, judged: JudgedRecords, scored: Scores, name: str, grouped: bool) -> list[Verdict]:
        batch, rows, _, _, p_values, flagged, anomaly, _, synthetic = judged
        incidents = self.triage.file(judged, name, grouped)
        numbers = anomaly.tolist(), _rounded(scored.scores), p_values.tolist()
        names, nothing = (repeat(name), repeat(self.bundle.id)), repeat(None)
        verdicts = list(map(Verdict, batch.ids, *numbers, *names, nothing, incidents, nothing))
        families = self._add_explanations(verdicts, judged, scored, name) if any(numbers[0]) else []
        if self.triage.coverage.labels:
            self._add_feedback(verdicts, judged)
        if self.observer:
            self.observer(Outcome(name, batch, rows, synthetic, scored, flagged, anomaly, families))
        return verdicts

    def _add_explanations(
        self, verdicts: list[Verdict], judged: JudgedRecords, scored: Scores, name: str
    ) -> list[str | None]:
        alerts = judged.anomaly.nonzero()[0]
        explained = self.explainer(name).explain(judged.batch, judged.rows, scored.prototypes, alerts)
        for row, why in zip(alerts.tolist(), explained, strict=True):
            verdict = verdicts[row]
            verdict.family, verdict.reasons = why
        return [family for family, _ in explained]

    def add_missing(self, verdicts: list[Verdict], batch: Batch) -> None:
        missing = np.isnan(batch.numbers) & self.bundle.encoder.observed
        for row in np.flatnonzero(missing.any(axis=1)).tolist():
            verdicts[row].missing = list(compress(batch.schema.numeric_names, missing[row].tolist()))

    def _add_feedback(self, verdicts: list[Verdict], judged: JudgedRecords) -> None:
        labels, changed = self.triage.coverage.labels, (judged.flagged != judged.anomaly).tolist()
        for verdict, at, overturned in zip(verdicts, judged.covered_by.tolist(), changed, strict=True):
            if at >= 0:
                verdict.feedback = AppliedLabel(labels[at].id, labels[at].label, overturned)

    def explainer(self, name: str) -> Explainer:
        if name not in self._explainers:
            self._explainers[name] = Explainer(self.bundle, self.bundle.detectors[name])
        return self._explainers[name]


def _part(scored: Scores, rows: slice) -> Scores:
    return Scores(scored.scores[rows], scored.p_values[rows], scored.prototypes[rows])


def _rounded(scores: Floats) -> list[float]:
    rounded = np.empty(len(scores))
    _round(scores, rounded)
    return rounded.tolist()


@kernel
def _round(scores: Floats, rounded: Floats) -> None:
    for at, score in enumerate(scores):
        rounded[at] = np.rint(np.float64(score) * 10_000) / 10_000
