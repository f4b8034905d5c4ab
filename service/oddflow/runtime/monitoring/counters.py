"""A worker's counters, in one block of memory that the other workers can read.

With several workers the blocks are files, a fixed one for each. A replacement takes over the block of the
worker that died, so totals never fall and files never pile up.
"""

import fcntl
import time
from bisect import bisect_left
from itertools import count
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from oddflow.data.arrays import Floats, Ints, Mask, kernel
from oddflow.data.schema import MAX_FEATURES
from oddflow.data.truth import ATTACK, FAMILIES, NORMAL, truths
from oddflow.engine import Outcome
from oddflow.model.detectors import DETECTORS

Route = Literal["score", "batch", "flows", "other"]
Refusal = Literal["invalid", "too_large", "unauthorised", "overloaded"]
ROUTES, REFUSALS = get_args(Route), get_args(Refusal)
DETECTOR_NAMES, FAMILY_NAMES = tuple(DETECTORS), (*FAMILIES, "unknown")
OUTCOMES = ("tn", "fp", "fn", "tp")

WINDOW = 10_000  # records of the kind that a rate is about
ALERT_RATE, FALSE_POSITIVE_RATE, DETECTION_RATE, PRECISION = range(4)
REAL, DEMO = range(2)

SCORE_BOUNDS = np.array([0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128, 256, 1024])
P_VALUE_BOUNDS = np.array([0.0001, 0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5])
SECONDS_BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5)
STALE_SECONDS = 3

_DETECTOR = np.dtype(
    [
        ("verdicts", "i8", 2),
        ("outcomes", "i8", len(OUTCOMES)),
        ("families", "i8", len(FAMILY_NAMES)),
        ("suppressed", "i8"),
        ("synthetic", "i8"),
        ("scores", "f8", len(SCORE_BOUNDS) + 2),  # a histogram is its buckets, then its sum
        ("p_values", "f8", len(P_VALUE_BOUNDS) + 2),
        ("recent", "i8", (2, 4, 2)),  # real or demo x rate x (hits in the window, records ever)
        ("rings", "u1", (2, 4, WINDOW)),
    ]
)
BLOCK = np.dtype(
    [
        ("detectors", _DETECTOR, len(DETECTOR_NAMES)),
        ("seconds", "f8", (len(ROUTES), len(SECONDS_BOUNDS) + 2)),
        ("rejected", "i8", len(REFUSALS)),
        ("incidents_opened", "i8"),
        ("incidents_dropped", "i8"),
        ("notifications", "i8"),
        ("webhook_failures", "i8"),
        ("scored_at", "f8"),  # by the clock, to within a few seconds
        # The rest are gauges, which count only while the heartbeat is fresh.
        ("heartbeat", "f8"),
        ("storage_failing", "i8"),
        ("learned", "i8"),
        ("normaliser", "f8", (3, MAX_FEATURES)),  # mean, variance, shift; a schema uses the first few
        ("drifted_at", "f8", MAX_FEATURES + 1),
    ]
)


class Counters:
    def __init__(self, shared_folder: Path | None = None) -> None:
        self._folder, self._is_first = shared_folder, True
        self.own: Any = self._claim(shared_folder) if shared_folder else np.zeros(1, BLOCK)
        self._detectors = dict(zip(DETECTOR_NAMES, self.own["detectors"].reshape(-1, 1), strict=True))
        self._families = {name: block["families"][0].data for name, block in self._detectors.items()}
        self._seconds = {route: self.own["seconds"][0, at].data for at, route in enumerate(ROUTES)}

    def blocks(self) -> list[Any]:
        if not self._folder:
            return [self.own[0]]
        paths = sorted(self._folder.glob("worker-*"))
        return [block for path in paths for block in np.fromfile(path, BLOCK)]

    def living(self) -> dict[int, Any]:
        fresh = time.time() - STALE_SECONDS
        blocks = enumerate(self.blocks())
        return {worker: block for worker, block in blocks if block["heartbeat"] > fresh or not self._folder}

    def observe(self, outcome: Outcome) -> None:
        block, labels = self._detectors[outcome.detector], outcome.batch.labels
        truth = truths(labels) if any(labels) else np.empty(0, np.int8)
        verdicts = outcome.synthetic, outcome.flagged, outcome.anomaly
        _observe(truth, *verdicts, outcome.scored.scores, outcome.scored.p_values, block)
        counts = self._families[outcome.detector]
        for family in set(outcome.families):
            counts[FAMILY_NAMES.index(family or "unknown")] += outcome.families.count(family)

    def timed(self, route: Route, seconds: float) -> None:
        histogram = self._seconds[route]
        histogram[bisect_left(SECONDS_BOUNDS, seconds)] += 1
        histogram[-1] += seconds

    def rejected(self, reason: Refusal, records: int = 1) -> None:
        self.own["rejected"][0, REFUSALS.index(reason)] += records

    def forget_rates(self) -> None:
        """Recent rates and drift describe one model."""
        self.own["detectors"]["recent"] = self.own["detectors"]["rings"] = self.own["drifted_at"] = 0

    def resume_rates(self, detector: str, counts: Any) -> None:
        """Start from the `recent_counts` of before a restart. One worker does so for all of them."""
        block, (hits, totals) = self._detectors[detector][0], np.array(counts)
        if not self._is_first or block["recent"].any():
            return
        for place in zip(*totals.nonzero(), strict=True):
            # The order of the hits is not kept, so they are spread evenly, and leave the window evenly.
            kept = min(totals[place], WINDOW)
            ring = np.diff(np.arange(kept + 1) * hits[place] // totals[place])
            block["rings"][place][:kept], block["recent"][place] = ring, (ring.sum(), kept)

    def _claim(self, folder: Path) -> Any:
        for number in count():
            self._file = (folder / f"worker-{number:03}").open("a+b")
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # held until this process ends
                break
            except BlockingIOError:
                self._file.close()
        self._is_first = number == 0
        self._file.write(bytes(BLOCK.itemsize - self._file.tell()))
        self._file.flush()
        return np.asarray(np.memmap(self._file, BLOCK, "r+", shape=1))


@kernel
def _observe(
    truth: Ints, synthetic: Mask, flagged: Mask, anomaly: Mask, scores: Floats, p_values: Floats, blocks: Any
) -> None:
    block = blocks[0]
    for index in range(len(anomaly)):
        alert, demo = int(anomaly[index]), int(synthetic[index])
        block.verdicts[alert] += 1
        block.suppressed += flagged[index] and not alert
        block.synthetic += demo
        _add(block.scores, SCORE_BOUNDS, np.float64(scores[index]))
        _add(block.p_values, P_VALUE_BOUNDS, p_values[index])
        _push(block, demo, ALERT_RATE, alert)
        if len(truth) and truth[index] >= NORMAL:
            is_attack = int(truth[index] == ATTACK)
            block.outcomes[2 * is_attack + alert] += 1
            _push(block, demo, FALSE_POSITIVE_RATE + is_attack, alert)
            if alert:
                _push(block, demo, PRECISION, is_attack)


@kernel
def _add(histogram: Floats, bounds: Floats, value: float) -> None:
    bucket = 0
    for bound in bounds:
        bucket += value > bound
    histogram[bucket] += 1
    histogram[-1] += value


@kernel
def _push(block: Any, demo: int, rate: int, hit: int) -> None:
    at = block.recent[demo, rate, 1] % WINDOW
    block.recent[demo, rate, 0] += hit - np.int64(block.rings[demo, rate, at])
    block.recent[demo, rate, 1] += 1
    block.rings[demo, rate, at] = hit
