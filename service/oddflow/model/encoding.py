"""Records to vectors: compress heavy tails, scale by the spread of normal traffic, one-hot the categories.

Nothing is centred. Distances do not care, and zeros stay zeros, which keeps the vectors sparse.
"""

import struct
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask, kernel
from oddflow.data.batch import Batch
from oddflow.data.kdd import CATEGORY_NAMES, ENCODED_NAMES, NUMERIC, NUMERIC_NAMES, Categories, canonical
from oddflow.data.records import Source

NUMBERS = len(NUMERIC)
COMPRESSED = np.array([not feature.is_fraction for feature in NUMERIC])
MIN_CATEGORY_ROWS = 5
MAX_CATEGORIES = 100
UNSEEN = "(unseen)"

_pack_columns = struct.Struct("3q").pack


class Weights(NamedTuple):
    """How much each kind of feature counts. `benchmarks/validation.py` compares the alternatives."""

    size: float  # duration and bytes
    window: float  # connection counts
    protocol: float
    service: float
    flag: float
    unseen: float  # a category that training did not have
    least_spread: float  # keeps a feature that hardly varies from drowning the rest


# In KDD records, sizes tell sessions apart, benign programs change port, and ICMP is rarely benign.
KDD_WEIGHTS = Weights(size=3, window=1, protocol=5, service=0.5, flag=2, unseen=2, least_spread=0.08)
# In one site's logs, sizes and the rates over small windows are noisy, and a new service is news.
LOG_WEIGHTS = Weights(size=1, window=1, protocol=2, service=5, flag=2, unseen=3, least_spread=0.5)


def weights_for(source: Source) -> Weights:
    return KDD_WEIGHTS if source == "kdd" else LOG_WEIGHTS


class Encoder:
    def __init__(self, weights: Floats, vocabularies: Sequence[Sequence[str]], observed: Mask) -> None:
        self.weights = weights  # one for each encoded column; zero leaves it out
        self.vocabularies = vocabularies  # the known values of each categorical feature
        self.observed = observed  # the numeric features that the training source could give
        self.column_names = [*NUMERIC_NAMES, *(name for known in vocabularies for name in (*known, UNSEEN))]
        sizes = [1] * NUMBERS + [len(known) + 1 for known in vocabularies]
        self.feature_of = np.repeat(np.arange(len(ENCODED_NAMES)), sizes)  # each column's feature
        self._starts = np.cumsum(sizes)[NUMBERS - 1 : -1].tolist()
        self._indexes = [{name: at for at, name in enumerate(known)} for known in vocabularies]
        self._columns = lru_cache(maxsize=4096)(self._look_up)

    @classmethod
    def fit(cls, normal: Batch, others: Sequence[Batch], weights: Weights) -> Self:
        """Scales come from normal traffic; the known categories from all of it."""
        values = np.ma.masked_invalid(compress(normal.numbers))
        observed = values.count(axis=0) > 0
        spread = np.maximum(values.std(axis=0).filled(1.0), weights.least_spread)
        by_kind = {"size": weights.size, "window": weights.window}
        columns = [observed * np.array([by_kind.get(feature.kind, 1.0) for feature in NUMERIC]) / spread]
        vocabularies = _frequent_categories([normal, *others])
        for weight, known in zip(
            (weights.protocol, weights.service, weights.flag), vocabularies, strict=True
        ):
            columns.append(np.array([weight] * len(known) + [weights.unseen]))
        return cls(np.concatenate(columns), vocabularies, observed)

    def restricted_to(self, names: Collection[str]) -> "Encoder":
        kept = np.array([name in names for name in ENCODED_NAMES])
        return Encoder(self.weights * kept[self.feature_of], self.vocabularies, self.observed)

    @property
    def width(self) -> int:
        return len(self.weights)

    def encode(self, batch: Batch, typical: Floats) -> tuple[Floats, int]:
        """The vectors, and how many had missing values. Those take them from the nearest of `typical`."""
        columns_of_kind = np.frombuffer(b"".join(map(self._columns, batch.kinds)), np.int64)
        rows = np.zeros((len(batch.numbers), len(self.weights)), np.float32)
        return rows, _encode(
            batch.numbers, columns_of_kind, batch.kind_of, self.weights, self.observed, typical, rows
        )

    def encode_complete(self, batch: Batch) -> Floats:
        """The vectors of rows that have no missing values."""
        return self.encode(batch, np.zeros((1, self.width), np.float32))[0]

    def decode(self, rows: Floats) -> Floats:
        """The numeric features of encoded rows, in their own units."""
        values = self.unscale(rows[..., :NUMBERS])
        return np.where(COMPRESSED, np.expm1(values), values)

    def unscale(self, numbers: Floats) -> Floats:
        scales = self.weights[:NUMBERS]
        return numbers / np.where(scales > 0, scales, np.inf)

    def _look_up(self, categories: Categories) -> bytes:
        parts = zip(self._starts, self._indexes, canonical(categories), strict=True)
        return _pack_columns(*(start + index.get(name, len(index)) for start, index, name in parts))


def compress(numbers: Floats) -> Floats:
    return np.where(COMPRESSED, np.log1p(numbers), numbers)


def _frequent_categories(batches: Sequence[Batch]) -> list[list[str]]:
    counts: list[Counter[str]] = [Counter() for _ in CATEGORY_NAMES]
    for batch in batches:
        for kind, rows in Counter(batch.kind_of.tolist()).items():
            for counter, name in zip(counts, canonical(batch.kinds[kind]), strict=True):
                counter[name] += rows
    return [
        sorted(name for name, rows in counter.most_common(MAX_CATEGORIES) if rows >= MIN_CATEGORY_ROWS)
        for counter in counts
    ]


# Counts are mostly small whole numbers, and looking one up is several times faster than log1p.
_LOG1P = np.log1p(np.arange(1024))


@kernel
def _encode(
    numbers: Floats,
    columns_of_kind: Ints,
    kind_of: Ints,
    weights: Floats,
    observed: Mask,
    typical: Floats,
    rows: Floats,
) -> int:
    incomplete = 0
    for index in range(len(numbers)):
        row, missing = rows[index], False
        for column in range(NUMBERS):
            value = numbers[index, column]
            if np.isnan(value):
                missing |= observed[column]
                continue
            if COMPRESSED[column]:
                whole = int(min(value, len(_LOG1P) - 1))
                value = _LOG1P[whole] if whole == value else np.log1p(value)
            row[column] = value * weights[column]
        for feature in range(3):
            column = columns_of_kind[3 * kind_of[index] + feature]
            row[column] = weights[column]
        if missing:
            incomplete += 1
            _impute(row, numbers[index], typical)
    return incomplete


@kernel
def _impute(row: Floats, numbers: Floats, typical: Floats) -> None:
    known = np.empty(len(row), np.float32)
    for column in range(len(row)):
        known[column] = column >= NUMBERS or not np.isnan(numbers[column])
    best, least = 0, np.float32(np.inf)
    for candidate in range(len(typical)):
        distance = np.float32(0)
        for column in range(len(row)):
            distance += known[column] * (row[column] - typical[candidate, column]) ** 2
        if distance < least:
            best, least = candidate, distance
    for column in range(NUMBERS):
        if not known[column]:
            row[column] = typical[best, column]
