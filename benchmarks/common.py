"""What the benchmarks share: the public data, short ways to train and measure, and tables."""

import os
import time
from functools import cache
from pathlib import Path

import numpy as np

from oddflow.detectors import Options
from oddflow.engine import Engine, Policy
from oddflow.evaluation import datasets
from oddflow.evaluation.markdown import percent, spread
from oddflow.evaluation.measures import measure
from oddflow.evaluation.trial import run_trial
from oddflow.training.sample import Sample
from oddflow.training.trainer import Plan, train

ROOT = Path(__file__).parents[1]
SEEDS = range(5)


def data_file(name):
    return datasets.find(Path(os.environ["ODDFLOW_DATA"]), name)


@cache
def dataset(name):
    return datasets.load(Path(os.environ["ODDFLOW_DATA"]), name)


def fit(batch, seed=0, ignore_labels=False, **plan):
    return train(Sample([batch], seed, ignore_labels), Plan(options=Options(seed), **plan))


def try_on(bundle, batch, analyst=None, **policy):
    trial = run_trial(Engine(bundle, Policy(**policy)), [batch], analyst)
    return measure(trial, bundle.provenance.attack_types)


def mean_of(results, figure):
    return percent(np.mean([getattr(result, figure) for result in results]))


def spread_of(results, figure):
    return spread([getattr(result, figure) for result in results], as_percent=figure != "auc")


def seconds(action, repeats=3):
    """The median of several timings."""
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        timings.append(time.perf_counter() - start)
    return float(np.median(timings))
