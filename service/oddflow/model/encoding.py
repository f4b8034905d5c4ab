"""Records to vectors: compress heavy tails, scale by the spread of normal traffic, one-hot the categories.

Nothing is centred. Distances do not care, and zeros stay zeros, which keeps the vectors sparse.
"""

import struct
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Self

import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask, kernel
from oddflow.data.batch import Batch
from oddflow.data.schema import Categories, Schema
from oddflow.data.values import UNSEEN

MIN_CATEGORY_ROWS = 5
MAX_CATEGORIES = 100


class Encoder:
    """The columns are the schema's numbers, then each category's known values and one for the rest."""

    def __init__(
        self, schema: Schema, weights: Floats, vocabularies: Sequence[Sequence[str]], observed: Mask
    ) -> None:
        self.schema, self.numbers = schema, len(schema.numeric)
        self.weights = weights  # one for each encoded column; zero leaves it out
        self.vocabularies = vocabularies  # the known values of each categorical feature
        self.observed = observed  # the numeric features that the training source could give
        self.column_names = [
            *schema.numeric_names,
            *(name for known in vocabularies for name in (*known, UNSEEN)),
        ]
        sizes = [1] * self.numbers + [len(known) + 1 for known in vocabularies]
        if (len(sizes), sum(sizes), self.numbers) != (len(schema.features), len(weights), len(observed)):
            raise ValueError("its schema does not fit its encoding")
        self.feature_of = np.repeat(np.arange(len(sizes)), sizes)  # each column's feature
        self._compressed = _compressed(schema)
        self.arrays = self._compressed, weights, observed  # for `encode_rows`
        self._starts = np.cumsum(sizes)[self.numbers - 1 : -1].tolist()
        self._indexes = [{name: at for at, name in enumerate(known)} for known in vocabularies]
        self._pack_columns = struct.Struct(f"{len(vocabularies)}q").pack
        self.columns_of = lru_cache(maxsize=4096)(self._look_up)

    @classmethod
    def fit(cls, normal: Batch, others: Sequence[Batch], schema: Schema) -> Self:
        """Scales come from normal traffic; the known categories from all of it."""
        values = np.ma.masked_invalid(compress(normal.numbers, schema))
        observed = values.count(axis=0) > 0
        spread = np.maximum(values.std(axis=0).filled(1.0), schema.least_spread)
        columns = [observed * np.array([feature.weight for feature in schema.numeric]) / spread]
        vocabularies = _frequent_categories([normal, *others], schema)
        for feature, known in zip(schema.categorical, vocabularies, strict=True):
            columns.append(np.array([feature.weight] * len(known) + [schema.unseen_weight]))
        return cls(schema, np.concatenate(columns), vocabularies, observed)

    def restricted_to(self, names: Collection[str]) -> "Encoder":
        kept = np.array([name in names for name in self.schema.encoded_names])
        return Encoder(self.schema, self.weights * kept[self.feature_of], self.vocabularies, self.observed)

    @property
    def width(self) -> int:
        return len(self.weights)

    def encode(self, batch: Batch, typical: Floats) -> tuple[Floats, int]:
        """The vectors, and how many had missing values. Those take them from the nearest of `typical`."""
        columns_of_kind = np.frombuffer(b"".join(map(self.columns_of, batch.kinds)), np.int64)
        rows = np.zeros((len(batch.numbers), len(self.weights)), np.float32)
        return rows, encode_rows(
            batch.numbers, columns_of_kind, len(batch.kinds), batch.kind_of, *self.arrays, typical, rows
        )

    def encode_complete(self, batch: Batch) -> Floats:
        """The vectors of rows that have no missing values."""
        return self.encode(batch, np.zeros((1, self.width), np.float32))[0]

    def typical(self, batch: Batch) -> Floats:
        """Rows to impute from: some complete ones, or failing that the median of what was given."""
        complete = np.flatnonzero(~np.isnan(batch.numbers[:, self.observed]).any(axis=1))
        if len(complete):
            return self.encode_complete(batch.take(complete[:: len(complete) // 512 + 1]))
        middle = np.ma.median(np.ma.masked_invalid(batch.numbers), axis=0).filled(0)
        return self.encode_complete(Batch.of_columns(middle[None], batch.kinds, batch.kind_of[:1]))

    def decode(self, rows: Floats) -> Floats:
        """The numeric features of encoded rows, in their own units."""
        values = self.unscale(rows[..., : self.numbers])
        return np.where(self._compressed, np.copysign(np.expm1(abs(values)), values), values)

    def unscale(self, numbers: Floats) -> Floats:
        scales = self.weights[: self.numbers]
        return numbers / np.where(scales > 0, scales, np.inf)

    def _look_up(self, categories: Categories) -> bytes:
        parts = zip(self._starts, self._indexes, self.schema.canonical(categories), strict=True)
        return self._pack_columns(*(start + index.get(name, len(index)) for start, index, name in parts))


def compress(numbers: Floats, schema: Schema) -> Floats:
    return np.where(_compressed(schema), np.copysign(np.log1p(abs(numbers)), numbers), numbers)


def _compressed(schema: Schema) -> Mask:
    return np.array([not feature.is_fraction for feature in schema.numeric])


def _frequent_categories(batches: Sequence[Batch], schema: Schema) -> list[list[str]]:
    counts: list[Counter[str]] = [Counter() for _ in schema.categorical]
    for batch in batches:
        for kind, rows in Counter(batch.kind_of.tolist()).items():
            for counter, name in zip(counts, schema.canonical(batch.kinds[kind]), strict=True):
                counter[name] += rows
    return [
        sorted(name for name, rows in counter.most_common(MAX_CATEGORIES) if rows >= MIN_CATEGORY_ROWS)
        for counter in counts
    ]


# Counts are mostly small whole numbers, and looking one up is several times faster than log1p.
_LOG1P = np.log1p(np.arange(1024))


@kernel
def encode_rows(
    numbers: Floats,
    columns_of_kind: Ints,
    kinds: int,
    kind_of: Ints,
    compressed: Mask,
    weights: Floats,
    observed: Mask,
    typical: Floats,
    rows: Floats,
) -> int:
    incomplete, categories = 0, len(columns_of_kind) // max(kinds, 1)
    for index in range(len(numbers)):
        row, missing = rows[index], False
        for column in range(numbers.shape[1]):
            value = numbers[index, column]
            if np.isnan(value):
                missing |= observed[column]
                continue
            if compressed[column]:
                whole = int(min(abs(value), len(_LOG1P) - 1))
                value = _LOG1P[whole] if whole == value else np.copysign(np.log1p(abs(value)), value)
            row[column] = value * weights[column]
        for feature in range(categories):
            column = columns_of_kind[categories * kind_of[index] + feature]
            row[column] = weights[column]
        if missing:
            incomplete += 1
            _impute(row, numbers[index], typical)
    return incomplete


@kernel
def _impute(row: Floats, numbers: Floats, typical: Floats) -> None:
    known = np.empty(len(row), np.float32)
    for column in range(len(row)):
        known[column] = column >= len(numbers) or not np.isnan(numbers[column])
    best, least = 0, np.float32(np.inf)
    for candidate in range(len(typical)):
        distance = np.float32(0)
        for column in range(len(row)):
            distance += known[column] * (row[column] - typical[candidate, column]) ** 2
        if distance < least:
            best, least = candidate, distance
    for column in range(len(numbers)):
        if not known[column]:
            row[column] = typical[best, column]
