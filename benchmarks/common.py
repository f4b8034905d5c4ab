"""What the benchmarks share: the public data, short ways to train and measure, and tables."""

import gzip
import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np

from oddflow.data.kdd import NAMES
from oddflow.engine import Engine, Policy
from oddflow.evaluation import datasets
from oddflow.evaluation.markdown import spread
from oddflow.evaluation.measures import measure
from oddflow.evaluation.trial import run_trial
from oddflow.model.detectors import Options
from oddflow.model.training.fitting import Plan
from oddflow.model.training.sample import Sample
from oddflow.model.training.trainer import train
from tests.support.processes import environment

ROOT = Path(__file__).parents[1]
SEEDS = range(5)


def data_file(name):
    return datasets.find(Path(os.environ["ODDFLOW_DATA"]), name)


def text_of(name):
    path = data_file(name)
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


@cache
def dataset(name):
    return datasets.load(Path(os.environ["ODDFLOW_DATA"]), name)


def fit(batch, seed=0, ignore_labels=False, **plan):
    return train(Sample([batch], seed, ignore_labels), Plan(options=Options(seed), **plan))


def try_on(bundle, batch, analyst=None, **policy):
    trial = run_trial(Engine(bundle, Policy(**policy)), [batch], analyst)
    return measure(trial, bundle.provenance.attack_types)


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


def in_turns(*actions, rounds=9):
    """The median seconds of each. Taking turns spreads a busy machine's noise over all of them."""
    return np.median([[seconds(action, 1) for action in actions] for _ in range(rounds)], axis=0)


def mappings(batch):
    """The 41 features of each row."""
    return [{name: getattr(record, name) for name in NAMES} for record in batch.records()]


def run(command, repeats=1, cores=1):
    """A command's median seconds, and its peak megabytes."""
    chosen, peaks = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores])), []

    def once():
        # A child's peak counts what it inherited, so a small process in between does the measuring.
        measured = [sys.executable, "-S", "-c", _PEAK, "taskset", "-c", chosen, *map(str, command)]
        done = subprocess.run(measured, cwd=ROOT, capture_output=True, text=True, env=environment())
        assert done.returncode == 0, done.stderr
        peaks.append(int(done.stdout) / 1024)

    return seconds(once, repeats), max(peaks)


_PEAK = """
import os, sys
silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=silence), 0)
print(usage.ru_maxrss)
sys.exit(bool(status))
"""
