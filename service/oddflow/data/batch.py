"""Records in columns: the form in which they pass from every reader to the engine."""

import struct
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, count, starmap
from math import isnan
from operator import attrgetter
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from msgspec.structs import astuple

from oddflow.data.arrays import Floats, Ints
from oddflow.data.errors import RecordError
from oddflow.data.fields import check_categories
from oddflow.data.kdd import KDD
from oddflow.data.records import (
    MAX_CONTEXT_BYTES,
    Context,
    Record,
    Text,
    json_renames_label,
    parse_loosely,
    parse_record,
    parse_valid,
    record_type,
    to_json,
)
from oddflow.data.schema import Categories, Schema, Source

Item = TypeVar("Item")


@lru_cache(maxsize=64)
class _Places:
    """Where a schema's numbers and categories stand among a record's values."""

    def __init__(self, schema: Schema) -> None:
        self.numbers = np.array([schema.names.index(name) for name in schema.numeric_names], np.intp)
        self.categories = [schema.names.index(name) for name in schema.category_names]
        fields = record_type(schema).__struct_fields__
        self.categories_of = _picker([fields[at] for at in self.categories])
        # Packing every value is quicker than picking the numbers. "?" takes anything, in a number's room.
        self._width = len(fields)
        self._pack = struct.Struct(
            "".join("d" if at in self.numbers else "?7x" for at in range(self._width))
        ).pack

    def number_table(self, records: Sequence[Record]) -> Floats:
        shape = len(records), self._width
        try:
            table = np.ndarray(shape, np.float64, b"".join(starmap(self._pack, map(astuple, records))))
        except struct.error:  # some are missing
            values = np.fromiter(chain.from_iterable(map(astuple, records)), object).reshape(shape)
            return values.take(self.numbers, 1).astype(np.float64)
        return table.take(self.numbers, 1)

    def fill(self, row: Floats, record: Record) -> None:
        try:
            np.frombuffer(self._pack(*astuple(record))).take(self.numbers, None, row, "clip")
        except struct.error:
            row[:] = self.number_table([record])[0]


def _picker(fields: list[str]) -> Callable[[Record], tuple[Any, ...]]:
    return (
        attrgetter(*fields) if fields[1:] else lambda record: tuple(getattr(record, each) for each in fields)
    )


def _coded(listed: Iterable[Categories]) -> tuple[list[Categories], Ints]:
    """Each kind once, and the index of each that was listed."""
    index: dict[Categories, int] = defaultdict(count().__next__)
    kind_of = np.frombuffer(array("q", [index[kind] for kind in listed]), np.int64)
    return list(index), kind_of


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
        places = _Places(schema)
        return cls(
            places.number_table(records),
            *_coded(map(places.categories_of, records)),
            [each.id for each in records],
            [each.label for each in records],
            [each.source for each in records],
            [each.context for each in records],
            [each.synthetic for each in records],
            bad_rows,
            schema,
        )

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

    @classmethod
    def of_json(cls, texts: Sequence[Text], lines: Iterable[int], schema: Schema = KDD) -> Self:
        """As `parse` with `parse_record`, and quicker. `lines` numbers the texts."""
        if texts and json_renames_label(texts[0], schema):
            return cls.parse(zip(lines, texts, strict=False), parse_loosely, schema)
        if batch := cls.of_valid(parse_valid(texts, schema)):
            return batch
        return cls.parse(zip(lines, texts, strict=False), parse_record, schema)

    @classmethod
    def of_valid(cls, records: Sequence[Record]) -> Self | None:
        """Of records that were only decoded. None if there are none, or one fails the other checks."""
        batch = cls.of(records)
        try:
            for kind in batch.kinds:
                check_categories(kind, batch.schema)
        except RecordError:
            return None
        largest = max(map(len, map(to_json, filter(None, batch.contexts))), default=0)
        return batch if records and largest <= MAX_CONTEXT_BYTES else None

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
        *columns, listed = (
            list(chain.from_iterable(map(attrgetter(name), whole)))
            for name in ("ids", "labels", "sources", "contexts", "synthetic", "kinds")
        )
        kinds, index = _coded(listed)
        starts = np.cumsum([0, *(len(batch.kinds) for batch in whole[:-1])]).repeat(list(map(len, whole)))
        kind_of = index[np.concatenate([batch.kind_of for batch in whole]) + starts]
        numbers = np.concatenate([batch.numbers for batch in whole])
        return cls(numbers, kinds, kind_of, *columns, schema=whole[0].schema)  # type: ignore[misc, arg-type]

    def pieces(self, size: int) -> Iterator["Batch"]:
        return (self[start : start + size] for start in range(0, len(self), size))

    def record(self, row: int) -> Record:
        values: list[Any] = [None if isnan(number) else number for number in self.numbers[row].tolist()]
        categories = self.schema.canonical(self.kinds[self.kind_of.item(row)])
        for at, value in zip(_Places(self.schema).categories, categories, strict=True):
            values.insert(at, value)
        return record_type(self.schema)(
            *values,
            id=self.ids[row],
            label=self.labels[row],
            source=self.sources[row],
            context=self.contexts[row],
            synthetic=self.synthetic[row],
        )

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
    """A batch of one record, refilled for each. A new one costs as much as scoring it."""

    def __init__(self, schema: Schema) -> None:
        numbers, self._places = np.zeros((1, len(schema.numeric))), _Places(schema)
        self._row = numbers[0]
        self.batch = Batch.of_columns(numbers, [], np.zeros(1, int), schema=schema)

    def take_features(self, record: Record) -> Batch:
        self._places.fill(self._row, record)
        self.batch.kinds = (self._places.categories_of(record),)
        return self.batch

    def take_the_rest(self, record: Record) -> Batch:
        batch = self.batch
        batch.ids, batch.labels, batch.sources = (record.id,), (record.label,), (record.source,)
        batch.contexts, batch.synthetic = (record.context,), (record.synthetic,)
        return batch
