"""A group of records while a worker holds it in memory."""

from typing import NamedTuple

import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask
from oddflow.data.batch import Batch
from oddflow.data.incidents import Status
from oddflow.triage.items import GroupUpdate, Label
from oddflow.triage.rulings import status_under
from oddflow.triage.tally import Arrival, Tally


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
    """The scoring path only appends to its lists. They are added up when somebody asks for the tally."""

    def __init__(self, total: GroupUpdate, label: Label | None = None) -> None:
        self.group, self._tally, self.changed = total.group, total.tally, total.changed
        self.label = label  # the ruling that closed it
        self.latest = total.tally.last_seen
        self.slot = -1  # of its leader
        self.vector: Floats | None = None  # its example, encoded, unless that is the leader
        self.arrivals: list[Arrival] = []
        self.gaps: list[float] = []  # of each arrival: its squared distance from the leader,
        self.members: list[bytes] = []  # or, if the group has a `vector`, its own
        self._gain: Tally | None = None  # since it was last stored

    @property
    def status(self) -> Status:
        return status_under(self.label)

    @property
    def records(self) -> int:
        return self._tally.records + len(self.arrivals)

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

    def add_up(self) -> None:
        if self.arrivals:
            gained = Tally.of(self.arrivals, self._spread())
            self.arrivals, self.gaps, self.members = [], [], []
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
        self.latest, self.changed = self._tally.last_seen, max(self.changed, stored.changed)

    def _spread(self) -> float:
        if self.vector is None or not self.members:
            return max(self.gaps, default=0.0)
        gaps = np.frombuffer(b"".join(self.members), np.float32).reshape(-1, len(self.vector)) - self.vector
        return float(np.einsum("ij,ij->i", gaps, gaps).max())
