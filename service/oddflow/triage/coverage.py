"""Which label, if any, covers a record. Of those that name its ends, the nearest one in reach decides."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from oddflow.data.arrays import Ints, Mask
from oddflow.data.batch import Batch
from oddflow.data.context import Ends, ends_of
from oddflow.triage.items import Label
from oddflow.triage.reach import Reaches
from oddflow.triage.space import EncodedSpace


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
