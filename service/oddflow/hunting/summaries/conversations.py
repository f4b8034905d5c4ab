"""A conversation: the flows from one address to one peer and port, with their rhythm and sizes."""

from typing import Any

import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask, kernel
from oddflow.data.keyed import Keys, Rows
from oddflow.events.flows import Flows
from oddflow.hunting.summaries.activities import Activities, RunningCounts, Traffic

# Gaps between starts are counted in half octaves, from one second to a day and a half.
GAP_BINS = 34
GAP_EDGES = 2 ** (np.arange(GAP_BINS + 1) / 2)

ALIKE = 1.15  # two sizes within this factor are alike
ATTEMPT_SECONDS, ATTEMPT_BYTES = 60, 20_000  # a login that fails is over within these
SOME_ATTEMPTS = 6
ODD_P_VALUE = 0.002

_KEPT = [
    ("name", "u8"),  # the key of the peer's name, or 0
    ("domain", "u8"),
    ("seen", "f8", 2),  # the latest exchange and the latest probe, or 0
    ("past_attempts", "f4"),
    ("is_named", "?"),
    ("has_long_queries", "?"),
    ("had_exchanges", "?"),  # in an earlier stretch
]
_RENEWED = [
    ("gaps", "u2", GAP_BINS),
    ("company", "u4"),  # its host's flows on this port in the minute in which it began
    ("longest", "f4"),  # seconds
    ("open_seconds", "f4"),
    ("src_packets", "f4"),
    ("sizes", "f4", 2),  # of the two flows before
    ("alike", "u4"),  # flows that sent about as much as one of the two before
    ("attempts", "u4"),  # those of them that were short, small and answered
    ("odd", "u4"),
    ("least_p_value", "f4"),
]


class Conversations(Activities):
    def __init__(self, capacity: int) -> None:
        super().__init__(capacity, _KEPT, _RENEWED)
        self._trying: set[int] | None = None

    def follow(self, traffic: Traffic, keys: Keys, flows: Flows) -> tuple[RunningCounts, Floats]:
        """Add flows. For each: when its conversation last had one of its kind, probe or exchange."""
        progress, seen = self.add(traffic, np.arange(len(flows)), keys), np.empty(len(flows))
        columns = flows.start, flows.duration, flows.src_bytes, flows.src_packets
        arrays = progress.at, progress.records, progress.previous, traffic.is_probe, is_brief(flows)
        arguments: Any = *columns, *arrays, flows.p_value, seen
        _follow(self._rows, *arguments)
        if self._trying is not None:
            self._trying.update(progress.at[self.rows["attempts"][progress.at] >= SOME_ATTEMPTS].tolist())
        return progress, seen

    def trying(self) -> Ints:
        """Every row that has some attempts, now or before; and a few that had."""
        if self._trying is None:
            tries = np.maximum(self.rows["attempts"], self.rows["past_attempts"])
            self._trying = set(np.flatnonzero(tries >= SOME_ATTEMPTS).tolist())
        return np.fromiter(self._trying, np.int64)

    def remove(self, at: Ints) -> None:
        self._trying = None
        super().remove(at)

    def renew(self, at: Ints) -> None:
        rows = self.rows
        rows["past_attempts"][at] = rows["attempts"][at]
        rows["had_exchanges"][at] |= rows["probes"][at] < rows["records"][at]
        super().renew(at)


def is_brief(flows: Flows) -> Mask:
    """Whether each flow is as short and small as a failed login."""
    is_small = (flows.src_bytes > 0) & (flows.src_bytes + flows.dst_bytes < ATTEMPT_BYTES)
    return np.asarray(is_small & ~(flows.duration > ATTEMPT_SECONDS))


@kernel
def _follow(
    rows: Rows,
    starts: Floats,
    durations: Floats,
    src_bytes: Floats,
    src_packets: Floats,
    at: Ints,
    records: Ints,
    previous: Floats,
    is_probe: Mask,
    is_brief: Mask,
    p_values: Floats,
    seen: Floats,
) -> None:
    for index, start in enumerate(starts):
        row, kind, gap = rows[at[index]], int(is_probe[index]), start - previous[index]
        seen[index] = row.seen[kind] if row.seen[kind] else -np.inf
        row.seen[kind] = max(row.seen[kind], start, 1e-9)
        if records[index] > 1 and gap >= 1:  # a late flow has no gap
            bin_ = min(int(2 * np.log2(gap)), GAP_BINS - 1)
            row.gaps[bin_] += row.gaps[bin_] < 65535
        duration, size = durations[index], src_bytes[index]
        if duration > 0:
            row.longest = max(row.longest, duration)
            row.open_seconds += duration
        row.src_packets += src_packets[index] if src_packets[index] > 0 else 1
        is_alike = False
        for before in range(min(records[index] - 1, 2)):
            is_alike |= row.sizes[before] / ALIKE <= size <= row.sizes[before] * ALIKE
        row.sizes[1], row.sizes[0] = row.sizes[0], size
        row.alike += is_alike
        row.attempts += is_alike and is_brief[index] and not kind
        if p_values[index] <= ODD_P_VALUE:
            row.least_p_value = min(row.least_p_value, p_values[index]) if row.odd else p_values[index]
            row.odd += 1
