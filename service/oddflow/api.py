"""oddflow as a library."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import msgspec
import numpy as np

from oddflow.data import defaults
from oddflow.data.arrays import Floats
from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError
from oddflow.data.kdd import KDD
from oddflow.data.records import Strict, to_json
from oddflow.data.schema import ORIGIN_OF, Schema
from oddflow.data.verdicts import Verdict
from oddflow.engine import Engine, Policy
from oddflow.model.bundle import Bundle
from oddflow.model.single import SingleScorer
from oddflow.sources.labels import checking_labels
from oddflow.sources.tables.frames import batch_of_mappings, batch_of_table
from oddflow.triage.grouping import JudgedRecords
from oddflow.triage.groups import GroupUpdate

if TYPE_CHECKING:
    from pandas import DataFrame

Fields: TypeAlias = Mapping[str, Any]
Records: TypeAlias = "Iterable[Fields] | DataFrame | Batch"
_State: TypeAlias = tuple[Bundle, Policy, list[list[float]], int, bytes]

# The columns of one record's verdict, indexed by a bool.
_MASKS = np.array([False]), np.array([True])
_FIRST, _NO_LABEL = np.zeros(1, np.int64), np.full(1, -1, np.int32)


class Model:
    """A bundle at work on one stream. It is not safe to share between threads.

    `score_*` and `learn_one` keep river's habit. `judge_*` do both, and give the service's full verdicts.

    >>> from oddflow.data.kdd import EXAMPLE
    >>> model = Model.load()
    >>> model.judge_one(EXAMPLE).anomaly
    False
    >>> flood = {**EXAMPLE, "flag": "S0", "src_bytes": 0, "dst_bytes": 0, "count": 300, "serror_rate": 1}
    >>> model.score_one(flood) > model.score_one(EXAMPLE)
    True
    """

    def __init__(
        self,
        bundle: Bundle,
        *,
        detector: str | None = None,
        budget: float = defaults.BUDGET,
        frozen: bool = False,
    ) -> None:
        self.bundle = bundle
        self._engine = Engine(bundle, Policy(detector, budget, frozen)).for_verdicts_only()
        self._scorer = self._engine.scorers[self._engine.detector]
        self._convert, self._sources = Strict(bundle.schema).convert, set(filter(bundle.accepts, ORIGIN_OF))
        self._single = SingleScorer(bundle.encoder, self._scorer)
        self._last: Fields | None = None  # what was scored last, which spares `learn_one` a second scoring
        self._is_synthetic, self._p_values = False, np.zeros(1)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str] | None = None,
        *,
        detector: str | None = None,
        budget: float = defaults.BUDGET,
        frozen: bool = False,
    ) -> Self:
        """With no path, the shipped NSL-KDD bundle."""
        bundle = Bundle.load(Path(path) if path else defaults.shipped_bundle())
        return cls(bundle, detector=detector, budget=budget, frozen=frozen)

    @classmethod
    def train(
        cls,
        records: Records,
        *,
        detectors: Sequence[str] = (defaults.DETECTOR,),
        budget: float = defaults.BUDGET,
        ignore_labels: bool = False,
        seed: int = 0,
        table: bool = False,
        label_column: str | None = None,
        ignore_columns: Sequence[str] = (),
    ) -> Self:
        """With `table`, the features are the records' own columns; `model.bundle.schema` then lists them."""
        from oddflow.model.detectors import Options
        from oddflow.model.training.fitting import Plan
        from oddflow.model.training.sample import Sample
        from oddflow.model.training.trainer import train

        if table:
            records = list(records) if isinstance(records, Iterator) else records
            schema = _schema_of(records, label_column, ignore_columns)
        elif ignore_columns:
            raise OddflowError("ignore_columns goes with table=True")
        else:
            schema = KDD.labelled_by(label_column)
        batches = [_batch(records, schema)]
        sample = Sample(
            batches if ignore_labels else checking_labels(batches, column=label_column), seed, ignore_labels
        )
        return cls(train(sample, Plan(detectors, budget, Options(seed))), budget=budget)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the bundle as it was trained. What the normaliser has learned since is not part of it."""
        self.bundle.save(Path(path))

    def score_one(self, record: Fields) -> float:
        """The score, which rises with suspicion. Nothing is learned."""
        self._last = None
        checked = self._convert(record)
        if checked.source not in self._sources:
            raise self.bundle.wrong_source(checked.source)
        self._last, self._is_synthetic = {**record}, checked.synthetic
        return self._single.score(checked)

    def learn_one(self, record: Fields) -> None:
        """Let the normaliser see the record. It takes in only what looks normal."""
        if self._last is None or self._last != record:
            self.score_one(record)
        self._last = None
        if not self._is_synthetic:
            self._single.learn()

    def score_many(self, records: Records) -> Floats:
        """The scores of mappings, or of a data frame's rows. Nothing is learned."""
        batch = _batch(records, self.bundle.schema)
        self.bundle.check(batch)
        pieces = batch.pieces(4096)
        return np.concatenate(
            [np.empty(0), *(self._scorer.score(self._encode(piece)).scores for piece in pieces)]
        )

    def judge_one(self, record: Fields) -> Verdict:
        """The engine's steps, without those for labels and shadows, which a `Model` never has."""
        self._last = None
        checked, single, engine = self._convert(record), self._single, self._engine
        if checked.source not in self._sources:
            raise self.bundle.wrong_source(checked.source)
        score = single.score(checked)
        self._p_values[0] = p_value = single.p_value()
        anomaly = p_value <= engine.triage.effective_budget
        batch, flagged = single.one.take_the_rest(checked), _MASKS[anomaly]
        decided = self._p_values, flagged, flagged, _NO_LABEL, _MASKS[checked.synthetic]
        judged = JudgedRecords(batch, single.row, engine.triage.position, time.time(), *decided)
        [incident] = engine.triage.file(judged, engine.detector)
        family = reasons = None
        if anomaly:
            [(family, reasons)] = engine.explainer(engine.detector).explain(
                batch, single.row, single.prototypes, _FIRST
            )
        numbers = round(score * 10_000) / 10_000, p_value
        verdict = Verdict(
            checked.id, anomaly, *numbers, engine.detector, self.bundle.id, family, incident, reasons
        )
        if single.is_incomplete:
            engine.add_missing([verdict], batch)
        if not checked.synthetic:
            single.learn()
        return verdict

    def judge_many(self, records: Records) -> list[Verdict]:
        """The verdicts that `judge_one` would give in turn. If any record is bad, none is judged."""
        self._last = None
        self._single.flush()
        verdicts = self._engine.judge(_batch(records, self.bundle.schema))
        self._single.flush()
        return verdicts

    def __getstate__(self) -> _State:
        self._last = None
        self._single.flush()
        triage, learned = self._engine.triage, self._scorer.normaliser.checkpoint()
        groups = to_json([held.total for held in triage.groups.all()])
        return self.bundle, self._engine.policy, learned, triage.position, groups

    def __setstate__(self, state: _State) -> None:
        bundle, policy, learned, position, groups = state
        Model.__init__(self, bundle, detector=policy.detector, budget=policy.budget, frozen=policy.frozen)
        self._scorer.normaliser.restore(learned)
        self._single.flush()
        self._engine.triage.position = position
        self._engine.triage.absorb(msgspec.json.decode(groups, type=list[GroupUpdate]))

    def _encode(self, batch: Batch) -> Floats:
        return self.bundle.encoder.encode(batch, self._scorer.detector.prototypes)[0]


def _is_frame(records: Any) -> bool:
    return hasattr(records, "__arrow_c_stream__")  # pandas, Polars and Arrow


def _batch(records: Any, schema: Schema) -> Batch:
    if isinstance(records, Batch):
        return records
    return batch_of_table(records, schema) if _is_frame(records) else batch_of_mappings(records, schema)


def _schema_of(records: Any, label_column: str | None, ignored: Sequence[str]) -> Schema:
    from oddflow.sources.tables.inference import infer_schema
    from oddflow.sources.tables.survey import pieces_of_frame, pieces_of_mappings, survey

    pieces = pieces_of_frame(records) if _is_frame(records) else pieces_of_mappings(records)
    return infer_schema(survey(pieces), label_column, ignored)
