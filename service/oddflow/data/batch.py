"""Records in columns: the form in which they pass from every reader to the engine."""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import nan
from operator import itemgetter
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from msgspec.structs import astuple

from oddflow.data.arrays import Floats, Ints
from oddflow.data.errors import RecordError
from oddflow.data.kdd import CATEGORY_NAMES, NAMES, NUMERIC_NAMES, Categories, canonical
from oddflow.data.records import ConnectionRecord, Context, Record, Source

Item = TypeVar("Item")

_NUMBER_PLACES = np.array([NAMES.index(name) for name in NUMERIC_NAMES])
_CATEGORY_PLACES = np.array([NAMES.index(name) for name in CATEGORY_NAMES])
_numbers_of, _categories_of = itemgetter(*_NUMBER_PLACES.tolist()), itemgetter(*_CATEGORY_PLACES.tolist())
_pack = struct.Struct(f"{len(NUMERIC_NAMES)}d").pack


def _packed_numbers(values: tuple[Any, ...]) -> bytes:
    try:
        return _pack(*_numbers_of(values))
    except struct.error:
        return _pack(*[nan if number is None else number for number in _numbers_of(values)])


class BadRow(NamedTuple):
    position: int  # how many good rows of the batch come before it
    line: int
    error: RecordError


@dataclass(slots=True)
class Batch:
    numbers: Floats  # rows x 38; NaN is a missing value
    kinds: Sequence[Categories]  # the combinations of protocol, service and flag that occur
    kind_of: Ints  # each row's index into `kinds`
    ids: Sequence[str | None]
    labels: Sequence[str | None]
    sources: Sequence[Source]
    contexts: Sequence[Context | None]
    synthetic: Sequence[bool]
    bad_rows: Sequence[BadRow] = ()

    @classmethod
    def of(cls, records: Sequence[Record], bad_rows: Sequence[BadRow] = ()) -> Self:
        packed = bytearray()
        kinds, extras = [], []
        for values in map(astuple, records):
            packed += _packed_numbers(values)
            kinds.append(_categories_of(values))
            extras.append(values[len(NAMES) :])
        ids, labels, sources, contexts, synthetic = zip(*extras, strict=True) if extras else [()] * 5
        numbers = np.ndarray((len(kinds), len(NUMERIC_NAMES)), np.float64, packed)
        return cls(numbers, kinds, np.arange(len(kinds)), ids, labels, sources, contexts, synthetic, bad_rows)

    @classmethod
    def of_columns(
        cls,
        numbers: Floats,
        kinds: Sequence[Categories],
        kind_of: Ints,
        *,
        ids: Sequence[str | None] = (),
        labels: Sequence[str | None] = (),
        contexts: Sequence[Context | None] = (),
        source: Source = "kdd",
    ) -> Self:
        rows = len(numbers)
        nothing = [None] * rows
        return cls(
            numbers,
            kinds,
            kind_of,
            ids or nothing,
            labels or nothing,
            [source] * rows,
            contexts or nothing,
            [False] * rows,
        )

    @classmethod
    def parse(cls, numbered: Iterable[tuple[int, Item]], parse: Callable[[Item], Record]) -> Self:
        """Parse numbered items; one that fails becomes a bad row and the rest go on."""
        records: list[Record] = []
        bad_rows = []
        for line, item in numbered:
            try:
                records.append(parse(item))
            except RecordError as error:
                bad_rows.append(BadRow(len(records), line, error.with_traceback(None)))
        return cls.of(records, bad_rows)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice) -> "Batch":
        return Batch(
            self.numbers[rows],
            self.kinds,
            self.kind_of[rows],
            self.ids[rows],
            self.labels[rows],
            self.sources[rows],
            self.contexts[rows],
            self.synthetic[rows],
        )

    def take(self, rows: Ints) -> "Batch":
        chosen = rows.tolist()
        columns: list[Any] = [
            [column[row] for row in chosen]
            for column in (self.ids, self.labels, self.sources, self.contexts, self.synthetic)
        ]
        return Batch(self.numbers[rows], self.kinds, self.kind_of[rows], *columns)

    @classmethod
    def joined(cls, batches: Iterable["Batch"]) -> Self:
        whole: list[Batch] = [cls.of([]), *batches]
        starts = np.cumsum([0, *(len(batch.kinds) for batch in whole)])
        columns: list[Any] = [
            [value for batch in whole for value in getattr(batch, name)]
            for name in ("ids", "labels", "sources", "contexts", "synthetic")
        ]
        kinds: dict[Categories, int] = {}
        index = np.array(
            [kinds.setdefault(kind, len(kinds)) for batch in whole for kind in batch.kinds], np.int64
        )
        kind_of = index[
            np.concatenate([batch.kind_of + start for batch, start in zip(whole, starts, strict=False)])
        ]
        return cls(np.concatenate([batch.numbers for batch in whole]), list(kinds), kind_of, *columns)

    def pieces(self, size: int) -> Iterator["Batch"]:
        return (self[start : start + size] for start in range(0, len(self), size))

    def record(self, row: int) -> Record:
        return self[row : row + 1].records()[0]

    def records(self) -> list[Record]:
        table = np.empty((len(self), len(NAMES)), object)
        table[:, _NUMBER_PLACES] = np.where(np.isnan(self.numbers), np.array(None), self.numbers)
        kinds = [canonical(self.kinds[kind]) for kind in self.kind_of.tolist()]
        table[:, _CATEGORY_PLACES] = np.array(kinds, object).reshape(-1, len(CATEGORY_NAMES))
        rows = zip(
            table.tolist(), self.ids, self.labels, self.sources, self.contexts, self.synthetic, strict=True
        )
        return [
            ConnectionRecord(
                *values, id=name, label=label, source=source, context=context, synthetic=synthetic
            )
            for values, name, label, source, context, synthetic in rows
        ]


class OneRow:
    """A batch of one record's features, refilled for each record. A new one costs as much as scoring it."""

    def __init__(self) -> None:
        numbers = np.zeros((1, len(NUMERIC_NAMES)))
        self._bytes = numbers.data.cast("B")
        self._batch = Batch.of_columns(numbers, [], np.zeros(1, int))

    def holding(self, record: Record) -> Batch:
        values, batch = astuple(record), self._batch
        self._bytes[:] = _packed_numbers(values)
        batch.kinds = (_categories_of(values),)
        return batch
