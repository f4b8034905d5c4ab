"""Which label, if any, covers a record. Of those that name its ends, the nearest one in reach decides.

Each label measures on the record's own values, with the weights that it was given under. So a new model
changes nothing about how far it reaches.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask, kernel
from oddflow.data.batch import Batch
from oddflow.data.context import Ends, ends_of
from oddflow.data.examples import under
from oddflow.data.schema import Categories
from oddflow.model.encoding import compress
from oddflow.model.nearest import first_smallest
from oddflow.triage.encoded import EncodedSpace
from oddflow.triage.labels import Label, service_features


class Coverage:
    """An index over the labels in force, newest first. It never changes; other labels get a new one."""

    def __init__(self, labels: Sequence[Label], space: EncodedSpace) -> None:
        usable = [label for label in labels if _covers_records(label, space)]
        common = [label for label in usable if not label.cover.names_ends]
        self.labels = common + [label for label in usable if label.cover.names_ends]
        # The last entry answers for the index -1: no label.
        self.is_attack = np.array([label.label == "attack" for label in self.labels] + [False])
        self._common, self._reaches = len(common), Reaches(self.labels, space)
        self._by_address: dict[str | None, list[int]] = {}  # under None: those that name no single address
        for at, label in enumerate(self.labels[len(common) :], len(common)):
            named = label.cover.hosts or label.cover.peers
            for address in named if named and not label.scope else [None]:
                self._by_address.setdefault(address, []).append(at)
        self._naming = lru_cache(maxsize=16384)(self._find_naming)

    def find(self, batch: Batch, synthetic: Mask, flagged: Mask) -> Ints:
        """Each row's index into `labels`, or -1. `flagged` says which rows are over the threshold."""
        found = np.empty(len(synthetic), np.int32)
        found.fill(-1)
        if self.labels:
            named = list(map(self._naming, map(ends_of, batch.contexts))) if self._by_address else []
            if self._common or any(named):
                self._reaches.nearest(batch, synthetic, flagged, self._common, named, found)
        return found

    def find_earlier(self, batch: Batch, synthetic: Mask, flagged: Mask, times: Sequence[float]) -> Ints:
        """As `find`, among the labels that were given before each row's time."""
        found, created = np.full(len(times), -1, np.int32), np.array([each.created for each in self.labels])
        common = np.arange(self._common, dtype=np.int32).tobytes()
        named = (np.frombuffer(self._naming(ends_of(each)) + common, np.int32) for each in batch.contexts)
        earlier = [each[created[each] < time].tobytes() for each, time in zip(named, times, strict=True)]
        self._reaches.nearest(batch, synthetic, flagged, 0, earlier, found)
        return found

    def _find_naming(self, ends: Ends | None) -> bytes:
        if ends is None:
            return b""
        near = {at for key in (None, ends.source, ends.destination) for at in self._by_address.get(key, ())}
        naming = [at for at in sorted(near) if self.labels[at].cover.holds(ends)]
        return np.array(naming, np.int32).tobytes() if naming else b""


def _covers_records(label: Label, space: EncodedSpace) -> bool:
    """A ruling with no example says nothing of what records look like, so it can only make them alert."""
    if label.example is None:
        return label.label == "attack" and label.cover.names_ends
    return not label.draw and space.holds(label.example)


RAISING_SHARE = 1 / 3
_OUT_OF_REACH = np.float32(1e30)
_ROUNDING = 0.01  # so that labels on one example tie


