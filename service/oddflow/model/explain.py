"""Why a record is suspicious: the features furthest from its prototype, and the nearest known attack."""

import numpy as np

from oddflow.data.arrays import Floats, Ints, kernel
from oddflow.data.batch import Batch
from oddflow.data.verdicts import Reason
from oddflow.model.bundle import Bundle, Fitted
from oddflow.model.encoding import Encoder
from oddflow.model.nearest import distances, first_smallest, scratch, table_of

MAX_REASONS = 3
LEAST_SHARE = 0.1  # of the squared distance, for any reason but the first
# Nearer than this to its prototype, a record alerts because that whole kind of traffic is rare.
# It is then explained against the commonest kind.
LEAST_DISTANCE = 1.0


class Explainer:
    def __init__(self, bundle: Bundle, fitted: Fitted) -> None:
        prototypes, commonest = fitted.detector.prototypes, int(fitted.baseline.quotas.argmax())
        self._model = prototypes, commonest, bundle.encoder.feature_of, table_of(bundle.attack_centres)
        self._schema, self._expected = bundle.schema, _in_own_units(prototypes, bundle.encoder).tolist()
        self._families = [*bundle.attack_families, None]

    def explain(
        self, batch: Batch, rows: Floats, prototypes: Ints, chosen: Ints
    ) -> list[tuple[str | None, list[Reason]]]:
        """For each chosen row, the family of the nearest known attack, and its reasons, strongest first."""
        each_row = np.empty((3, len(chosen)), np.int64)
        each_reason, values = (
            np.empty((2, MAX_REASONS * len(chosen)), np.int64),
            np.empty(MAX_REASONS * len(chosen)),
        )
        given = batch.numbers, batch.kind_of, rows, prototypes, chosen
        count = _rank_features(*given, *self._model, each_row, each_reason, values)
        names, expected, families = self._schema.encoded_names, self._expected, self._families
        numbers, canonical, kinds = batch.numbers.shape[1], self._schema.canonical, batch.kinds
        reasons = [
            Reason(
                names[feature],
                value if feature < numbers else canonical(kinds[int(value)])[feature - numbers],
                expected[against][feature],
            )
            for against, feature, value in zip(
                *each_reason[:, :count].tolist(), values[:count].tolist(), strict=True
            )
        ]
        return [(families[attack], reasons[a:b]) for attack, a, b in zip(*each_row.tolist(), strict=True)]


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
    kind_of: Ints,
    rows: Floats,
    prototype_of: Ints,
    chosen: Ints,
    prototypes: Floats,
    commonest: int,
    feature_of: Ints,
    attacks: Floats,
    each_row: Ints,
    each_reason: Ints,
    values: Floats,
) -> int:
    """A column of `each_row` has its nearest attack or -1, and where its reasons start and end.

    One of `each_reason` has the prototype and the feature; a category's value is its kind. It counts them.
    """
    parts, columns = np.empty(feature_of[-1] + 1, np.float32), scratch(attacks)
    to_attacks = np.empty(attacks.shape[1], np.float32)
    count = 0
    for at, index in enumerate(chosen):
        against = prototype_of[index]
        total = _split_distance(numbers[index], rows[index], prototypes[against], feature_of, parts)
        if total < LEAST_DISTANCE:
            against = commonest
            total = _split_distance(numbers[index], rows[index], prototypes[against], feature_of, parts)
        each_row[0, at], each_row[1, at] = -1, count
        if len(to_attacks):
            distances(rows[index], attacks, columns, to_attacks)
            each_row[0, at] = first_smallest(to_attacks)
        for rank in range(MAX_REASONS):
            feature = int(np.argmax(parts))
            if parts[feature] <= (LEAST_SHARE * total if rank else -1):
                break
            each_reason[0, count], each_reason[1, count] = against, feature
            values[count] = numbers[index, feature] if feature < numbers.shape[1] else kind_of[index]
            count, parts[feature] = count + 1, -1
        each_row[2, at] = count
    return count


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
