"""Settings compared on KDDTrain+ alone.

Each of three folds hides a third of the attack types, and some benign services, from training. No test
file is read here.
"""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np

from benchmarks.common import dataset, fit, mean_of, try_on
from oddflow.data.batch import Batch
from oddflow.data.kdd import KDD, KDD_WEIGHTS, NUMERIC_NAMES, weighted
from oddflow.data.truth import canonical_label
from oddflow.evaluation.datasets import is_of, normal_rows, shuffled, where
from oddflow.evaluation.markdown import Table, percent
from oddflow.evaluation.papers.common import categories_in
from oddflow.evaluation.trial import Analyst
from oddflow.model.detectors.default import Default
from oddflow.triage import drafting, review

HIDDEN_ATTACKS = (
    ("neptune", "pod", "ipsweep", "guess_passwd", "ftp_write", "buffer_overflow", "spy"),
    ("smurf", "land", "satan", "nmap", "warezmaster", "multihop", "rootkit", "perl"),
    ("back", "teardrop", "portsweep", "warezclient", "imap", "phf", "loadmodule"),
)
HIDDEN_SERVICES = (("private", "irc"), ("urp_i", "finger", "auth"), ("telnet", "ntp_u", "pop_3"))
ROWS_PER_TYPE = 900  # so that no flood decides the average

DETECTOR_SETTINGS = {
    "chosen": {},
    "no pull towards known attacks": {"PULL": 0.0},
    "pull 0.25": {"PULL": 0.25},
    "no penalty for isolated centres": {"ISOLATION_WEIGHT": 0.0, "NORMAL_ONLY_ISOLATION_WEIGHT": 0.0},
    "the two penalties swapped": {"ISOLATION_WEIGHT": 0.05, "NORMAL_ONLY_ISOLATION_WEIGHT": 0.1},
    "256 centres": {"CLUSTERS": 256},
    "sizes weigh 1": {"schema": weighted(KDD, KDD_WEIGHTS._replace(size=1))},
    "protocol weighs 2": {"schema": weighted(KDD, KDD_WEIGHTS._replace(protocol=2))},
    "service weighs 2": {"schema": weighted(KDD, KDD_WEIGHTS._replace(service=2))},
    "least spread 0.5": {"schema": weighted(KDD, KDD_WEIGHTS._replace(least_spread=0.5))},
}
REVIEW_SETTINGS = {
    "chosen": [],
    "largest group first": [(review, "DOUBT_POWER", 0)],
    "alerts only, no near misses": [(review, "NEAR_MISS_P_VALUE", 0)],
    "labels reach only their members": [(drafting, "LEAST_LABEL_SHARE", 0.01)],
}


def fold(number, hide_services=False):
    """Training rows, and a shuffled stream of other rows that has the hidden kinds too."""
    whole = shuffled(dataset("KDDTrain+.txt"), number)
    is_normal, is_hidden = is_of(whole, ["normal"]), is_of(whole, HIDDEN_ATTACKS[number])
    if hide_services:
        services = categories_in(whole)[:, 1]
        is_hidden |= is_normal & np.isin(services, HIDDEN_SERVICES[number])
    late = np.arange(len(whole)) >= 0.8 * len(whole)
    types = np.array([canonical_label(label) for label in whole.labels])
    streamed = is_normal & late
    for name in set(types) - {"normal"}:
        streamed[np.flatnonzero((types == name) & (late | is_hidden))[:ROWS_PER_TYPE]] = True
    return where(whole, ~late & ~is_hidden), shuffled(where(whole, streamed), number)


def shifted(benign):
    """Benign traffic as it might be later: three times busier, twice as large, or on another port."""

    def scaled(names, factor):
        return replace(benign, numbers=benign.numbers * np.where(np.isin(NUMERIC_NAMES, names), factor, 1))

    moved = replace(benign, kinds=[(protocol, "private", flag) for protocol, _, flag in benign.kinds])
    return Batch.joined([scaled(["count", "srv_count"], 3), scaled(["src_bytes", "dst_bytes"], 2), moved])


def detector_settings():
    table = Table(
        "Setting",
        "Hidden attack types found",
        "Detection, trained on normal rows only",
        "False positives, hidden benign services",
        "False positives, shifted traffic",
    )
    folds = [(*fold(number), *fold(number, hide_services=True)) for number in range(3)]
    for name, settings in DETECTOR_SETTINGS.items():
        constants = {key: value for key, value in settings.items() if key.isupper()}
        train, figures = partial(fit, schema=settings.get("schema")), []
        for training, stream, narrow_training, wide_stream in folds:
            with patch.multiple(Default, **{"PULL": Default.PULL, **constants}):
                labelled, normal_only, narrow = map(train, (training, normal_rows(training), narrow_training))
            figures.append(
                (
                    try_on(labelled, stream, frozen=True).unseen_attacks.detection_rate,
                    try_on(normal_only, stream, frozen=True).detection_rate,
                    try_on(narrow, wide_stream, frozen=True).false_positive_rate,
                    try_on(labelled, shifted(normal_rows(stream)), frozen=True).false_positive_rate,
                )
            )
        table.add(name, *map(percent, np.mean(figures, axis=0)))
    return table


def review_settings():
    table = Table("Setting", "Accuracy", "False positives")
    folds = [(fit(training), stream) for training, stream in (fold(number, True) for number in range(3))]
    for name, changes in {"no feedback": None, **REVIEW_SETTINGS}.items():
        with ExitStack() as stack:
            for change in changes or ():
                stack.enter_context(patch.object(*change))
            analyst = None if changes is None else Analyst(100)
            results = [
                try_on(bundle, shuffled(stream, seed), analyst)
                for bundle, stream in folds
                for seed in range(3)
            ]
        table.add(name, mean_of(results, "accuracy"), mean_of(results, "false_positive_rate"))
    return table
