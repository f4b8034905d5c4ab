"""Which label, if any, covers a record. Of those that name its ends, the nearest one in reach decides.

Each label measures distance on the record's own values, with the weights that it was given under. So a
new model changes nothing about how far it reaches.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask, kernel
from oddflow.data.batch import Batch
from oddflow.data.context import Ends, ends_of
from oddflow.data.examples import all_under
from oddflow.data.schema import Categories
from oddflow.model.encoding import compress
from oddflow.triage.cover import service_features
from oddflow.triage.items import Label
from oddflow.triage.space import EncodedSpace

_OUT_OF_REACH = 1e30
RAISING_SHARE = 1 / 3


class Coverage:
    """An index over the labels in force, newest first. It never changes; other labels get a new one."""

    def __init__(self, labels: Sequence[Label], space: EncodedSpace) -> None:
        self._schema = schema = space.bundle.schema
        alike = [label for label in labels if label.example and not label.draw and space.holds(label.example)]
        # A ruling with no example says nothing of what records look like, so it can only make them alert.
        by_ends = [
            each for each in labels if each.label == "attack" and each.cover.names_ends and not each.example
        ]
        self.labels = alike + by_ends
        # The last entry answers for the index -1: no label.
        self.is_attack = np.array([label.label == "attack" for label in self.labels] + [False])

        examples = Batch.of(all_under(schema, [each.example for each in alike if each.example]), (), schema)
        all_weights = np.zeros((len(self.labels), len(schema.features)), np.float32)
        for at, label in enumerate(alike):
            scales = label.scales or space.scales
            all_weights[at] = [scales.get(name, 0) for name in schema.encoded_names]
        numbers = len(schema.numeric)
        weights = np.ascontiguousarray(all_weights[:, :numbers])
        centres = np.zeros_like(weights)
        centres[: len(alike)] = np.nan_to_num(compress(examples.numbers, schema))
        compressed = np.array([not feature.is_fraction for feature in schema.numeric])

        # What it costs to differ in a category. A "normal" never reaches another protocol or service.
        protocol, service = service_features(schema)
        names = schema.category_names
        costs = 2 * all_weights[:, numbers:] ** 2
        is_limit = np.array([name in (protocol, service) for name in names], bool)
        costs[: len(alike)][np.ix_(~self.is_attack[: len(alike)], is_limit)] = _OUT_OF_REACH
        kinds = [schema.canonical(kind) for kind in examples.kinds]
        for at, label in enumerate(by_ends, len(alike)):
            kinds.append(tuple((name == protocol and label.cover.protocol) or "" for name in names))
            costs[at] = [_OUT_OF_REACH * bool(value) for value in kinds[-1]]
        self._code_of = {value: code for code, value in enumerate(set(chain(*kinds)))}
        codes = [[self._code_of[value] for value in kind] for kind in kinds]

        reaches = [(label.reach, _quiet_reach(label), label.is_synthetic) for label in self.labels]
        limits = np.array(reaches, np.float32).reshape(-1, 3)
        self._tables = (
            compressed,
            centres,
            weights,
            np.array(codes, np.int32).reshape(costs.shape),
            costs,
            limits,
        )
        self._index_ends()
        self._codes_of = lru_cache(maxsize=4096)(self._find_codes)
        self._candidates = lru_cache(maxsize=4096)(self._find_candidates)

    def find(self, batch: Batch, synthetic: Mask, flagged: Mask) -> Ints:
        """Each row's index into `labels`, or -1. `flagged` says which rows are over the threshold."""
        found = np.empty(len(synthetic), np.int32)
        found.fill(-1)
        if not self.labels:
            return found
        if len(self._unlimited) == len(self.labels):
            lists = [self._candidates(None)] * len(found)
        else:
            lists = list(map(self._candidates, map(ends_of, batch.contexts)))
        if any(lists):
            candidates, counts = (
                np.frombuffer(b"".join(lists), np.int32),
                np.array(list(map(len, lists))) // 4,
            )
            codes = np.frombuffer(b"".join(map(self._codes_of, batch.kinds)), np.int32)
            records = np.ascontiguousarray(batch.numbers), codes, batch.kind_of.astype(np.int64)
            _find_nearest(*records, synthetic, flagged, candidates, counts, *self._tables, found)
        return found

    def _index_ends(self) -> None:
        self._unlimited = [at for at, label in enumerate(self.labels) if not label.cover.names_ends]
        self._by_address: dict[str | None, list[int]] = {}  # under None: those that name no single address
        for at, label in enumerate(self.labels):
            if label.cover.names_ends:
                named = label.cover.hosts or label.cover.peers
                for address in named if named and not label.scope else [None]:
                    self._by_address.setdefault(address, []).append(at)

    def _find_candidates(self, ends: Ends | None) -> bytes:
        keys = {None, ends.source, ends.destination} if ends else ()
        near = {at for key in keys for at in self._by_address.get(key, ())}
        named = [at for at in near if ends and self.labels[at].cover.holds(ends)]
        if ends and not named:
            return self._candidates(None)
        return np.array(sorted(named + self._unlimited), np.int32).tobytes()

    def _find_codes(self, kind: Categories) -> bytes:
        codes = [self._code_of.get(value, -1) for value in self._schema.canonical(kind)]
        return np.array(codes, np.int32).tobytes()


def _quiet_reach(label: Label) -> float:
    """An "attack" that names no address could raise benign look-alikes anywhere, so it keeps closer."""
    return label.reach * (RAISING_SHARE if label.label == "attack" and not label.cover.names_ends else 1)


@kernel
def _find_nearest(
    numbers: Floats,
    codes_of_kind: Ints,
    kind_of: Ints,
    synthetic: Mask,
    flagged: Mask,
    candidates: Ints,
    candidate_counts: Ints,
    compressed: Mask,
    centres: Floats,
    weights: Floats,
    codes: Ints,
    costs: Floats,
    limits: Floats,
    found: Ints,
) -> None:
    """`limits` holds each label's reach over the threshold and under it, and if it is on demo traffic."""
    values, categories, end = np.empty(len(compressed), np.float32), codes.shape[1], 0
    for row in range(len(numbers)):
        start, end = end, end + candidate_counts[row]
        nearest, has_values = np.float32(np.inf), False
        for label in candidates[start:end]:
            distance, reach = np.float32(0), limits[label, 0 if flagged[row] else 1]
            for category in range(categories):
                if codes_of_kind[categories * kind_of[row] + category] != codes[label, category]:
                    distance += costs[label, category]
            if distance > reach or limits[label, 2] != synthetic[row]:
                continue
            if not has_values:
                has_values = True
                for column, value in enumerate(numbers[row]):
                    if value and compressed[column]:
                        value = np.copysign(np.log1p(abs(value)), value)
                    values[column] = 0 if np.isnan(value) else value
            for column in range(len(values)):
                distance += ((values[column] - centres[label, column]) * weights[label, column]) ** 2
            if distance <= reach and distance < nearest:
                found[row], nearest = label, distance
