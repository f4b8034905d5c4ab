"""Why a record is suspicious: the features furthest from its prototype, and the nearest known attack."""

from itertools import pairwise

import numpy as np

from oddflow.data.arrays import Floats, Ints, kernel
from oddflow.data.batch import Batch
from oddflow.data.verdicts import Reason
from oddflow.model.bundle import Bundle, Fitted
from oddflow.model.encoding import Encoder
from oddflow.model.nearest import nearest, table_of

MAX_REASONS = 3
LEAST_SHARE = 0.1  # of the squared distance, for any reason but the first
# Nearer than this to its prototype, a record alerts because that whole kind of traffic is rare.
# It is then explained against the commonest kind.
LEAST_DISTANCE = 1.0


class Explainer:
    def __init__(self, bundle: Bundle, fitted: Fitted) -> None:
        self._schema, self._names = bundle.schema, np.array(bundle.schema.encoded_names, object)
        self._feature_of = bundle.encoder.feature_of
        self._prototypes = fitted.detector.prototypes
        self._commonest = int(fitted.baseline.quotas.argmax())
        self._expected = _in_own_units(self._prototypes, bundle.encoder)
        self._attack_table = table_of(bundle.attack_centres)
        self._families = np.array(bundle.attack_families, object)

    def reasons(self, batch: Batch, rows: Floats, prototypes: Ints, chosen: Ints) -> list[list[Reason]]:
        """For each chosen row, its reasons, strongest first."""
        found = np.empty((3, MAX_REASONS * len(chosen)), np.int64)
        ends, numbers = np.zeros(len(chosen) + 1, np.int64), np.empty(found.shape[1])
        model = self._prototypes, self._commonest, self._feature_of
        _rank_features(batch.numbers, rows, prototypes, chosen, *model, found, numbers, ends)
        row_of, against, features = found[:, : ends[-1]]
        values = numbers[: len(features)].tolist()
        first_category = batch.numbers.shape[1]
        for at in (features >= first_category).nonzero()[0].tolist():
            categories = self._schema.canonical(batch.kinds[batch.kind_of.item(row_of.item(at))])
            values[at] = categories[features.item(at) - first_category]
        reasons = list(
            map(Reason, self._names[features].tolist(), values, self._expected[against, features].tolist())
        )
        return [reasons[start:end] for start, end in pairwise(ends.tolist())]

    def families(self, rows: Floats) -> list[str | None]:
        if not len(self._families):
            return [None] * len(rows)
        return list(self._families[nearest(rows, self._attack_table)[1]].tolist())


def _in_own_units(prototypes: Floats, encoder: Encoder) -> np.ndarray:
    """Each prototype as the values that an analyst would read."""
    numbers = encoder.decode(prototypes)
    columns = [np.where(abs(numbers) < 10, numbers.round(2), numbers.round()).astype(object)]
    for feature in range(encoder.numbers, len(encoder.schema.features)):
        own = np.flatnonzero(encoder.feature_of == feature)
        columns.append(np.array(encoder.column_names, object)[own[prototypes[:, own].argmax(axis=1)], None])
    return np.hstack(columns)


@kernel
def _rank_features(
    numbers: Floats,
    rows: Floats,
    prototype_of: Ints,
    chosen: Ints,
    prototypes: Floats,
    commonest: int,
    feature_of: Ints,
    found: Ints,
    values: Floats,
    ends: Ints,
) -> None:
    parts, count = np.empty(feature_of[-1] + 1, np.float32), 0
    for at, index in enumerate(chosen):
        against = prototype_of[index]
        total = _split_distance(numbers[index], rows[index], prototypes[against], feature_of, parts)
        if total < LEAST_DISTANCE:
            against = commonest
            total = _split_distance(numbers[index], rows[index], prototypes[against], feature_of, parts)
        for rank in range(MAX_REASONS):
            feature = int(np.argmax(parts))
            if parts[feature] <= (LEAST_SHARE * total if rank else -1):
                break
            found[0, count], found[1, count], found[2, count] = index, against, feature
            values[count] = numbers[index, min(feature, numbers.shape[1] - 1)]
            parts[feature] = -1
            count += 1
        ends[at + 1] = count


@kernel
def _split_distance(
    numbers: Floats, row: Floats, prototype: Floats, feature_of: Ints, parts: Floats
) -> float:
    """Each feature's part of the squared distance. One that is missing, or as expected, is no reason."""
    total = 0.0
    for column in range(len(numbers)):
        parts[column] = -1 if np.isnan(numbers[column]) else (row[column] - prototype[column]) ** 2
        total += max(parts[column], 0)
    column = len(numbers)
    for feature in range(len(numbers), len(parts)):
        part, own, usual = np.float32(0), column, column
        while column < len(row) and feature_of[column] == feature:
            part += (row[column] - prototype[column]) ** 2
            own = column if row[column] else own
            usual = column if prototype[column] > prototype[usual] else usual
            column += 1
        parts[feature] = part if own != usual else 0
        total += parts[feature]
    return total
