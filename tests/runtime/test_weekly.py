"""The weekly report, on SQLite and PostgreSQL."""

import asyncio
from collections import Counter
from types import SimpleNamespace

import pytest

from oddflow.data.incidents import moment
from oddflow.reports import page
from oddflow.runtime import weekly
from oddflow.runtime.flows.status import StoredStatus
from oddflow.runtime.labelling import WholeCase
from oddflow.runtime.settings import Settings
from oddflow.store import outbox
from oddflow.store.tables import case_history
from tests.runtime.test_case_history import case_of, work
from tests.runtime.test_cases import DAY, on_host
from tests.support.browser import MARKUP
from tests.support.workers import START, hunted


def report_of(worker, until=START + 7 * DAY):
    flows = SimpleNamespace(
        stored=StoredStatus(), gathering=SimpleNamespace(lost=Counter(bad=7)), folder=None
    )
    service = SimpleNamespace(
        catch_up=worker.exchange, sync=worker.sync, engine=worker.engine, settings=Settings(None), flows=flows
    )
    return asyncio.run(weekly.weekly_report(service, until, 7))


def test_a_week_tells_how_its_cases_ended_and_what_was_quieted(start, state):
    worker = start(state)
    worker.hunt(*(on_host(at, start=START + at * DAY) for at in (1, 2, 3, 8)))
    worker.hunt(
        on_host(20, start=START - 3 * DAY), on_host(21, start=START - DAY, seconds=2 * DAY, severity=9)
    )
    worker.hunt(on_host(30, severity=3.0), *(on_host(at, quieted="Allowed: backups.") for at in (31, 32)))
    with worker.store.writing() as connection:
        outbox.hand_out(connection)
        connection.execute(case_history.update().values(time=case_history.c.time - 7200))
    worker.rule(WholeCase(case_of(worker, 1)), "normal", author="day shift", note=MARKUP)
    worker.rule(hunted(2).id, "attack")
    work(worker, case_of(worker, 3), assignee="night shift", investigating=True)

    report = report_of(worker)
    assert [(each.incident, each.outcome, each.note) for each in report.cases] == [
        (hunted(2).id, "Ruled an attack after 2 hours.", None),
        (hunted(21).id, "Open, with nobody.", None),
        (hunted(3).id, "Being investigated, with night shift.", None),
        (hunted(1).id, "Ruled normal by day shift after 2 hours.", MARKUP),
    ]
    counts = report.counts
    assert (counts.total, counts.attack, counts.normal, counts.open) == (4, 1, 1, 2)
    assert counts.median_decision_seconds == pytest.approx(7200, abs=900)
    assert [(each.notified, each.unconfirmed) for each in report.days[:4]] == [(0, 0), (1, 1), (1, 0), (1, 1)]
    assert (report.since, report.skipped) == (moment(START), {"bad": 7})
    assert report.quieted_by_site_file == {"Allowed: backups.": 2}
    assert report.quieted_by_labels == {f"day shift: “{MARKUP}” It covers the case {case_of(worker, 1)}.": 1}
    text = page.of_week(report).decode()
    for said in ("1 earlier case that", "1 open incident that", "No flow of this time", "Allowed: backups."):
        assert said in text
    assert "<img" not in text and "&lt;img" in text
    assert [each.incident for each in report_of(worker, START + 14 * DAY).cases] == [hunted(8).id]


def test_what_does_not_fit_is_counted(start):
    worker = start()
    worker.hunt(*(on_host(at, severity=9.6) for at in range(53)))
    worker.hunt(*(on_host(at, quieted=f"Allowed: {at}.") for at in range(100, 123)))
    report = report_of(worker)
    assert (len(report.cases), report.counts.total) == (50, 53)
    assert "Left out: 3 lesser cases that the figures count." in report.notes
    assert report.quieted_by_site_file["3 other reasons."] == 3
