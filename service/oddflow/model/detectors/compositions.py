"""Encoded rows as proportions, for the methods that need parts of a whole."""

import numpy as np

from oddflow.data.arrays import Floats

# Added to every part, since the logarithm of a zero proportion does not exist.
PSEUDO_COUNT = 2.0


def log_proportions(rows: Floats, pseudo_count: float = PSEUDO_COUNT) -> Floats:
    """The logarithm of each row scaled to sum to 1. One-hot columns are parts like any other."""
    parts = rows.astype(np.float64) + pseudo_count
    if (negative := rows < 0).any():  # parts must be positive, so these shrink towards zero instead
        parts[negative] = pseudo_count**2 / (pseudo_count - rows[negative])
    return np.asarray(np.log(parts / parts.sum(axis=1, keepdims=True)))


def centred(logs: Floats) -> Floats:
    """Centred log-ratios: the Euclidean distance between two of them is the Aitchison distance."""
    return np.asarray(logs - logs.mean(axis=1, keepdims=True), np.float32)
