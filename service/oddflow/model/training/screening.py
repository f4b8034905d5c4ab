"""Which rows of the training traffic may be learnt as normal, given the rulings and where they came from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask
from oddflow.data.batch import Batch
from oddflow.data.context import ends_of
from oddflow.data.records import Record
from oddflow.data.truth import ATTACK, NORMAL, UNLABELLED, truth_of
from oddflow.model.encoding import Encoder
from oddflow.model.nearest import distances, scratch, table_of
from oddflow.model.training.sample import Sample
from oddflow.model.training.suspects import Group, Origins, find_groups

ALIKE, MOST_REACH = 3.0, 20.0  # squared distances
LEAST_BURST = 0.02  # of the rows; a smaller one cannot use up the usual budget, and is trimmed from the fit
LEAST_BURST_ROWS = 200
ENOUGH_RULINGS = 15
MOST_RULED_ROWS = 50  # of one group, for the attack centres, so that no flood swallows the other attacks


class Screening(NamedTuple):
    """Each array has an entry for every row of the batch, which is the sample's baseline."""

    batch: Batch
    groups: list[Group]
    rulings: Ints  # NORMAL, ATTACK or UNLABELLED
    bursts: Mask  # large ones that nobody has ruled on
    unmatched: int = 0  # rulings on groups that this traffic does not have

    @classmethod
    def trusting(cls, sample: Sample) -> "Screening":
        batch = sample.batch(sample.baseline)
        return cls(batch, [], np.full(len(batch), UNLABELLED), np.zeros(len(batch), bool))

    @property
    def kept(self) -> Mask:
        """The others are neither fitted nor used to calibrate."""
        return np.asarray((self.rulings != ATTACK) & ~self.bursts)

    @property
    def open_groups(self) -> list[Group]:
        return [group for group in self.groups if self.rulings[group.example] == UNLABELLED]

    @property
    def is_vetted(self) -> bool:
        """Whether so many groups are ruled that the rest of the traffic can be taken for normal."""
        return len(self.groups) - len(self.open_groups) >= min(ENOUGH_RULINGS, len(self.groups) // 2 + 1)

    @property
    def doubts(self) -> Floats:
        """How much a row's isolation counts against it. After a ruling, not at all."""
        doubts = np.ones(len(self.batch))
        for group in self.groups:
            doubts[group.members] = group.doubt
        return np.where(self.rulings == NORMAL, 0, doubts)

    @property
    def attacks(self) -> Batch:
        """Some rows of each group that was ruled an attack."""
        ruled = [group.members[self.rulings[group.members] == ATTACK] for group in self.groups]
        some = [rows[:: len(rows) // MOST_RULED_ROWS + 1] for rows in ruled]
        return self.batch.take(np.concatenate([np.empty(0, int), *some]))


def screen(sample: Sample, rulings: Sequence[Record] = (), feedback: Sequence[Record] = ()) -> Screening:
    """A ruling covers its example's group. For a label from the service, see `_under_label`.

    Where several cover a row, the one with the nearest example decides.
    """
    batch = sample.batch(sample.baseline)
    encoder = Encoder.fit(batch, [], batch.schema)
    typical = encoder.typical(batch)
    rows, origins = encoder.encode(batch, typical)[0], Origins.of(batch)
    groups = find_groups(batch, encoder, rows, origins)
    group_of = np.full(len(batch), -1)
    for number, group in enumerate(groups):
        group_of[group.members] = number

    examples, table, unmatched = [*rulings, *feedback], table_of(rows), 0
    encoded = encoder.encode(Batch.of(examples, (), batch.schema), typical)[0]
    ruled, least = np.full(len(batch), UNLABELLED), np.full(len(batch), np.inf)
    gaps = np.empty(len(batch), np.float32)
    for at, (example, row) in enumerate(zip(examples, encoded, strict=True)):
        distances(row, table, scratch(table), gaps)
        nearest = gaps.argmin()
        covered = (group_of == group_of[nearest]) & (group_of >= 0) & (gaps[nearest] <= ALIKE)
        if at < len(rulings):
            unmatched += not covered.any()
        else:
            covered = _under_label(example, covered, gaps, group_of >= 0, origins)
        covered &= gaps < least
        ruled[covered], least[covered] = truth_of(example.label), gaps[covered]
    unlabelled = np.isin(sample.baseline.places, sample.rows(None).places)
    bursts = _large_bursts(groups, unlabelled & (group_of >= 0) & (ruled == UNLABELLED), origins)
    return Screening(batch, groups, ruled, bursts, unmatched)


def _under_label(example: Record, its_group: Mask, gaps: Floats, odd: Mask, origins: Origins) -> Mask:
    """Its group, and the rows around it up to half way to common traffic.

    Where rows have addresses, only its source's; and then also its other odd rows to the same host.
    """
    alike = its_group | (gaps <= np.clip(gaps[~odd].min(initial=np.inf) / 4, ALIKE, MOST_REACH))
    ends = ends_of(example.context)
    if not (ends and origins.sources.any()):
        return np.asarray(alike)
    is_source, is_destination = np.array(origins.addresses, object) == [[ends.source], [ends.destination]]
    return np.asarray(is_source[origins.sources] & (alike | odd & is_destination[origins.destinations]))


def _large_bursts(groups: Sequence[Group], eligible: Mask, origins: Origins) -> Mask:
    """A flood falls into several groups as its counts rise, so the bursts at each host are added up.

    A large one takes along its host's other odd rows of the same minutes.
    """
    in_burst, large = np.zeros((2, len(eligible)), bool)
    for group in groups:
        in_burst[group.members] = group.is_burst & eligible[group.members]
    for hosts in (origins.sources, origins.destinations):
        is_large = np.bincount(hosts, in_burst) >= max(LEAST_BURST * len(eligible), LEAST_BURST_ROWS)
        cells = hosts * len(hosts) + origins.periods
        large |= eligible & np.isin(cells, cells[in_burst & is_large[hosts]])
    return large
