"""The suspicious groups of training traffic that nobody has vouched for, each told in a sentence."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oddflow.data.arrays import Floats, Ints
from oddflow.data.batch import Batch
from oddflow.data.context import ends_of, time_of
from oddflow.data.incidents import moment
from oddflow.model.detectors import Options
from oddflow.model.detectors.clustering import isolation, kmeans
from oddflow.model.detectors.default import find_breadths, overall_of
from oddflow.model.encoding import Encoder
from oddflow.model.nearest import nearest, table_of

SUSPECT_SHARE = 0.2  # of the rows; attacks beyond about half of that begin to look usual
MOST_GROUPS = 100
SAMPLE_ROWS = 10_000
ISOLATION_SHARE = 0.1
PERIOD_SECONDS = 300
BURST_PERIODS = 0.05  # a burst lies within this share of the periods that have any traffic
MOSTLY = 0.9  # of a group's rows: what "in one burst" and "from one host" ask for
MANY_ROWS = 20  # fewer are near each other in time and place by chance
LEAST_HOSTS = 3  # with fewer, coming from one host says nothing


class Origins(NamedTuple):
    """When and where each row came from, as far as its context tells."""

    times: Floats  # NaN if unknown
    periods: Ints  # numbered in order, counting only those with traffic
    sources: Ints  # indexes into `addresses`
    destinations: Ints
    addresses: list[str | None]  # the first is None: unknown

    @classmethod
    def of(cls, batch: Batch) -> "Origins":
        codes: dict[str | None, int] = {None: 0}
        ends = [each[:2] if each else (None, None) for each in map(ends_of, batch.contexts)]
        hosts = np.array([codes.setdefault(address, len(codes)) for pair in ends for address in pair])
        times = np.array([time_of(context, np.nan) for context in batch.contexts])
        periods = np.unique(np.nan_to_num(times) // PERIOD_SECONDS, return_inverse=True)[1]
        return cls(times, periods, hosts[::2], hosts[1::2], list(codes))


class Group(NamedTuple):
    members: Ints
    example: int  # the member nearest to their mean
    worth: float
    is_burst: bool
    is_one_host: bool
    summary: str

    @property
    def doubt(self) -> int:
        """What appears in one burst or from one host has not earned "normal"."""
        return 1 + 2 * self.is_burst + self.is_one_host


def find_groups(batch: Batch, encoder: Encoder, rows: Floats, origins: Origins) -> list[Group]:
    """The rows that are odd in most ways, clustered. The group most worth a ruling comes first."""
    periods, usual = origins.periods, _evenly_in_time(origins.periods)
    breadth = find_breadths(rows, overall_of(rows[usual], encoder.numbers))
    oddness = (1 + np.searchsorted(np.sort(-breadth[usual]), -breadth, "right")) / (len(usual) + 1)
    odd = np.flatnonzero(oddness <= SUSPECT_SHARE)
    if not len(odd):
        return []
    typical = np.median(rows[usual], axis=0)
    has_hosts = (np.bincount(origins.sources)[1:] >= len(rows) / 100).sum() >= LEAST_HOSTS
    groups = []
    for members, worth in _clusters(rows, odd, usual, -np.log(oddness)):
        example = int(members[np.square(rows[members] - rows[members].mean(axis=0)).sum(axis=1).argmin()])
        is_many, span = len(members) >= MANY_ROWS, _shortest_span(periods[members]) + 1
        is_burst = bool(is_many and span <= BURST_PERIODS * (periods.max() + 1))
        is_one_host = bool(is_many and has_hosts and _main_address(origins.sources[members], origins))
        summary = _likeness(batch, encoder, rows, example, typical) + _origin(members, origins, is_burst)
        groups.append(Group(members, example, worth, is_burst, is_one_host, summary))
    return sorted(groups, key=lambda group: group.worth * group.doubt, reverse=True)


def _clusters(rows: Floats, odd: Ints, usual: Ints, surprise: Floats) -> Iterator[tuple[Ints, float]]:
    """The members and worth of each. Tools repeat themselves, so a large, tight, isolated one leads."""
    options = Options()  # whatever the seed of the training, the same rows form the same groups
    scaled = rows / np.maximum(rows[odd].std(axis=0), 1)  # so that no one column draws all the borders
    count = min(MOST_GROUPS, len(odd) // MANY_ROWS)
    centres = kmeans(options.sample(scaled[odd], SAMPLE_ROWS), count, options).cluster_centers_
    squared, cluster_of = nearest(scaled[odd], table_of(centres))
    radii = isolation(centres, scaled[usual], ISOLATION_SHARE, options)
    radii = np.minimum(radii, 3 * np.median(radii))  # or a lone freak would outrank a flood
    for number in np.unique(cluster_of):
        members = odd[cluster_of == number]
        looseness = squared[cluster_of == number].mean() + squared.mean() / 2 + 1e-3
        yield members, float(np.sqrt(len(members) - 1) * radii[number] * surprise[members].mean() / looseness)


def _evenly_in_time(periods: Ints) -> Ints:
    """A sample in which no period has more than thrice the rows of the median one, as a flood would."""
    sizes = np.bincount(periods)
    chance = np.minimum(1, 3 * np.median(sizes) / sizes)[periods]
    return np.flatnonzero(np.random.default_rng(0).random(len(periods)) < chance)


def _shortest_span(values: Ints) -> int:
    """Of those that hold most of the values."""
    ordered, others = np.sort(values), int(np.ceil(MOSTLY * len(values))) - 1
    return int((ordered[others:] - ordered[: len(ordered) - others]).min())


def _main_address(codes: Ints, origins: Origins) -> str | None:
    [(code, rows)] = Counter(codes.tolist()).most_common(1)
    return origins.addresses[code] if rows >= MOSTLY * len(codes) else None


def _likeness(batch: Batch, encoder: Encoder, rows: Floats, example: int, typical: Floats) -> str:
    """The example's categories, and the three numbers in which it differs most from typical traffic."""
    schema, given, usual = encoder.schema, batch.numbers[example], encoder.decode(typical)
    gaps = np.where(np.isnan(given), 0, abs(rows[example] - typical)[: encoder.numbers])
    numbers = [
        f"{schema.numeric_names[at]} {_number(given[at])} (usually {_number(usual[at])})"
        for at in np.argsort(-gaps, kind="stable")[:3]
        if gaps[at] >= 1
    ]
    categories = "/".join(schema.canonical(batch.kinds[batch.kind_of[example]])[:4])
    return " with ".join(filter(None, [categories, ", ".join(numbers)])) or "near typical traffic"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _origin(members: Ints, origins: Origins, is_burst: bool) -> str:
    words = ""
    for word, codes in (("from", origins.sources[members]), ("to", origins.destinations[members])):
        if codes.any():
            words += f" {word} {_main_address(codes, origins) or f'{len(np.unique(codes)):,} hosts'}"
    if is_burst and np.isfinite(middle := float(np.median(origins.times[members]))):
        words += f" in one burst, around {moment(middle):%Y-%m-%d %H:%M} UTC"
    return f",{words}" if words else ""
