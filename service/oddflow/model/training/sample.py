"""A bounded random sample of a training stream, by label."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddflow.data.arrays import Floats, Ints
from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError
from oddflow.data.kdd import KDD, schema_for
from oddflow.data.schema import ORIGIN_OF, Categories, Source
from oddflow.data.truth import canonical_label
from oddflow.model.bundle import Regime

BASELINE_ROWS = 120_000
ROWS_PER_ATTACK = 1000
MAX_ATTACK_TYPES = 64


class SampledRows(NamedTuple):
    numbers: Floats
    kind_of: Ints
    keys: Floats  # random; the smallest stay, which samples uniformly
    places: Ints  # in the stream, from 0
    ids: NDArray[Any]
    contexts: NDArray[Any]

    @classmethod
    def of(cls, batch: Batch, kind_of: Ints, keys: Floats, first_place: int) -> "SampledRows":
        ids, contexts = (np.fromiter(column, object, len(batch)) for column in (batch.ids, batch.contexts))
        return cls(batch.numbers, kind_of, keys, first_place + np.arange(len(batch)), ids, contexts)

    def take(self, index: Ints | slice) -> "SampledRows":
        return SampledRows(*(column[index] for column in self))  # type: ignore[arg-type]


class Sample:
    """Rows keep their order. The label None stands for unlabelled rows."""

    def __init__(self, batches: Iterable[Batch], seed: int, ignore_labels: bool = False) -> None:
        self.counts: Counter[str | None] = Counter()
        self._sources: Counter[Source] = Counter()
        self._kinds: dict[Categories, int] = {}
        self._parts: dict[str | None, list[SampledRows]] = {}
        random = np.random.default_rng(seed)
        self._read_as = KDD
        for batch in batches:
            self._read_as = batch.schema
            self._sources.update(batch.sources)
            known = np.array([self._kinds.setdefault(kind, len(self._kinds)) for kind in batch.kinds], int)
            if len({ORIGIN_OF[source] for source in self._sources}) > 1:
                raise OddflowError(
                    "the input mixes ready-made records with log-derived ones; train on one kind"
                )
            rows = SampledRows.of(batch, known[batch.kind_of], random.random(len(batch)), self.counts.total())
            names = {
                label: None if ignore_labels else self._name(label) for label in dict.fromkeys(batch.labels)
            }
            codes = {name: code for code, name in enumerate(dict.fromkeys(names.values()))}
            code_of = np.array([codes[names[label]] for label in batch.labels])
            for name, code in codes.items():
                self._add(name, rows.take(np.flatnonzero(code_of == code)))
        self.kinds = list(self._kinds)
        self.source = self._sources.most_common(1)[0][0] if self._sources else self._read_as.default_source
        self.schema = schema_for(self.source, self._read_as)

    @property
    def attack_types(self) -> list[str]:
        return sorted(name for name in self.counts if name is not None and name != "normal")

    def rows(self, name: str | None) -> SampledRows:
        empty = SampledRows.of(Batch.of([], (), self._read_as), np.empty(0, int), np.empty(0), 0)
        rows = joined([empty, *self._parts.get(name, [])])
        return rows.take(np.sort(np.argsort(rows.keys)[: _limit(name)]))

    @property
    def regime(self) -> Regime:
        if self.counts[None] > self.counts["normal"]:
            return "unlabelled"
        return "labelled" if self.attack_types else "normal-only"

    @cached_property
    def baseline(self) -> SampledRows:
        """The rows to learn normal traffic from."""
        rows = joined([self.rows("normal"), *[self.rows(None)] * (self.regime == "unlabelled")])
        return rows.take(np.argsort(rows.places))

    def batch(self, rows: SampledRows) -> Batch:
        ids, contexts = rows.ids.tolist(), rows.contexts.tolist()
        columns = rows.numbers, self.kinds, rows.kind_of
        return Batch.of_columns(*columns, ids=ids, contexts=contexts, source=self.source, schema=self.schema)

    def _name(self, label: str | None) -> str | None:
        name = canonical_label(label)
        if name not in (None, "normal", *self.counts) and len(self.counts) >= MAX_ATTACK_TYPES:
            name = "attack"
        self.counts[name] += 0
        return name

    def _add(self, name: str | None, rows: SampledRows) -> None:
        self.counts[name] += len(rows.keys)
        parts = self._parts.setdefault(name, [])
        parts.append(rows)
        if sum(len(part.keys) for part in parts) > 1.5 * _limit(name) or len(parts) > 256:
            parts[:] = [self.rows(name)]


def joined(parts: Sequence[SampledRows]) -> SampledRows:
    return SampledRows(*map(np.concatenate, zip(*parts, strict=True)))


def _limit(name: str | None) -> int:
    return BASELINE_ROWS if name in (None, "normal") else ROWS_PER_ATTACK
