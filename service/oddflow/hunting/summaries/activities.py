"""An activity: the events that share a key, summed up over a stretch of about a day.

When a stretch ends, the row keeps who it was about and how much it usually does, and starts afresh.
"""

from typing import Any, NamedTuple

import numpy as np

from oddflow.data.addresses import Addresses
from oddflow.data.arrays import Floats, Ints, Mask, kernel
from oddflow.data.keyed import Keys, Rows, Table
from oddflow.data.times import DAY, HOUR
from oddflow.events.home import INBOUND

STEPS = 24  # of the timeline, whose step doubles as the stretch grows
SAMPLES = 14  # flows kept as examples; at least half as many once there are that many
LARGEST, LONGEST = SAMPLES, SAMPLES + 1  # two more, since a sentence may be about them

# A stretch ends after a day. A sparse one goes on, so that slow behaviours have time to show.
SPARSE_RECORDS, SPARSE_BYTES = 48, 1e7
LONGEST_STRETCH = 7 * DAY
FORGOTTEN_AFTER = 30 * DAY
# Most rows of a site that is open to the Internet are of addresses that knocked a few times, and went.
FEW_RECORDS, PASSERS_FORGOTTEN_AFTER = 5, 3 * DAY
LONGEST_FLOW = 365 * DAY  # a sensor that says more is wrong
PAST_KEPT = 0.9  # of the usual amounts, from one stretch to the next
CHECKED_GROWTH = 1.25
RUN_PAUSE = 600  # seconds
SPREAD = 8  # members that come within that time, and so mark where a scan began
AMOUNTS = ("records", "members", "src_bytes", "dst_bytes", "peak")  # each has a `past_` twin

_IDENTITY = [
    ("source", "u8"),  # the keys of machines
    ("destination", "u8"),
    ("src_ip", "u8", 2),  # as of the latest event
    ("dst_ip", "u8", 2),
    ("port", "u2"),
    ("protocol", "u1"),
    ("direction", "u1"),
]
_HISTORY = [
    *((f"past_{name}", "f4") for name in AMOUNTS),
    ("crowd", "f4"),  # among how many like it the latest flow was sent
    ("was_reported", "?"),
    ("was_telling", "?"),  # as no everyday finding
    ("earliest", "f8"),
    ("latest", "f8"),  # start of any flow
    ("previous", "f8"),  # the same, unless that one was far ahead of those after it
    ("lifetime", "f8", 3),  # records, bytes from the source and bytes to it
]
STRETCH = [
    ("opened", "f8"),  # the start of the flow that came first
    ("first", "f8"),
    ("end", "f8"),
    ("src_bytes", "f8"),
    ("dst_bytes", "f8"),
    ("records", "u4"),
    ("members", "u4"),  # distinct peers, ports or names, as the table has it
    ("new_members", "u4"),  # those never seen before
    ("probes", "u4"),
    ("peak", "u4"),  # the most records in one minute
    ("minute", "i4"),
    ("in_minute", "u4"),
    ("in_minute_before", "u4"),
    ("step", "f4"),
    ("timeline", "u4", STEPS),
    ("samples", "u4", LONGEST + 1),  # places in the pool of samples
    ("largest", "f4"),  # bytes, both ways
    ("largest_at", "f8"),
    ("run", "u4"),  # the latest events that came with no long pause
    ("run_at", "f8"),
    ("rush", "u4"),  # the longest such run
    ("rush_at", "f8"),
    ("spread", "u1"),  # members since `spread_at`; it stops at `SPREAD`, or once the row has twice as many
    ("spread_at", "f8"),
    ("longest", "f4"),  # seconds
    ("longest_at", "f8"),  # the start of the first flow that was about as long
    ("offered", "u4"),
    ("changed", "?"),  # since it was last judged for good
    ("checked", "f4"),  # its size at the last check
]


class Traffic(NamedTuple):
    """Events that are about a home host, as activities count them."""

    start: Floats
    duration: Floats
    src_bytes: Floats
    dst_bytes: Floats
    source: Keys
    destination: Keys
    src_ip: Addresses
    dst_ip: Addresses
    port: Ints
    protocol: Ints
    directions: Ints
    is_probe: Mask  # it got no answer, or carried nothing
    samples: Ints  # where the pool would keep it
    is_sampled: Mask  # set once any activity wants it kept


class RunningCounts(NamedTuple):
    """For each flow: its row, and that row's counts with the flow included."""

    at: Ints
    records: Ints
    members: Ints
    in_minute: Ints  # or in the minute before, if that had more
    previous: Floats  # the start of the row's flow before it; minus infinity if there was none


