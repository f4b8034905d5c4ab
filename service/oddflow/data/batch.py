"""Records in columns: the form in which they pass from every reader to the engine."""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import nan
from operator import itemgetter
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from msgspec.structs import astuple

from oddflow.data.arrays import Floats, Ints
from oddflow.data.errors import RecordError
from oddflow.data.kdd import KDD
from oddflow.data.records import Context, Record, record_type
from oddflow.data.schema import Categories, Schema, Source

Item = TypeVar("Item")


@lru_cache(maxsize=64)
class _Places:
    """Where a schema's numbers and categories stand among a record's values."""

    def __init__(self, schema: Schema) -> None:
        self.numbers = [schema.names.index(name) for name in schema.numeric_names]
        self.categories = [schema.names.index(name) for name in schema.category_names]
        self._numbers_of, self.categories_of = _picker(self.numbers), _picker(self.categories)
        self._pack = struct.Struct(f"{len(self.numbers)}d").pack

    def packed_numbers(self, values: tuple[Any, ...]) -> bytes:
        try:
            return self._pack(*self._numbers_of(values))
        except struct.error:
            return self._pack(*[nan if number is None else number for number in self._numbers_of(values)])


def _picker(places: list[int]) -> Callable[[tuple[Any, ...]], tuple[Any, ...]]:
    return itemgetter(*places) if len(places) > 1 else lambda values: tuple(values[at] for at in places)


class BadRow(NamedTuple):
    position: int  # how many good rows of the batch come before it
    line: int
    error: RecordError


@dataclass(slots=True)
class Batch:
    numbers: Floats  # rows x numeric features; NaN is a missing value
    kinds: Sequence[Categories]  # the combinations of categorical values that occur
    kind_of: Ints  # each row's index into `kinds`
    ids: Sequence[str | None]
    labels: Sequence[str | None]
    sources: Sequence[Source]
    contexts: Sequence[Context | None]
    synthetic: Sequence[bool]
    bad_rows: Sequence[BadRow] = ()
    schema: Schema = KDD  # what the columns are; `sources` says which kind of model they suit

    @classmethod
    def of(cls, records: Sequence[Record], bad_rows: Sequence[BadRow] = (), schema: Schema = KDD) -> Self:
        """The records are of one schema. `schema` counts only if there are none."""
        schema = records[0].schema if records else schema
        places, features = _Places(schema), len(schema.features)
        packed = bytearray()
        kinds, extras = [], []
        for values in map(astuple, records):
            packed += places.packed_numbers(values)
            kinds.append(places.categories_of(values))
            extras.append(values[features:])
        ids, labels, sources, contexts, synthetic = zip(*extras, strict=True) if extras else [()] * 5
        numbers = np.ndarray((len(kinds), len(places.numbers)), np.float64, packed)
        kind_of = np.arange(len(kinds))
        return cls(numbers, kinds, kind_of, ids, labels, sources, contexts, synthetic, bad_rows, schema)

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
        source: Source | None = None,
        schema: Schema = KDD,
    ) -> Self:
        rows = len(numbers)
        nothing = [None] * rows
        return cls(
            numbers,
            kinds,
            kind_of,
            ids or nothing,
            labels or nothing,
            [source or schema.default_source] * rows,
            contexts or nothing,
            [False] * rows,
            schema=schema,
        )

    @classmethod
    def parse(
        cls,
        numbered: Iterable[tuple[int, Item]],
        parse: Callable[[Item, Schema], Record],
        schema: Schema = KDD,
    ) -> Self:
        """Parse numbered items; one that fails becomes a bad row and the rest go on."""
        records: list[Record] = []
        bad_rows = []
        for line, item in numbered:
            try:
                records.append(parse(item, schema))
            except RecordError as error:
                bad_rows.append(BadRow(len(records), line, error.with_traceback(None)))
        return cls.of(records, bad_rows, schema)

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
            schema=self.schema,
        )

    def take(self, rows: Ints) -> "Batch":
        chosen = rows.tolist()
        columns: list[Any] = [
            [column[row] for row in chosen]
            for column in (self.ids, self.labels, self.sources, self.contexts, self.synthetic)
        ]
        return Batch(self.numbers[rows], self.kinds, self.kind_of[rows], *columns, schema=self.schema)  # type: ignore[misc]

    @classmethod
    def joined(cls, batches: Iterable["Batch"]) -> Self:
        whole: list[Batch] = list(batches) or [cls.of([])]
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
        numbers = np.concatenate([batch.numbers for batch in whole])
        return cls(numbers, list(kinds), kind_of, *columns, schema=whole[0].schema)  # type: ignore[misc]

    def pieces(self, size: int) -> Iterator["Batch"]:
        return (self[start : start + size] for start in range(0, len(self), size))

    def record(self, row: int) -> Record:
        return self[row : row + 1].records()[0]

    def records(self) -> list[Record]:
        schema, places, struct = self.schema, _Places(self.schema), record_type(self.schema)
        table = np.empty((len(self), len(schema.features)), object)
        table[:, places.numbers] = np.where(np.isnan(self.numbers), np.array(None), self.numbers)
        kinds = [schema.canonical(self.kinds[kind]) for kind in self.kind_of.tolist()]
        table[:, places.categories] = np.array(kinds, object).reshape(len(self), len(places.categories))
        rows = zip(
            table.tolist(), self.ids, self.labels, self.sources, self.contexts, self.synthetic, strict=True
        )
        return [
            struct(*values, id=name, label=label, source=source, context=context, synthetic=synthetic)
            for values, name, label, source, context, synthetic in rows
        ]


class OneRow:
    """A batch of one record's features, refilled for each record. A new one costs as much as scoring it."""

    def __init__(self, schema: Schema) -> None:
        numbers, self._places = np.zeros((1, len(schema.numeric))), _Places(schema)
        self._bytes = numbers.data.cast("B")
        self._batch = Batch.of_columns(numbers, [], np.zeros(1, int), schema=schema)

    def holding(self, record: Record) -> Batch:
        values, batch = astuple(record), self._batch
        self._bytes[:] = self._places.packed_numbers(values)
        batch.kinds = (self._places.categories_of(values),)
        return batch
