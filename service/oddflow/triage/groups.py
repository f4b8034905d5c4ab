"""Groups of records as they are stored. They hold raw records, so they outlive any one model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias, TypeVar

import msgspec

from oddflow.data.context import Ends
from oddflow.data.examples import Example, HoldsExample
from oddflow.data.incidents import MOST_RECORD_IDS

MOST_KEPT = 1024  # sources, destinations and ports, of each
MOST_STEPS = 64  # of a timeline

# One record: its time, p-value, id and ends, and whether the threshold flagged it and whether it alerted.
Arrival: TypeAlias = tuple[float, float, str | None, Ends | None, bool, bool]
Key = TypeVar("Key")


class Tally(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """Tallies add up, whichever worker counted them. Times are the traffic's own where it has any."""

    first_seen: float
    last_seen: float
    records: int = 0
    alerts: int = 0
    suppressed: int = 0  # would have alerted, but for a label
    spread: float = 0.0  # the furthest member's squared distance from the example
    least_p_value: float = 1.0
    sources: dict[str, int] = {}
    destinations: dict[str, int] = {}
    ports: dict[int, int] = {}
    step: int = 1  # seconds, a power of two
    timeline: dict[int, int] = {}  # records, by the number of steps since 1970
    record_ids: dict[int, str] = {}  # by how many records came before

    @classmethod
    def of(cls, arrivals: Sequence[Arrival], spread: float) -> "Tally":
        times, p_values, ids, ends, flagged, anomaly = zip(*arrivals, strict=True)
        first, last, count, alerts = min(times), max(times), len(times), sum(anomaly)
        suppressed = 0 if flagged == anomaly else sum(map(bool.__gt__, flagged, anomaly))
        step = _step(first, last)
        if first // step == last // step:
            timeline = {int(first) // step: count}
        else:
            timeline = dict(Counter([int(time) // step for time in times]))
        sampled = {at: ids[at] for at in range(0, count, _stride(count)) if ids[at]}
        counts = _count_ends(ends) if ends[0] else ({}, {}, {})
        return cls(
            first, last, count, alerts, suppressed, spread, min(p_values), *counts, step, timeline, sampled
        )

    @property
    def flagged(self) -> int:
        """The records that alerted, or would have but for a label."""
        return self.alerts + self.suppressed

    def __add__(self, later: "Tally | None") -> "Tally":
        if later is None or not later.records:
            return self
        if not self.records:
            return later
        first, last = min(self.first_seen, later.first_seen), max(self.last_seen, later.last_seen)
        records, step = self.records + later.records, _step(first, last)
        stride = _stride(records)
        ids = self.record_ids | {at + self.records: name for at, name in later.record_ids.items()}
        if len(ids) > MOST_RECORD_IDS:
            earliest_in_stride = {at // stride: at for at in reversed(ids)}
            ids = {at: ids[at] for at in reversed(earliest_in_stride.values())}
        return Tally(
            first,
            last,
            records,
            self.alerts + later.alerts,
            self.suppressed + later.suppressed,
            max(self.spread, later.spread),
            min(self.least_p_value, later.least_p_value),
            _sum(self.sources, later.sources),
            _sum(self.destinations, later.destinations),
            _sum(self.ports, later.ports),
            step,
            _sum(self._timeline_in(step), later._timeline_in(step)),
            ids,
        )

    def _timeline_in(self, step: int) -> dict[int, int]:
        if step == self.step:
            return self.timeline
        coarser: dict[int, int] = {}
        for at, records in self.timeline.items():
            coarser[at * self.step // step] = coarser.get(at * self.step // step, 0) + records
        return coarser


def commonest(counts: Mapping[Key, int]) -> list[Key]:
    return sorted(counts, key=counts.__getitem__, reverse=True)


def _step(first: float, last: float) -> int:
    return 1 << (int(last - first) // (MOST_STEPS - 1)).bit_length()


def _stride(records: int) -> int:
    return 1 << ((records - 1) // MOST_RECORD_IDS).bit_length()


def _count_ends(ends: Sequence[Ends]) -> tuple[dict[str, int], dict[str, int], dict[int, int]]:
    sources: dict[str, int] = {}
    destinations: dict[str, int] = {}
    ports: dict[int, int] = {}
    counted = {ends[0]: len(ends)} if ends.count(ends[0]) == len(ends) else Counter(ends)
    for (source, destination, port), records in counted.items():
        if source:
            sources[source] = sources.get(source, 0) + records
        if destination:
            destinations[destination] = destinations.get(destination, 0) + records
        if port is not None:
            ports[port] = ports.get(port, 0) + records
    return _bounded(sources), _bounded(destinations), _bounded(ports)


def _sum(earlier: dict[Key, int], later: dict[Key, int]) -> dict[Key, int]:
    """The most recently counted keys come last."""
    if not later:
        return earlier
    total = earlier.copy()
    for key, count in later.items():
        total[key] = total.pop(key, 0) + count
    return _bounded(total)


def _bounded(counts: dict[Key, int]) -> dict[Key, int]:
    """Half the places go to the most recent keys, so that one which comes slowly can still reach the top."""
    if len(counts) <= MOST_KEPT:
        return counts
    keys = list(counts)
    recent = MOST_KEPT // 2
    older = sorted(keys[:-recent], key=counts.__getitem__, reverse=True)[: MOST_KEPT - recent]
    return {key: counts[key] for key in older + keys[-recent:]}


Kind: TypeAlias = Literal["alert", "near-miss", "audit"]
Pair: TypeAlias = tuple[str | None, str | None]  # a source and a destination; either may be MANY

MANY = "*"


class Draw(msgspec.Struct, frozen=True, gc=False):
    """The verdict on a record that was drawn at random for audit."""

    model: str
    detector: str
    anomaly: bool
    p_value: float
    overruled: bool  # feedback decided it, not the threshold
    measured: bool  # it came with its own label, and so is counted already
    weight: float = 100.0  # the records that it stands for; in state of schema 1, every draw stood for 100


class RecordGroup(HoldsExample, frozen=True, gc=False):
    """Alike records without addresses, or the alerts between one `pair`; and the record that came first.

    `reach` is a squared distance.
    """

    id: str
    example: Example
    p_value: float
    reach: float
    near_miss: bool
    born_labelled: bool = False
    draw: Draw | None = None
    pair: Pair | None = msgspec.field(default=None, name="story")


class GroupUpdate(msgspec.Struct, gc=False):
    """A group, and either what it gained since it was last stored or its total."""

    group: RecordGroup
    tally: Tally
    changed: float  # by the clock
    merged_into: str | None = None

    @property
    def kind(self) -> Kind:
        return "audit" if self.group.draw else "alert" if self.tally.flagged else "near-miss"