class Activities(Table):
    def __init__(
        self, capacity: int, kept: list[Any] | None = None, renewed: list[Any] | None = None
    ) -> None:
        """`kept` and `renewed` are further fields, which outlast a stretch or do not."""
        super().__init__([*_IDENTITY, *_HISTORY, *(kept or []), *STRETCH, *(renewed or [])], capacity)
        self._touched: list[Ints] | None = None  # the rows added to since the last check, while they are few

    def add(
        self, traffic: Traffic, chosen: Ints, keys: Keys, previous: Floats | None = None
    ) -> RunningCounts:
        """Add the chosen flows. `previous` is when each one's member was last seen, if members count."""
        at = self.place(keys)
        if self._touched is not None:
            self._touched = [*self._touched, at] if len(self._touched) < 8 else None
        records, members, in_minute = np.empty((3, len(at)), np.int64)
        progress = RunningCounts(at, records, members, in_minute, np.empty(len(at)))
        columns: Any = *traffic, *progress
        _add(self._rows, chosen, np.empty(0) if previous is None else previous, *columns)
        return progress

    def due(self, now: float) -> Ints:
        """The rows whose stretch is over."""
        at, columns = (
            np.empty(self.size, np.int64),
            map(self.column, ("opened", "latest", "records", "largest")),
        )
        return at[: _find_due(now, at, *columns)]

    def grown(self) -> Ints:
        """The rows that have grown by a quarter since this last returned them."""
        at = np.concatenate([np.arange(self.size * (self._touched is None)), *(self._touched or ())])
        self._touched, columns = [], map(self.column, ("records", "src_bytes", "dst_bytes", "checked"))
        return np.sort(at[: _keep_grown(at, *columns)])

    def remove(self, at: Ints) -> None:
        self._touched = None
        super().remove(at)

    def renew(self, at: Ints) -> None:
        """End these rows' stretches."""
        rows = self.rows
        for name in AMOUNTS:
            rows[f"past_{name}"][at] = np.maximum(PAST_KEPT * rows[f"past_{name}"][at], rows[name][at])
        first_renewed = rows.dtype.fields["opened"][1]  # type: ignore[index]
        rows.view(np.uint8).reshape(len(rows), rows.itemsize)[at, first_renewed:] = 0

    def forget_idle(self, now: float) -> None:
        rows = self.rows
        is_passer = (
            (rows["direction"] == INBOUND) & (rows["lifetime"][:, 0] <= FEW_RECORDS) & ~rows["was_reported"]
        )
        is_idle = now - rows["latest"] > np.where(is_passer, PASSERS_FORGOTTEN_AFTER, FORGOTTEN_AFTER)
        is_idle &= rows["records"] == 0
        if is_idle.sum() > self.size // 8:  # removing moves every row, so it waits until it is worth that
            self.remove(np.flatnonzero(is_idle))

    def least_worth_keeping(self, count: int) -> Ints:
        """One probe among millions goes first, and then whatever is small and long idle."""
        rows = self.rows
        size = 2 * np.log2(1 + rows["lifetime"][:, 0]) + np.log2(1 + rows["lifetime"][:, 1] / 1e5)
        idle_days = (np.median(rows["latest"]) - rows["latest"]) / DAY
        worth = size - np.log2(1 + rows["crowd"]) - 2 * np.clip(idle_days, -1, 7)
        return np.sort(np.argpartition(worth, min(count, len(worth) - 1))[:count])


