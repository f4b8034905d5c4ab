"""Settings compared on KDDTrain+ alone.

Each of three folds hides a third of the attack types, and some benign services, from training. No test
file is read here.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks.common import dataset, fit
from benchmarks.cuts import is_of, shuffled
from benchmarks.detection import with_an_analyst
from oddflow.data.batch import Batch
from oddflow.data.kdd import KDD, KDD_WEIGHTS, weighted
from oddflow.data.truth import ATTACK, canonical_label, truths
from oddflow.evaluation.datasets import normal_rows, where
from oddflow.evaluation.markdown import MarkdownTable, percent
from oddflow.evaluation.measures import Roc
from oddflow.evaluation.papers.common import categories_in
from oddflow.model.detectors import Options, TrainingData
from oddflow.model.detectors.default import Default
from oddflow.model.encoding import Encoder

HIDDEN_ATTACKS = (
    ("neptune", "pod", "ipsweep", "guess_passwd", "ftp_write", "buffer_overflow", "spy"),
    ("smurf", "land", "satan", "nmap", "warezmaster", "multihop", "rootkit", "perl"),
    ("back", "teardrop", "portsweep", "warezclient", "imap", "phf", "loadmodule"),
)
HIDDEN_SERVICES = (("private", "irc"), ("urp_i", "finger", "auth"), ("telnet", "ntp_u", "pop_3"))
ROWS_PER_TYPE = 900  # so that no flood decides the average

OTHER_WEIGHTS = {
    "sizes weigh 1": {"size": 1},
    "protocol weighs 2": {"protocol": 2},
    "service weighs 2": {"service": 2},
    "least spread 0.5": {"least_spread": 0.5},
}


def fold(number):
    """Training rows, and a shuffled stream of other rows that has the hidden kinds too."""
    whole = shuffled(dataset("KDDTrain+.txt"), number)
    is_normal, is_hidden = is_of(whole, ["normal"]), is_of(whole, HIDDEN_ATTACKS[number])
    is_hidden |= is_normal & np.isin(categories_in(whole)[:, 1], HIDDEN_SERVICES[number])
    late = np.arange(len(whole)) >= 0.8 * len(whole)
    types = np.array([canonical_label(label) for label in whole.labels])
    streamed = is_normal & late
    for name in set(types) - {"normal"}:
        streamed[np.flatnonzero((types == name) & (late | is_hidden))[:ROWS_PER_TYPE]] = True
    return where(whole, ~late & ~is_hidden), shuffled(where(whole, streamed), number)


def with_oddities(stream):
    """Adds one benign row in a hundred that has one feature's value from some other row."""
    random, benign = np.random.default_rng(0), normal_rows(stream)
    odd = benign[: len(benign) // 100]
    numbers, used = odd.numbers.copy(), np.flatnonzero(stream.numbers.any(axis=0))
    for row, column in zip(numbers, random.choice(used, len(odd)), strict=True):
        row[column] = random.choice(stream.numbers[stream.numbers[:, column] > 0, column])
    return Batch.joined([stream, replace(odd, numbers=numbers)])


def variants(training):
    """The default detector and its alternatives, each with its encoder."""

    def fitted(schema=KDD, plain=False, clusters=None):
        encoder = Encoder.fit(normal_rows(training), [], schema)
        rows = encoder.encode_complete(normal_rows(training))
        data = TrainingData(rows, rows[:0], numbers=encoder.numbers, plain=plain)
        return encoder, Default.fit(data, Options(clusters=clusters))

    encoder, chosen = fitted()
    rows = encoder.encode_complete(normal_rows(training))
    yield "normal rows only: chosen", encoder, chosen
    yield "the plain form", *fitted(plain=True)
    yield "no breadth", encoder, replace(chosen, scales=chosen.scales * np.array([1, 1, 0], "f4"))
    yield (
        "no tolerances",
        encoder,
        replace(chosen, strictness=np.ones_like(chosen.strictness)).scaled_to(rows),
    )
    yield "256 centres", *fitted(clusters=256)
    for name, weights in OTHER_WEIGHTS.items():
        yield name, *fitted(weighted(KDD, KDD_WEIGHTS._replace(**weights)))
    bundle = fit(training)
    labelled = bundle.detectors["default"].detector
    yield "with attack labels: chosen", bundle.encoder, labelled
    for pull in (0, 0.25):
        yield f"pull {pull}", bundle.encoder, replace(labelled, pull=np.array([pull], "f4"))


def detector_settings():
    results = defaultdict(list)
    for training, stream in map(fold, range(3)):
        cut, stream = len(training) * 3 // 4, with_oddities(stream)
        is_attack = truths(stream.labels) == ATTACK
        for name, encoder, detector in variants(training[:cut]):
            held_out, scores = (
                detector.score(encoder.encode_complete(rows))[0]
                for rows in (normal_rows(training[cut:]), stream)
            )
            roc, alerts = Roc.of(is_attack, scores), scores > np.quantile(held_out, 0.98)
            results[name].append(
                (roc.area, roc.at(0.02)[1], alerts[is_attack].mean(), alerts[~is_attack].mean())
            )
    table = MarkdownTable("Setting", "AUC", "Detection at 2%", "Detection", "False positives")
    for name, folds in results.items():
        auc, *rates = np.mean(folds, axis=0)
        table.add(name, f"{auc:.3f}", *map(percent, rates))
    return table


def review_settings():
    return with_an_analyst([(fit(training), stream) for training, stream in map(fold, range(3))], range(2))
