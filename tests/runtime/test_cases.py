"""The stored cases, on SQLite and PostgreSQL."""

import random
import time
from collections import defaultdict

import pytest

from oddflow.cases.book import Casebook
from oddflow.data.errors import NotFoundError
from oddflow.store import outbox
from oddflow.store.cases import book_for
from oddflow.triage.triage import RETENTION_SECONDS
from tests.support.workers import START, hunted, report_of

DAY = 86400
BEHAVIOURS = "beacon", "upload", "lateral-movement", "sweep"


def on_host(number, **fields):
    return hunted(number, host=f"10.0.1.{number}", **fields)


def history(dice):
    """Reports of a week's incidents, which grow as they are reported again."""
    known = {}
    for _ in range(120):
        number = dice.randrange(60)
        machine, peer, start = dice.randrange(25), dice.randrange(20), START + dice.uniform(0, 7 * DAY)
        fields, lead = known.setdefault(
            number,
            (
                {"host": f"10.0.1.{machine}", "start": start, "seconds": 0, "severity": 2.0},
                {
                    "machine": f"m-{machine:016x}",
                    "likeness": f"like {peer % 6}",
                    "rare_peers": [f"peer {peer}"] * (peer < 4),
                    "moves": {f"m-{dice.randrange(25):016x}": start for _ in range(dice.randrange(3))},
                    "day": int((start - START) // DAY),
                },
            ),
        )
        fields["seconds"] += dice.uniform(0, DAY)
        fields["severity"] = round(max(fields["severity"], dice.uniform(2, 9)), 1)
        yield report_of(hunted(number, behaviours=[BEHAVIOURS[number % 4]], **fields), **lead)


def groups_in(book):
    return {frozenset(each.lead.id for each in some) for some in book.members().values() if some}


@pytest.mark.parametrize("seed", range(6))
def test_the_stored_book_agrees_with_one_in_memory_in_any_pieces_and_with_what_was_sent(start, state, seed):
    worker, dice, memory, latest = start(state), random.Random(seed), Casebook(2), {}
    worker.store._cases_per_day, reports, sent = 2, list(history(dice)), defaultdict(list)
    while reports:
        size = dice.choice([1, 1, 3, 20])
        piece, reports = {each.lead.id: each for each in reports[:size]}, reports[size:]
        latest |= piece
        memory.add((each.lead, "open") for each in piece.values())
        with worker.store.writing() as connection:
            worker.store.put_incidents(connection, list(piece.values()), {})
            claimed = outbox.hand_out(connection)
        due = [each for each in memory.standings.values() if each.has_news]
        assert sorted(each.standing.id for each in claimed) == sorted(each.id for each in due)
        for standing in due:
            standing.note_sending()
            sent[standing.id].append(standing.stage)

    with worker.database.transaction() as connection:
        stored = book_for(connection, 2, latest)
    assert stored.entries == memory.entries
    assert stored.standings == {case: memory.standings[case] for case in stored.standings}
    at_once = Casebook(2)
    at_once.add((each.lead, "open") for each in latest.values())
    assert all(any(story <= grown for grown in groups_in(stored)) for story in groups_in(at_once))

    cases = {each.id: each for each in worker.cases()}
    notifying = {each.id for each in cases.values() if each.notify}
    assert notifying and notifying == {worker.case(each).id for each in sent}
    assert notifying == {each.case for each in worker.incidents(notify=True)}
    assert all(each.notify == (each.severity >= each.threshold) for each in cases.values())
    assert all(worker.case(each).id in cases for each in memory.standings)


def test_an_id_leads_through_any_number_of_merges_for_as_long_as_the_case_is_kept(start, state):
    worker, numbers = start(state), range(40, 0, -1)
    worker.hunt(*(on_host(at, start=START + at) for at in numbers), on_host(99, severity=3.0))
    handed_out = {each.id: each.case for each in worker.incidents()}
    mild = handed_out.pop(hunted(99).id)
    for at in numbers:  # each is taken in by an earlier one
        worker.hunt(on_host(at, start=START + at), rare_peers=["shared.example"])
    assert worker.store.prune(time.time() + RETENTION_SECONDS + 1) == 1
    [case] = worker.cases()
    assert len(set(handed_out.values())) == case.incident_count == 40
    assert {worker.case(each).id for each in handed_out.values()} == {case.id}
    first = handed_out[hunted(40).id]
    assert first != case.id and len(worker.ids(case=first)) == len(worker.ids(text=first)) == 40
    assert [each.id for each in worker.cases(text=first)] == [case.id]
    with pytest.raises(NotFoundError):
        worker.case(mild)


def test_ruling_cases_normal_lowers_the_threshold_at_once_and_the_next_case_is_held_to_it(start, state):
    worker = start(state)
    worker.hunt(*(benign := [on_host(at) for at in range(10)]), on_host(20, severity=6.6))
    assert worker.threshold() == 7 and len(worker.cases(notify=True)) == 10
    labels = [worker.rule(each.id, "normal") for each in benign]
    assert worker.threshold() == 6.5 and worker.queries.search.totals().notifying_cases == 0
    worker.hunt(on_host(21, severity=6.6))
    assert [(each.incident, each.threshold) for each in worker.cases(status="open", notify=True)] == [
        (hunted(21).id, 6.5)
    ]
    for label in labels:
        worker.undo(label)
    assert worker.threshold() == 7


def test_what_came_under_a_label_is_judged_when_that_is_undone_and_told_with_its_next_news(start, state):
    worker = start(state)
    worker.hunt(on_host(1, severity=4.0))
    label = worker.rule(hunted(1).id, "normal", widen=["host"])
    worker.hunt(on_host(2))
    assert worker.cases(notify=True) == []
    worker.undo(label)
    [case] = worker.cases(notify=True)
    assert (case.incident, case.severity, case.status, worker.waiting()) == (hunted(2).id, 8, "open", 0)
    worker.hunt(on_host(2, records=61))
    assert worker.waiting() == 1


def test_a_mild_incident_neither_notifies_nor_reopens_the_everyday_case_that_it_joins(start):
    worker, alike = start(), {"likeness": "the same timer", "is_telling": False}
    worker.hunt(on_host(1), **alike)
    with worker.store.writing() as connection:
        outbox.hand_out(connection)
    worker.hunt(on_host(2, severity=3.0), **alike)
    assert (worker.waiting(), worker.ids(notify=True)) == (0, [hunted(1).id])
    worker.rule(hunted(1).id, "normal")
    assert [(each.status, each.incident_count) for each in worker.cases()] == [("normal", 2)]


def test_writers_of_two_partitions_make_one_case_and_keep_one_budget(start, state):
    workers = start(state), start(state)
    for at, worker in enumerate(workers):
        worker.hunt(on_host(at, start=START + at), rare_peers=["shared.example"])
    [case] = workers[0].cases()
    assert (case.host_count, workers[0].waiting()) == (2, 1)
    for day in range(3):  # each alone would keep the budget of ten a day
        for at, worker in enumerate(workers):
            first = 10 + 40 * day + 20 * at
            worker.hunt(*(on_host(first + each, severity=7.5) for each in range(8)), day=day)
    assert len(workers[0].cases(notify=True)) == 1 + 2 * 16
    assert {each.threshold for each in workers[1].cases(notify=False)} == {7.6}