@kernel
def _add(
    rows: Rows,
    chosen: Ints,
    member_seen: Floats,
    starts: Floats,
    durations: Floats,
    src_bytes: Floats,
    dst_bytes: Floats,
    sources: Keys,
    destinations: Keys,
    src_ips: Ints,
    dst_ips: Ints,
    ports: Ints,
    protocols: Ints,
    directions: Ints,
    is_probe: Mask,
    samples: Ints,
    is_sampled: Mask,
    at: Ints,
    records: Ints,
    members: Ints,
    in_minute: Ints,
    previous: Floats,
) -> None:
    for index, flow in enumerate(chosen):
        row, start = rows[at[index]], starts[flow]
        previous[index] = (row.previous or row.latest) if row.lifetime[0] else -np.inf
        is_late = previous[index] - HOUR <= start < previous[index]
        row.previous = previous[index] if is_late else start
        if not row.records or start >= row.latest:
            row.source, row.destination = sources[flow], destinations[flow]
            for half in range(2):
                row.src_ip[half], row.dst_ip[half] = src_ips[flow, half], dst_ips[flow, half]
        if not row.records or (row.records == 1 and start < row.opened - DAY):
            row.port, row.protocol, row.direction = ports[flow], protocols[flow], directions[flow]
            row.opened = row.first = row.end = row.latest = start
            row.earliest = row.earliest if row.lifetime[0] else start
            row.step = 1
        is_member = False
        if len(member_seen):
            is_member = member_seen[index] < row.opened or not row.records
            row.members += is_member
            row.new_members += member_seen[index] == -np.inf
        if is_member and row.spread < SPREAD and row.members <= 2 * SPREAD:
            if not row.spread or start - row.spread_at > RUN_PAUSE:
                row.spread, row.spread_at = 0, start
            row.spread += 1
        sent = src_bytes[flow] if src_bytes[flow] > 0 else 0.0
        received = dst_bytes[flow] if dst_bytes[flow] > 0 else 0.0
        row.records += 1
        row.probes += is_probe[flow]
        row.src_bytes += sent
        row.dst_bytes += received
        row.lifetime[0] += 1
        row.lifetime[1] += sent
        row.lifetime[2] += received
        if not row.run or start - row.latest > RUN_PAUSE:
            row.run, row.run_at = 0, start
        row.run += 1
        if row.run > row.rush:
            row.rush, row.rush_at = row.run, row.run_at
        row.first, row.latest = min(row.first, start), max(row.latest, start)
        row.end = max(row.end, start + (min(durations[flow], LONGEST_FLOW) if durations[flow] > 0 else 0.0))
        row.changed = True
        _count_in_time(row, start)
        if (is_member or not len(member_seen)) and _sample(row, samples[flow]):
            is_sampled[flow] = True
        if not len(member_seen) and sent + received > 2 * row.largest:
            row.largest, row.samples[LARGEST], is_sampled[flow] = sent + received, samples[flow], True
            row.largest_at = start
        if not len(member_seen) and durations[flow] > row.longest:
            if durations[flow] > 1.25 * row.longest:
                row.longest_at = start
            row.longest, row.samples[LONGEST], is_sampled[flow] = durations[flow], samples[flow], True
        records[index], members[index] = row.records, row.members
        in_minute[index] = max(row.in_minute, row.in_minute_before)


@kernel
def _find_due(now: float, at: Ints, opened: Floats, latest: Floats, records: Ints, largest: Floats) -> int:
    found = 0
    for row in range(len(at)):
        age = now - opened[row]
        is_dense = records[row] >= SPARSE_RECORDS or largest[row] >= SPARSE_BYTES
        is_over = is_dense or now - latest[row] >= DAY or age >= LONGEST_STRETCH
        if records[row] and age >= DAY and is_over:
            at[found] = row
            found += 1
    return found


@kernel
def _keep_grown(at: Ints, records: Ints, src_bytes: Floats, dst_bytes: Floats, checked: Floats) -> int:
    found = 0
    for row in at:
        size = records[row] + src_bytes[row] / 1e6 + dst_bytes[row] / 1e8
        if size > CHECKED_GROWTH * checked[row]:
            at[found], checked[row] = row, size
            found += 1
    return found


@kernel
def _count_in_time(row: Any, start: float) -> None:
    minute = np.int32(min(start / 60, 2e9))
    if not row.minute - 60 <= minute <= row.minute or row.records == 1:
        row.in_minute_before = row.in_minute * (minute == row.minute + 1)
        row.minute, row.in_minute = minute, 0
    row.in_minute += minute == row.minute
    row.peak = max(row.peak, row.in_minute)
    while start - row.opened >= STEPS * row.step:
        row.step *= 2
        for step in range(STEPS):
            row.timeline[step] = (
                row.timeline[2 * step] + row.timeline[2 * step + 1] if 2 * step < STEPS else 0
            )
    row.timeline[int(max(start - row.opened, 0.0) / row.step)] += 1


@kernel
def _sample(row: Any, sample: int) -> bool:
    """Keep every first, second, fourth... flow that is offered, so that the samples span the stretch."""
    number, shift = np.int64(row.offered), 0
    row.offered += 1
    while number >> shift >= SAMPLES:
        shift += 1
    if number & ((1 << shift) - 1):
        return False
    if shift and number >> shift == SAMPLES // 2:
        for place in range(SAMPLES):
            row.samples[place] = row.samples[2 * place] if 2 * place < SAMPLES else 0
    row.samples[number >> shift] = sample
    return True
