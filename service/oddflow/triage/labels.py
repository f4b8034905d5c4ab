"""Which label, if any, covers a record. The nearest one in reach decides."""

import ipaddress
import math
import time
from collections.abc import Iterable, Sequence
from functools import lru_cache

import msgspec
import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask
from oddflow.data.records import Context, Record
from oddflow.model.nearest import find_covering, table_of
from oddflow.triage.addresses import is_address, texts_in
from oddflow.triage.items import Label
from oddflow.triage.space import EncodedSpace


def in_force(labels: Iterable[Label], now: float) -> list[Label]:
    """Newest first. A later ruling on the same example and scope replaces an earlier one."""
    kept: dict[object, Label] = {}
    for label in sorted(labels, key=lambda label: label.created, reverse=True):
        if label.undone is None and (label.expires is None or now < label.expires):
            kept.setdefault((label.incident or label.id, label.scope), label)
    return list(kept.values())


class Coverage:
    """An index over the labels in force. It never changes; a new set of labels gets a new one."""

    def __init__(self, labels: Sequence[Label], space: EncodedSpace) -> None:
        usable = [label for label in labels if space.holds(label.example)]
        rows = space.encode([label.example for label in usable])
        newest: dict[object, int] = {}
        for at, label in enumerate(usable):
            newest.setdefault((rows[at].tobytes(), label.scope, label.example.synthetic), at)
        self.labels = [usable[at] for at in newest.values()]
        self.next_expiry = min((label.expires for label in labels if label.expires), default=math.inf)
        # The last entry answers for the index -1: no label.
        self.is_attack = np.array([label.label == "attack" for label in self.labels] + [False])
        self._table = table_of(rows[list(newest.values())])
        synthetic = np.array([label.example.synthetic for label in self.labels], bool)
        reach = np.array([label.reach for label in self.labels], np.float32)
        # Labels on demo traffic reach only demo traffic, and the reverse.
        self._reaches = np.where([~synthetic, synthetic], reach, np.float32(-1))
        self._scoped = np.array([bool(label.scope) for label in self.labels], bool)
        self._within: dict[ipaddress.IPv4Network | ipaddress.IPv6Network, list[int]] = {}
        for at, label in enumerate(self.labels):
            for block in label.scope:
                self._within.setdefault(ipaddress.ip_network(block), []).append(at)
        self._scopes_of = lru_cache(maxsize=4096)(self._find_scopes)

    def find(self, rows: Floats, contexts: Sequence[Context | None], synthetic: Mask) -> Ints:
        """Each row's index into `labels`, or -1."""
        found = np.full(len(rows), -1, np.int32)
        if self.labels:
            reaches: Floats = self._reaches
            group_of: Ints = synthetic.astype(np.int64)
            if self._within:
                reaches, group_of = self._scoped_reaches(contexts, synthetic)
            find_covering(rows, self._table, reaches, group_of, found)
        return found

    def _scoped_reaches(self, contexts: Sequence[Context | None], synthetic: Mask) -> tuple[Floats, Ints]:
        """Rows that are in the same scopes form a group, which sees only the labels that may cover it."""
        groups: dict[tuple[bool, frozenset[int]], int] = {}
        group_of = []
        for context, demo in zip(contexts, synthetic.tolist(), strict=True):
            scopes = frozenset[int]().union(*(self._scopes_of(text) for _, text in texts_in(context or {})))
            group_of.append(groups.setdefault((demo, scopes), len(groups)))
        reaches = np.empty((len(groups), len(self.labels)), np.float32)
        for (demo, scopes), group in groups.items():
            hidden = self._scoped.copy()
            hidden[list(scopes)] = False
            reaches[group] = np.where(hidden, -1, self._reaches[int(demo)])
        return reaches, np.array(group_of, np.int64)

    def _find_scopes(self, text: str) -> frozenset[int]:
        if not is_address(text):
            return frozenset()
        address = ipaddress.ip_address(text)
        return frozenset(at for block, labels in self._within.items() if address in block for at in labels)


def training_examples(labels: Iterable[Label]) -> list[Record]:
    """A bundle knows neither addresses nor time, so it takes only unconditional labels on real traffic."""
    return [
        msgspec.structs.replace(label.example, label=label.label)
        for label in in_force(labels, time.time())
        if not (label.scope or label.expires or label.example.synthetic)
    ]
