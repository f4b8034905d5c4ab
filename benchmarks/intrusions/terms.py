"""What each term of the weights is worth: all is hunted again with it set to zero."""

import tempfile
from functools import cache, partial
from multiprocessing import Pool
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.hunting.detection import hunted as hunted_site
from benchmarks.intrusions import stories
from benchmarks.intrusions.hunts import HOMES, events_in, hunted, real_events, real_folder, real_sets
from benchmarks.intrusions.scoring import on_domain, on_real_set, truth_of
from benchmarks.site import CHOOSING, compose, on_top
from oddflow.cases.budget import USUAL_THRESHOLD
from oddflow.evaluation.markdown import MarkdownTable
from oddflow.hunting.weights import WEIGHTS
from tests.hunting.behaviours.test_routine import EARLY_REPLICATION, ROUTINES, at_first_sight, notifying
from tests.hunting.behaviours.test_variants import VARIANTS
from tests.support.hunts import about, examples, pipeline_after

COLUMNS = "Attacks that notify", "Attack incidents of 7 or more", "False notifications"
NEVER_NOTIFY = "odd", "open to the Internet"  # they only rank what is listed


class _Weight(float):
    """It notes its term once that holds for some row."""

    def __new__(cls, points, term, seen):
        weight = super().__new__(cls, points)
        weight.term, weight.seen = term, seen
        return weight

    def __mul__(self, measure):
        if np.any(measure):
            self.seen.add(self.term)
        return float(self) * measure


def _severe(incidents, false):
    return sum(each.notify and each.severity >= USUAL_THRESHOLD and each not in false for each in incidents)


def _real(name, logs):
    incidents = hunted(real_events(name), logs, HOMES.get(name, ())).incidents
    outcome = on_real_set(incidents, truth_of(real_folder())[name])
    return len(outcome.found), _severe(incidents, outcome.false), len(outcome.false)


def _domain(events, truth):
    outcome = on_domain(incidents := hunted(events).incidents, truth)
    false = outcome.bystanders + [each for case in outcome.benign for each in case]
    return len(outcome.found), _severe(incidents, false), len(outcome.benign)


def _planted(site, with_baseline):
    outcome = on_top(incidents := hunted_site(site, with_baseline), site.attacks)
    return len(outcome.notifying), _severe(incidents, outcome.benign), outcome.benign_notifications


def _example(attack, *others):
    found = about(pipeline_after(attack, *others).incidents(), attack)
    return int(any(each.notify for each in found)), _severe(found, []), 0


def _routine(flows, hunt=pipeline_after):
    return 0, 0, len(notifying(hunt(*flows)))


def _weights(change):
    changed = {
        name: {term: change(term, points) for term, points in each.items()} for name, each in WEIGHTS.items()
    }
    return patch.dict(WEIGHTS, changed)


@cache
def _trials():
    """Each with its usual figures, and the terms that play a part in it."""
    with tempfile.TemporaryDirectory() as folder:
        truth, events = stories.espionage(folder, 1), events_in(Path(folder))
    trials, found = (
        [partial(_real, name, logs) for name in real_sets() for logs in ("all", "connections alone")],
        [],
    )
    trials += [
        partial(_domain, events, truth),
        *(partial(_planted, compose(at, CHOOSING[0]), not at) for at in range(2)),
    ]
    trials += [
        *(partial(_example, each) for each in examples().values()),
        *(partial(_example, *each) for each in VARIANTS.values()),
        *(partial(_routine, each) for each in ROUTINES.values()),
        partial(_routine, EARLY_REPLICATION, at_first_sight),
    ]
    for trial in trials:
        seen = set()
        with _weights(lambda term, points, seen=seen: _Weight(points, term, seen)):
            found.append((trial, np.array(trial()), seen))
    return found


def _changes(term):
    with _weights(lambda name, points: points * (name != term)):
        return sum((trial() - usual for trial, usual, seen in _trials() if term in seen), np.zeros(3, int))


def terms():
    table, idle = MarkdownTable("Without", *COLUMNS), []
    table.add("nothing", *sum(usual for _, usual, _ in _trials()))
    names = list(
        dict.fromkeys(term for weights in WEIGHTS.values() for term in weights if term not in NEVER_NOTIFY)
    )
    with Pool() as pool:
        for term, changes in zip(names, pool.map(_changes, names, 1), strict=True):
            if changes.any():
                table.add(term, *(f"{each:+}" if each else "" for each in changes))
            else:
                idle.append(term)
    return f"{table}\n\nThese change none of the figures: {'; '.join(idle)}." if idle else table
