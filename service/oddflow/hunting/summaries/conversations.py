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
    ("standing", "u1"),  # that of the name
    ("is_proxied", "?"),
    ("is_looked_up", "?"),
    ("signs", "u1"),
    ("client", "u8"),  # the key of the program that it was last seen to use, or 0
    ("has_long_queries", "?"),
    ("size_class", "u1"),
    ("example", "u8"),  # the key of its latest path, or with several peers, of its latest conversation
    ("had_exchanges", "?"),  # in an earlier stretch
]
_RENEWED = [
    ("gaps", "u2", GAP_BINS),
    ("company", "u4"),  # its host's flows on this port in the minute in which it began
    ("open_seconds", "f4"),
    ("src_packets", "f4"),
    ("sizes", "f4", 2),  # of the two flows before
    ("alike", "u4"),  # flows that sent about as much as one of the two before
    ("attempts", "u4"),  # those of them that were short, small and answered
    ("most_to_one", "u4"),  # where it has several peers
    ("odd", "u4"),
    ("least_p_value", "f4"),
]


class Conversations(Activities):
    def __init__(self, capacity: int) -> None:
        super().__init__(capacity, _KEPT, _RENEWED)
        self._trying: set[int] | None = None

    def follow(
        self,
        traffic: Traffic,
        chosen: Ints,
        keys: Keys,
        flows: Flows,
        member_seen: Floats | None = None,
    ) -> tuple[RunningCounts, Floats]:
        """Add the chosen flows. For each: when its row last had one of its kind, probe or exchange."""
        progress, seen = self.add(traffic, chosen, keys, member_seen), np.empty(len(chosen))
        columns = flows.start, flows.duration, flows.src_bytes, flows.src_packets, flows.p_value
        arrays = progress.at, progress.records, progress.previous, traffic.is_probe, is_brief(flows)
        arguments: Any = chosen, *columns, *arrays, seen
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
    chosen: Ints,
    starts: Floats,
    durations: Floats,
    src_bytes: Floats,
    src_packets: Floats,
    p_values: Floats,
    at: Ints,
    records: Ints,
    previous: Floats,
    is_probe: Mask,
    is_brief: Mask,
    seen: Floats,
) -> None:
    for index, flow in enumerate(chosen):
        row, start, kind = rows[at[index]], starts[flow], int(is_probe[flow])
        gap = start - previous[index]
        seen[index] = row.seen[kind] if row.seen[kind] else -np.inf
        row.seen[kind] = max(row.seen[kind], start, 1e-9)
        if records[index] > 1 and gap >= 1:  # a late flow has no gap
            bin_ = min(int(2 * np.log2(gap)), GAP_BINS - 1)
            row.gaps[bin_] += row.gaps[bin_] < 65535
        duration, size = durations[flow], src_bytes[flow]
        if duration > 0:
            row.open_seconds += duration
        row.src_packets += src_packets[flow] if src_packets[flow] > 0 else 1
        is_alike = False
        for before in range(min(records[index] - 1, 2)):
            is_alike |= row.sizes[before] / ALIKE <= size <= row.sizes[before] * ALIKE
        row.sizes[1], row.sizes[0] = row.sizes[0], size
        row.alike += is_alike
        row.attempts += is_alike and is_brief[flow] and not kind
        if p_values[flow] <= ODD_P_VALUE:
            row.least_p_value = min(row.least_p_value, p_values[flow]) if row.odd else p_values[flow]
            row.odd += 1
