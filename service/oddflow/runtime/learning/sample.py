"""A bounded random sample of the last week's flows, with their features.

Each flow draws a random key, and each hour keeps its flows with the smallest. So a flood, which is left out
of training later, displaces only its own hour. Flows stay whole, so that an incident which turns severe
tomorrow can still be taken out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np

from oddflow.data import addresses
from oddflow.data.arrays import Floats, Ints, Mask
from oddflow.data.batch import Batch
from oddflow.data.incidents import Incident
from oddflow.data.kdd import LOGS
from oddflow.data.times import HOUR
from oddflow.events.flows import Flows
from oddflow.features.derive import records_of
from oddflow.runtime.flows.delivery import Packed, pack, unpack

MOST_ROWS = 120_000
MOST_HOURS = 7 * 24
CROWDED_HOURS = 0.1  # the share of hours that may count for less than their traffic
HEADROOM = 1.5
MOST_PINNED_INCIDENTS, MOST_PINNED_ROWS = 100, 100


@dataclass(frozen=True)
class Rows:
    flows: Flows
    numbers: Floats  # the features, from the windows as they stood when the flow came
    keys: Floats

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> Self:
        return cls(
            Flows.joined([part.flows for part in parts]),
            np.concatenate([np.empty((0, len(LOGS.numeric)), np.float32), *(part.numbers for part in parts)]),
            np.concatenate([np.empty(0), *(part.keys for part in parts)]),
        )

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Ints | Mask | slice) -> "Rows":
        return Rows(self.flows[rows], self.numbers[rows], self.keys[rows])

    def batch(self) -> Batch:
        return records_of(self.flows, self.numbers.astype(np.float64))

    def of_incident(self, incident: Incident) -> Mask:
        """An incident lists only its main peers and ports; where it has more, any will do."""
        flows = self.flows
        first, last = incident.first_seen.timestamp() - HOUR, incident.last_seen.timestamp() + HOUR
        found = (flows.start >= first) & (flows.start <= last)
        if incident.ports and incident.port_count <= len(incident.ports):
            found &= np.isin(flows.dst_port, incident.ports)
        peers = incident.peers if incident.peer_count <= len(incident.peers) else []
        ends = [side for side in ([incident.host] if incident.host else [], peers) if side]
        rows = np.flatnonzero(found & bool(ends))
        for side in ends:
            wanted = addresses.from_texts(side)
            rows = rows[_among(flows.src_ip[rows], wanted) | _among(flows.dst_ip[rows], wanted)]
        found[:] = False
        found[rows] = True
        return found


class _Saved(msgspec.Struct):
    rows: list[tuple[dict[str, Packed], Packed, Packed]]  # the sample, then the pinned rows
    cutoffs: dict[int, float]
    seconds: float
    latest: float | None
    seen: int


class TrafficSample:
    def __init__(self) -> None:
        self.seconds = 0.0  # of traffic so far, in its own time
        self.latest: float | None = None
        self.pinned = Rows.joined([])  # of ruled attacks, which outlive the week
        self._parts: list[Rows] = []
        self._cutoffs: dict[int, float] = {}  # the largest key that each hour keeps
        self._seen = 0

    def __len__(self) -> int:
        return sum(map(len, self._parts))

    def add(self, flows: Flows, numbers_of: Callable[[Mask], Floats]) -> None:
        """`numbers_of` is called once, for the features of the flows that are kept."""
        self._advance(flows.start)
        keys = np.random.default_rng(self._seen).random(len(flows))
        self._seen += len(flows)
        kept = keys <= self._cutoffs_of(flows)
        self._parts.append(Rows(flows[kept], numbers_of(kept).astype(np.float32), keys[kept]))
        if len(self._parts) > 512 or len(self) > 1.5 * MOST_ROWS:
            self._thin()

    def rows(self) -> Rows:
        """In start order."""
        self._thin()
        return self._parts[0][np.argsort(self._parts[0].flows.start, kind="stable")]

    def evenly(self, rows: Rows) -> Mask:
        """Those that a sample at one rate would hold. A budget is a share of all flows, not of all hours."""
        cutoffs = [self._cutoffs[hour] for hour in np.unique(_hours(rows.flows)).tolist()]
        return rows.keys <= np.quantile(cutoffs or [1.0], CROWDED_HOURS, method="lower")

    def pin(self, attacks: Sequence[Incident]) -> None:
        """Keep some flows of each of these, and of no others, for as long as they are asked for."""
        rows = Rows.joined([self.pinned, *self._parts])
        rows = rows[np.unique(rows.keys, return_index=True)[1]]
        latest = sorted(attacks, key=lambda incident: incident.last_seen)[-MOST_PINNED_INCIDENTS:]
        chosen = [np.flatnonzero(rows.of_incident(incident))[:MOST_PINNED_ROWS] for incident in latest]
        self.pinned = rows[np.unique(np.concatenate([np.empty(0, int), *chosen]))]

    def copy(self) -> "TrafficSample":
        twin = TrafficSample()
        twin.restore(self.to_bytes())
        return twin

    def to_bytes(self) -> bytes:
        self._thin()
        both = self._parts[0], self.pinned
        rows = [(pack(each.flows), Packed.of(each.numbers), Packed.of(each.keys)) for each in both]
        return msgspec.msgpack.encode(_Saved(rows, self._cutoffs, self.seconds, self.latest, self._seen))

    def restore(self, content: bytes) -> None:
        saved = msgspec.msgpack.decode(content, type=_Saved)
        rows, self.pinned = (
            Rows(unpack(flows), numbers.array(), keys.array()) for flows, numbers, keys in saved.rows
        )
        self._parts, self._cutoffs = [rows], saved.cutoffs
        self.seconds, self.latest, self._seen = saved.seconds, saved.latest, saved.seen

    def _advance(self, starts: Floats) -> None:
        """A silence counts for an hour at most, so a wrong date neither ends nor halts learning."""
        if self.latest is None or starts.max() < self.latest - 24 * HOUR:
            self.latest = float(starts.min())
        times = np.append(self.latest, np.sort(starts[starts > self.latest]))
        self.seconds += float(np.minimum(np.diff(times), HOUR).sum())
        self.latest = float(times[-1])

    def _cutoffs_of(self, flows: Flows) -> Floats:
        hours, hour_of = np.unique(_hours(flows), return_inverse=True)
        if any(hour not in self._cutoffs for hour in hours.tolist()):
            # Most of a new hour's flows would be thinned out later, so it starts near the last day's rate.
            usual = np.median([*self._cutoffs.values()][-24:] or [1.0])
            self._cutoffs |= {
                hour: min(1.0, HEADROOM * float(usual))
                for hour in hours.tolist()
                if hour not in self._cutoffs
            }
        return np.array([self._cutoffs[hour] for hour in hours.tolist()])[hour_of]

    def _thin(self) -> None:
        rows = Rows.joined(self._parts)
        hours = _hours(rows.flows)
        order = np.argsort(hours + rows.keys)
        found = np.unique(hours[order], return_index=True, return_counts=True)
        held, firsts, counts = (column[-MOST_HOURS:] for column in found)
        quota, kept = _quota(counts), np.zeros(len(rows), bool)
        cutoffs = {}
        for hour, first, count in zip(held.tolist(), firsts, counts, strict=True):
            kept[order[first : first + min(count, quota)]] = True
            full = count > quota
            cutoffs[hour] = float(rows.keys[order[first + quota - 1]]) if full else self._cutoffs[hour]
        self._parts, self._cutoffs = [rows[kept]], cutoffs


def _quota(counts: Ints) -> int:
    """The most rows for one hour. What the quiet hours leave unused goes to the busy ones."""
    ordered = np.sort(counts)
    shares = (MOST_ROWS - (np.cumsum(ordered) - ordered)) // np.arange(len(ordered), 0, -1)
    return int(shares[ordered > shares][0]) if (ordered > shares).any() else MOST_ROWS


def _hours(flows: Flows) -> Ints:
    return (flows.start // HOUR).astype(np.int64)


def _among(found: addresses.Addresses, wanted: addresses.Addresses) -> Mask:
    return np.asarray((found[:, None] == wanted).all(axis=2).any(axis=1))
