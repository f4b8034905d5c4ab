"""Measured rates outlast a restart, and are kept over time."""

import asyncio
import time
from contextlib import closing

import pytest

from oddflow.data.batch import Batch
from oddflow.data.records import convert_record
from oddflow.engine import Engine, Policy
from oddflow.runtime.monitoring.counters import WINDOW, Counters
from oddflow.runtime.monitoring.history import KEPT_DAYS, History
from oddflow.runtime.monitoring.rates import rates
from oddflow.store.database import Database
from tests.support.systems import Postgres
from tests.support.traffic import FLOOD, WEB

NOON = 1_798_891_200


@pytest.fixture
def database(request, tmp_path, stack):
    state = (
        stack.enter_context(Postgres()).url
        if getattr(request, "param", None) == "postgresql"
        else str(tmp_path)
    )
    opened = stack.enter_context(closing(Database(state)))
    opened.prepare()
    return opened


class Worker:
    def __init__(self, bundle, database, folder=None, **policy):
        self.engine, self.counters = Engine(bundle, Policy(**policy)), Counters(folder)
        self.engine.observer = self.counters.observe
        self.history = History(database, self.counters)
        asyncio.run(self.history.restore(self.engine))

    def score(self, quiet, alerting, flows=0):
        """All of them are labelled normal."""
        quiet_one, alert = (convert_record({**fields, "label": "normal"}) for fields in (WEB, FLOOD))
        self.engine.answer(Batch.of([quiet_one] * quiet + [alert] * alerting))
        asyncio.run(self.history.save(self.engine, flows, at_once=True))

    @property
    def false_positives(self):
        rate = rates(self.counters.blocks(), self.engine.detector, self.engine.triage).false_positive_rate
        return rate.hits, rate.total


def test_rates_come_back_once_and_then_leave_the_window(shipped, database, tmp_path):
    Worker(shipped, database).score(97, 3)
    first, second = (Worker(shipped, database, tmp_path) for _ in range(2))
    assert first.false_positives == second.false_positives == (3, 100)
    first.score(WINDOW, 0)
    assert first.false_positives == (0, WINDOW)


def test_another_detector_starts_afresh(shipped, database):
    Worker(shipped, database).score(97, 3)
    assert Worker(shipped, database, detector="kmeans").false_positives == (0, 0)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_each_record_is_in_one_step_and_old_steps_go(shipped, database, monkeypatch):
    one, other = Worker(shipped, database), Worker(shipped, database)
    for worker, seconds in ((one, 0), (one, 10), (other, 20), (one, 3600)):
        monkeypatch.setattr(time, "time", lambda seconds=seconds: NOON + seconds)
        worker.score(9, 1, flows=100 + seconds)
    assert Worker(shipped, database).false_positives == (3, 30)
    step_seconds, steps = one.history.steps(24, NOON + 7200)
    assert (step_seconds, len(steps)) == (900, 96)
    busy = [(step.start.timestamp() - NOON, step.records, step.alerts) for step in steps if step.records]
    assert busy == [(0, 30, 3), (3600, 10, 1)]
    assert [step.flows for step in steps if step.flows] == [120, 3580]
    assert steps[-5].lower < steps[-5].false_positive_rate == 0.1 < steps[-5].upper

    monkeypatch.setattr(time, "time", lambda: NOON + KEPT_DAYS * 86_400 + 7200)
    one.score(1, 0)
    assert [step.records for step in one.history.steps(24, NOON + 7200)[1] if step.records] == [10]
