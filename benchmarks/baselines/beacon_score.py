"""RITA 5's beacon score in pandas, from its description. As a script it scores a Zeek log's host pairs.

The score is the mean of four: even gaps, even sizes, even counts over 24 steps of time, and lasting presence.
"""

import sys

import numpy as np
import pandas as pd

STEPS = 24
LEAST_CONNECTIONS, LEAST_STEPS, LEAST_BIMODAL_STEPS, IDEAL_RUN = 4, 6, 11, 12


def beacon_scores(frame):
    """For each pair of `source` and `peer`, from the columns `ts` and `size`. The highest come first."""
    frame = frame.assign(pair=frame.groupby(["source", "peer"], sort=False).ngroup(), ts=frame.ts.astype(int))
    start, span = frame.ts.min(), frame.ts.max() - frame.ts.min()
    frame = frame.sort_values(["pair", "ts"])
    gaps = frame.ts.diff().where(frame.pair.diff() == 0)
    frame = frame.assign(gap=gaps.where(gaps > 0))
    frame = frame[frame.groupby("pair").gap.transform("count") >= LEAST_CONNECTIONS - 1]
    pairs = frame.groupby("pair")
    steps = np.minimum((frame.ts - start) * STEPS // span, STEPS - 1)
    counts = np.bincount(pairs.ngroup() * STEPS + steps, minlength=pairs.ngroups * STEPS).reshape(-1, STEPS)
    coverage = (pairs.ts.max() - pairs.ts.min()) / span
    lasting = np.maximum(coverage, np.minimum(_longest_run(counts > 0) / IDEAL_RUN, 1))
    lasting *= np.count_nonzero(counts, axis=1) >= LEAST_STEPS
    score = (_evenness(frame, "gap", 1) + _evenness(frame, "size", 0) + _flatness(counts) + lasting) / 4
    return pairs[["source", "peer"]].first().assign(score=score).sort_values("score", ascending=False)


def _evenness(frame, column, when_small):
    """Little skew by Bowley's measure, and a small median deviation."""
    values = frame.groupby("pair")[column]
    low, middle, high = (values.quantile(share) for share in (0.25, 0.5, 0.75))
    is_skewed = (high - low >= 10) & (middle != low) & (middle != high)
    skew = ((low + high - 2 * middle) / (high - low)).where(is_skewed, 0)
    deviation = (frame[column] - values.transform("median")).abs().groupby(frame.pair).median()
    return (1 - skew.abs() + (1 - deviation / middle).where(middle >= 1, when_small).clip(0)) / 2


def _flatness(counts):
    """Little variation between the steps, or two levels that nearly all of them keep."""
    variation = 1 - np.minimum(counts.std(axis=1) / counts.mean(axis=1), 1)
    levels = np.where(counts > 0, counts // np.ceil(0.05 * counts.max(axis=1, keepdims=True)), -1)
    at_level = np.sort(np.stack([(levels == level).sum(axis=1) for level in range(21)], axis=1), axis=1)
    used = np.count_nonzero(counts, axis=1)
    bimodal = np.minimum(at_level[:, -2:].sum(axis=1) / np.maximum(used - 1, 1), 1)
    return np.maximum(variation, bimodal * (used >= LEAST_BIMODAL_STEPS))


def _longest_run(present):
    run, longest = np.zeros((2, len(present)))
    for step in np.tile(present, 2).T:  # the last step runs on into the first
        run = (run + 1) * step
        longest = np.maximum(longest, run)
    return np.minimum(longest, STEPS)


if __name__ == "__main__":
    with open(sys.argv[1]) as log:  # noqa: PTH123
        fields = next(line for line in log if line.startswith("#fields")).split()[1:]
    names = {"ts": "ts", "id.orig_h": "source", "id.resp_h": "peer", "orig_ip_bytes": "size"}
    rows = pd.read_csv(sys.argv[1], sep="\t", comment="#", names=fields, usecols=list(names), na_values="-")
    beacon_scores(rows.rename(columns=names)).head(100).to_csv(sys.stdout)
