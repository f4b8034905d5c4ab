"""The ways in which experiments cut a labelled file."""

import numpy as np

from oddflow.data.truth import ATTACK, NORMAL, canonical_label, truths
from oddflow.evaluation.datasets import where

CONTAMINATION = 0.015  # the share of attacks in "unlabelled" training


def is_of(batch, types):
    return np.array([canonical_label(label) in types for label in batch.labels])


def shuffled(batch, seed):
    return batch.take(np.random.default_rng(seed).permutation(len(batch)))


def contaminated(batch, seed, share=CONTAMINATION):
    """The normal rows, and just enough attacks to make up the share."""
    truth = truths(batch.labels)
    kept = truth == NORMAL
    wanted = round(kept.sum() * share / (1 - share))
    kept[np.random.default_rng(seed).permutation(np.flatnonzero(truth == ATTACK))[:wanted]] = True
    return where(batch, kept)
