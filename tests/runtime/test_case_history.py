"""Working on cases, on SQLite and PostgreSQL."""

import asyncio
import time

import pytest

from oddflow.data.errors import NotFoundError
from oddflow.runtime.cases import Cases
from oddflow.runtime.labelling import WholeCase
from oddflow.store import case_search, outbox
from oddflow.store.search import Filters
from oddflow.triage.triage import RETENTION_SECONDS
from tests.runtime.test_cases import on_host
from tests.support.workers import START, hunted

ALIKE = {"likeness": "the same timer", "is_telling": False}


def work(worker, case, note=None, author="night shift", **changes):
    return asyncio.run(Cases(worker.queries).work(case, author, note, changes))


def listed(worker, **filters):
    return [each.id for each in asyncio.run(Cases(worker.queries).cases(Filters(), 50, 0, **filters)).items]


def case_of(worker, number):
    return worker.incident(hunted(number).id).case


def prune(worker):
    return worker.store.prune(time.time() + RETENTION_SECONDS + 1)


def test_a_history_has_all_that_happened_in_order_and_follows_a_merge(start, state):
    worker = start(state)
    worker.hunt(on_host(1), on_host(2, start=START + 1))
    first, second = case_of(worker, 1), case_of(worker, 2)
    work(worker, second, "Asked its owner.", assignee="day shift", investigating=True)
    work(worker, second, assignee="day shift", investigating=True)
    with worker.store.writing() as connection:
        outbox.hand_out(connection)
    worker.hunt(on_host(1), on_host(2, start=START + 1), rare_peers=["shared.example"])
    worker.undo(worker.rule(WholeCase(second), "normal", author="day shift", note="An updater."))
    worker.rule(hunted(1).id, "normal")

    case = work(worker, second, assignee=None)
    assert (case.id, case.assignee, case.investigating) == (first, None, True)
    assert [(each.kind, each.author, each.text, each.incident) for each in case.history] == [
        ("assignment", "night shift", "day shift", None),
        ("investigation-started", "night shift", None, None),
        ("note", "night shift", "Asked its owner.", None),
        *[("notification", None, "8.0", None)] * 2,
        ("merge", None, second, None),
        ("ruling", "day shift", "An updater.", None),
        ("ruling-undone", None, None, None),
        ("ruling", None, None, hunted(1).id),
        ("assignment", "night shift", None, None),
    ]


def test_cases_are_filtered_by_assignee_and_are_investigated_only_while_open(start, state):
    worker = start(state)
    worker.hunt(on_host(1), on_host(2), on_host(3))
    one, two, three = (case_of(worker, at) for at in (1, 2, 3))
    for case in (one, two):
        work(worker, case, assignee="night shift", investigating=True)
    work(worker, two, assignee=None, investigating=False)
    assert listed(worker, assignee="night shift") == listed(worker, investigating=True) == [one]
    assert listed(worker, assignee="") == listed(worker, investigating=False) == [two, three]
    label = worker.rule(hunted(1).id, "attack")
    assert listed(worker, investigating=True) == [] and not worker.case(one).investigating
    worker.undo(label)
    assert (worker.cases()[0].assignee, worker.cases()[0].investigating) == ("night shift", True)


def test_notes_stay_with_the_story_when_their_everyday_case_opens_again(start):
    worker = start()
    worker.hunt(on_host(1, severity=3.0), **ALIKE)
    work(worker, everyday := case_of(worker, 1), "Odd.")
    worker.hunt(on_host(1))
    worker.hunt(on_host(2, severity=3.0), **ALIKE)
    assert case_of(worker, 2) == everyday and worker.case(everyday).history == []
    assert [each.kind for each in worker.case(case_of(worker, 1)).history] == ["note", "merge"]


def test_retention_keeps_what_was_worked_on_and_says_what_became_of_the_rest(start, state):
    worker = start(state)
    worker.hunt(on_host(1, severity=3.0), on_host(2, severity=3.0), **ALIKE)
    worker.hunt(on_host(3), on_host(4, start=START + 1))
    kept, heir, merged = (case_of(worker, at) for at in (1, 3, 4))
    work(worker, kept, "Watch this.")
    worker.hunt(on_host(5, severity=3.0), replaced={hunted(2).id: None}, **ALIKE)
    worker.hunt(on_host(3), on_host(4, start=START + 1), rare_peers=["shared.example"])
    worker.rule(WholeCase(heir), "normal")
    assert prune(worker) == 3
    assert [each.id for each in worker.case(kept).incidents] == [hunted(1).id, hunted(2).id]
    with pytest.raises(NotFoundError, match=r"removed on .*; it had severity 8.0, and was ruled normal"):
        worker.case(heir)
    with pytest.raises(NotFoundError, match=f"it had joined {heir}, which had severity"):
        work(worker, merged, "Too late.")
    for unknown in ("c-000000000099", "\0"):
        with pytest.raises(NotFoundError, match=r"^no such case$"):
            worker.case(unknown)


def test_a_large_case_reads_the_same_from_its_worst_incidents(start, state, monkeypatch):
    worker = start(state)
    worker.hunt(*(on_host(at, start=START - at, severity=2 + at % 30 / 10) for at in range(250)), **ALIKE)
    worker.rule(hunted(29).id, "normal")
    [in_part] = worker.cases()
    monkeypatch.setattr(case_search, "LARGE_CASE", 1000)
    [whole] = worker.cases()
    assert (whole.incident_count, whole.host_count, len(in_part.hosts)) == (250, 249, len(whole.hosts))
    in_part.hosts = whole.hosts
    assert in_part == whole
