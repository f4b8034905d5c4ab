"""A group of records while a worker holds it in memory."""

from typing import NamedTuple

import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask
from oddflow.data.batch import Batch
from oddflow.data.incidents import Status
from oddflow.triage.items import GroupUpdate, Label
from oddflow.triage.rulings import status_under
from oddflow.triage.tally import Arrival, Tally

_MEASURED_AT_ONCE = 32


class JudgedRecords(NamedTuple):
    """A piece of the stream, once it is judged."""

    batch: Batch
    rows: Floats
    position: int  # how many records came before it
    now: float
    p_values: Floats
    flagged: Mask  # by the threshold alone
    anomaly: Mask  # after feedback
    covered_by: Ints  # an index into the coverage's labels, or -1
    synthetic: Mask

    def part(self, rows: slice) -> "JudgedRecords":
        """Its first rows."""
        columns = self.p_values[rows], self.flagged[rows], self.anomaly[rows], self.covered_by[rows]
        return JudgedRecords(
            self.batch[rows], self.rows[rows], self.position, self.now, *columns, self.synthetic[rows]
        )


class HeldGroup:
    """The scoring path only appends arrivals. They are added up when somebody asks for the tally."""

    def __init__(self, total: GroupUpdate, label: Label | None = None) -> None:
        self.group, self._tally, self.changed = total.group, total.tally, total.changed
        self.label = label  # the ruling that closed it
        self.latest = total.tally.last_seen
        self.slot = -1  # of its leader
        self.vector: Floats | None = None  # its example, encoded, unless that is the leader
        self.arrivals: list[Arrival] = []
        self.records = total.tally.records
        self.spread = 0.0  # of the arrivals
        self._members: list[bytes] = []  # encoded, until their distances from `vector` are taken
        self._gain: Tally | None = None  # since it was last stored

    @property
    def status(self) -> Status:
        return status_under(self.label)

    @property
    def tally(self) -> Tally:
        self.add_up()
        return self._tally

    @property
    def total(self) -> GroupUpdate:
        return GroupUpdate(self.group, self.tally, self.changed)

    @property
    def gain(self) -> Tally | None:
        self.add_up()
        return self._gain

    def measure(self, row: Floats) -> None:
        """For a group whose example is not the leader, and so has a `vector`."""
        self._members.append(row.tobytes())
        if len(self._members) >= _MEASURED_AT_ONCE:
            self._measure_members()

    def add_up(self) -> None:
        if self.arrivals:
            self._measure_members()
            gained = Tally.of(self.arrivals, self.spread)
            self.arrivals = []
            self._tally += gained
            self._gain = self._gain + gained if self._gain else gained

    def take_gain(self) -> Tally | None:
        gain, self._gain = self.gain, None
        return gain

    def put_back(self, gain: Tally) -> None:
        self._gain = gain + self.gain

    def take_on(self, stored: GroupUpdate) -> None:
        """The stored total includes other workers' counts."""
        self._tally = stored.tally + self.gain
        self.records, self.latest = self._tally.records, self._tally.last_seen
        self.changed = max(self.changed, stored.changed)

    def _measure_members(self) -> None:
        if self.vector is not None and self._members:
            members, self._members = np.frombuffer(b"".join(self._members), np.float32), []
            gaps = members.reshape(-1, len(self.vector)) - self.vector
            self.spread = max(self.spread, float(np.einsum("ij,ij->i", gaps, gaps).max()))
