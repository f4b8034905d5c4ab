"""Clustering steps that several detectors share."""

import warnings
from typing import Any

import numpy as np

from oddflow.data.arrays import Floats, Ints
from oddflow.model.detectors.base import Options
from oddflow.model.nearest import nearest, table_of

MIN_ROWS = 5  # a stored centre is the mean of at least this many distinct rows
SAMPLE_ROWS = 20_000


def distinct(rows: Floats) -> tuple[Ints, Ints]:
    """The index of each distinct row, and for every row which of those it equals."""
    whole_rows = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    _, first, same_as = np.unique(whole_rows, return_index=True, return_inverse=True)
    return first, same_as


def kmeans(rows: Floats, clusters: int, options: Options, **settings: Any) -> Any:
    """scikit-learn's k-means on a sample, with no more clusters than the rows can fill."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    sample = options.sample(rows, SAMPLE_ROWS)
    clusters = max(1, min(clusters, len(sample) // (2 * MIN_ROWS)))
    model = KMeans(clusters, random_state=options.seed, **{"n_init": 1, "max_iter": 15, **settings})
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # fewer distinct rows
        return model.fit(sample)


def assign(rows: Floats, centres: Floats) -> Ints:
    return nearest(rows, table_of(centres))[1]


def members(rows: Floats, cluster_of: Ints) -> list[Ints]:
    """The row indexes of each cluster that may be stored.

    Clusters of under MIN_ROWS rows go. One made of a few much-repeated rows, such as a heartbeat, takes
    in its nearest neighbours until it has MIN_ROWS distinct ones.
    """
    first, same_as = distinct(rows)
    if len(first) < MIN_ROWS:
        return []
    order = np.argsort(cluster_of, kind="stable")
    groups: list[Ints] = []
    for group in np.split(order, np.flatnonzero(np.diff(cluster_of[order])) + 1):
        own = np.unique(same_as[group])
        if len(group) >= MIN_ROWS > len(own):
            gaps = np.square(rows[first] - rows[group].mean(axis=0)).sum(axis=1)
            gaps[own] = np.inf
            group = np.concatenate([group, first[np.argsort(gaps, kind="stable")[: MIN_ROWS - len(own)]]])
        if len(group) >= MIN_ROWS:
            groups.append(group)
    return groups


def means(rows: Floats, groups: list[Ints]) -> Floats:
    centres = [rows[group].mean(axis=0, dtype=np.float64) for group in groups]
    return np.array(centres, np.float32).reshape(len(groups), rows.shape[1])


def kmeans_centres(rows: Floats, clusters: int, options: Options, **settings: Any) -> Floats:
    """k-means, then one more step over all the rows, which yields only centres that may be stored."""
    fitted = kmeans(rows, clusters, options, **settings)
    return means(rows, members(rows, assign(rows, fitted.cluster_centers_)))


def isolation(points: Floats, rows: Floats, share: float, options: Options) -> Floats:
    """The squared radius around each point that takes in `share` of the rows."""
    sample = options.sample(rows, 4000)
    rank, table = int(share * len(sample)), table_of(sample)
    radii = []
    for piece in np.array_split(points, len(points) // 2048 + 1):
        squared = piece @ table[:-1] + table[-1] + np.square(piece).sum(axis=1, keepdims=True)
        radii.append(np.partition(squared, rank, axis=1)[:, rank].clip(0))
    return np.concatenate(radii)