class Reaches:
    def __init__(self, labels: Sequence[Label], space: EncodedSpace) -> None:
        """The space must hold their examples. A label with none reaches every record of its protocol."""
        self._schema = schema = space.bundle.schema
        alike = [at for at, label in enumerate(labels) if label.example]
        records = [read for each in labels if each.example and (read := under(schema, each.example))]
        examples, numbers = Batch.of(records, (), schema), len(schema.numeric)
        weights = np.zeros((len(labels), len(schema.features)), np.float32)
        for at in alike:
            weights[at] = _weights(tuple((labels[at].scales or space.scales).items()), schema.encoded_names)
        centres = np.zeros((len(labels), numbers), np.float32)
        centres[alike] = np.nan_to_num(compress(examples.numbers, schema))
        squared = weights[:, :numbers] ** 2

        # What it costs to differ in a category. A "normal" never reaches another protocol or service.
        protocol, service = service_features(schema)
        names, costs = schema.category_names, 2 * weights[:, numbers:] ** 2
        is_normal = np.array([label.label == "normal" for label in labels], bool)
        costs[np.ix_(is_normal, np.array([name in (protocol, service) for name in names], bool))] = (
            _OUT_OF_REACH
        )
        kinds, of_examples = [], (schema.canonical(examples.kinds[at]) for at in examples.kind_of)
        for at, label in enumerate(labels):
            if label.example:
                kinds.append(next(of_examples))
            else:
                kinds.append(tuple((name == protocol and label.cover.protocol) or "" for name in names))
                costs[at] = [_OUT_OF_REACH * bool(value) for value in kinds[-1]]
        self._code_of = {value: code for code, value in enumerate(set(chain(*kinds)))}
        codes = np.array([[self._code_of[value] for value in kind] for kind in kinds]).reshape(costs.shape)

        # A row for each kind of record: real or demo, and over the threshold or under it.
        reaches = np.full((len(labels), 4), -1, np.float32)
        for at, label in enumerate(labels):
            first = 2 * label.is_synthetic
            reaches[at, first], reaches[at, first + 1] = label.reach, _quiet_reach(label)
        base = (squared * centres**2).sum(axis=1, keepdims=True)
        numeric = np.hstack([squared, -2 * squared * centres, base])
        self._compressed = np.array([not feature.is_fraction for feature in schema.numeric])
        self._numeric, self._costs, self._reaches = (
            np.ascontiguousarray(each.T) for each in (numeric, costs, reaches)
        )
        self._codes = np.ascontiguousarray(codes.T, np.int32)
        self._codes_of = lru_cache(maxsize=4096)(self._find_codes)

    def nearest(
        self, batch: Batch, synthetic: Mask, flagged: Mask, common: int, named: Sequence[bytes], found: Ints
    ) -> None:
        """Every row may have the first `common` labels. `named`, unless empty, packs each row's others."""
        codes = np.frombuffer(b"".join(map(self._codes_of, batch.kinds)), np.int32)
        others, sizes = np.frombuffer(b"".join(named), np.int32), np.array(list(map(len, named)), np.int64)
        records = (
            np.ascontiguousarray(batch.numbers),
            codes,
            batch.kind_of.astype(np.int64),
            synthetic,
            flagged,
        )
        tables = self._compressed, self._numeric, self._codes, self._costs, self._reaches
        _find_nearest(*records, common, others, sizes, *tables, found)

    def _find_codes(self, kind: Categories) -> bytes:
        codes = [self._code_of.get(value, -1) for value in self._schema.canonical(kind)]
        return np.array(codes, np.int32).tobytes()


def _quiet_reach(label: Label) -> float:
    """An "attack" that names no address could raise benign look-alikes anywhere, so it keeps closer."""
    return label.reach * (RAISING_SHARE if label.label == "attack" and not label.cover.names_ends else 1)


@lru_cache(maxsize=64)
def _weights(scales: tuple[tuple[str, float], ...], names: tuple[str, ...]) -> Floats:
    by_name = dict(scales)
    return np.array([by_name.get(name, 0) for name in names], np.float32)


@kernel
def _find_nearest(
    numbers: Floats,
    codes_of_kind: Ints,
    kind_of: Ints,
    synthetic: Mask,
    flagged: Mask,
    common: int,
    others: Ints,
    sizes: Ints,
    compressed: Mask,
    numeric: Floats,
    codes: Ints,
    costs: Floats,
    reaches: Floats,
    found: Ints,
) -> None:
    """Of labels that are equally near, one that names the row's ends wins, and then the first."""
    values, out = np.empty(len(compressed), np.float32), np.empty(max(common, 1), np.float32)
    end = 0
    for row in range(len(numbers)):
        start, end = end, end + (sizes[row] // 4 if len(sizes) else 0)
        if not common and start == end:
            continue
        for column, value in enumerate(numbers[row]):
            if value and compressed[column]:
                value = np.copysign(np.log1p(abs(value)), value)
            values[column] = 0 if np.isnan(value) else value
        own = codes_of_kind[len(codes) * kind_of[row] : len(codes) * (kind_of[row] + 1)]
        reach, nearest = reaches[2 * synthetic[row] + (not flagged[row])], _OUT_OF_REACH
        for label in others[start:end]:
            _distances(values, own, numeric, codes, costs, reach, np.int64(label), out[:1])
            if out[0] < nearest:
                found[row], nearest = label, out[0]
        if common:
            _distances(values, own, numeric, codes, costs, reach, np.int64(0), out)
            best = first_smallest(out)
            if out[best] < nearest:
                found[row] = best


@kernel
def _distances(
    values: Floats,
    own: Ints,
    numeric: Floats,
    codes: Ints,
    costs: Floats,
    reach: Floats,
    first: np.int64,
    out: Floats,
) -> None:
    """Squared, to `len(out)` labels from `first`. Multiplied out, only the values that are not zero count."""
    labels = slice(first, first + len(out))
    base = numeric[-1, labels]
    for at in range(len(out)):
        out[at] = base[at]
    for column, value in enumerate(values):
        if value:
            squares, products = numeric[column, labels], numeric[len(values) + column, labels]
            for at in range(len(out)):
                out[at] += (squares[at] * value + products[at]) * value
    for category, code in enumerate(own):
        their, cost = codes[category, labels], costs[category, labels]
        for at in range(len(out)):
            out[at] += cost[at] if their[at] != code else np.float32(0)
    limit = reach[labels]
    for at in range(len(out)):
        distance = out[at] if out[at] > _ROUNDING else np.float32(0)
        out[at] = distance if distance <= limit[at] else _OUT_OF_REACH
