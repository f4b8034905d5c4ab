"""Which incidents are one case, and when it notifies."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.cases.book import Casebook
from tests.cases.leads import C2, DAY, HOUR, MOVE, THEFT, book_of, groups, lead, notifying


def test_a_story_runs_through_a_machine_a_move_and_a_rare_peer():
    book = book_of(
        lead(1, "a", rare_peers=["c2.example"]),
        lead(2, "a", MOVE, first=HOUR, moves={"b": HOUR}),
        lead(3, "b", THEFT, first=2 * HOUR),
        lead(4, "c", first=DAY, rare_peers=["c2.example"]),
        lead(5, "d", first=DAY, rare_peers=["other.example"]),
        lead(6, "a", first=9 * DAY),
    )
    assert groups(book) == [[1, 2, 3, 4], [5], [6]]


def test_a_server_that_two_stories_reach_does_not_glue_them():
    visits = [
        lead(at, host, MOVE, first=at * HOUR, moves={"server": at * HOUR}) for at, host in enumerate("ab")
    ]
    assert groups(book_of(*visits)) == [[0], [1]]
    assert groups(book_of(*visits, lead(2, "server", first=2 * HOUR))) == [[0], [1, 2]]


def test_a_move_does_not_take_over_a_story_that_had_begun():
    move = lead(2, "admin", MOVE, first=HOUR, moves={"a": HOUR})
    assert groups(book_of(lead(1, "a"), move, lead(3, "a", THEFT, first=2 * HOUR))) == [[1, 3], [2]]


def test_a_visit_to_many_draws_in_only_those_that_call_out_at_once():
    move = lead(1, "scanner", MOVE, moves=dict.fromkeys("abcde", 0))
    others = lead(2, "a", THEFT, first=60), lead(3, "b", first=60), lead(4, "c", first=3 * HOUR)
    assert groups(book_of(move, *others)) == [[1, 3], [2], [4]]


def test_kinds_add_up_and_repeats_do_not():
    repeats = [lead(at, "a", alarm=6.4) for at in range(30)]
    assert notifying(book_of(*repeats)) == set()
    assert len(notifying(book_of(*repeats, lead(99, "a", THEFT, 6.4)))) == 20
    assert notifying(book_of(repeats[0], lead(99, "a", THEFT, 6.4))) == {0, 99}


def test_a_case_takes_in_no_everyday_incident():
    book = book_of(lead(1, "a"), lead(2, "a", alarm=5.0), lead(3, "a", alarm=6.5, is_telling=False))
    assert groups(book) == [[1], [2], [3]] and notifying(book) == {1}


@pytest.mark.parametrize("alarm", [4.5, 8.0])
def test_what_many_hosts_do_alike_is_one_case(alarm):
    book = book_of(*(lead(at, f"m{at}", alarm=alarm, first=at, likeness="update") for at in range(142)))
    assert len(groups(book)) == 1 and len(book.news) == (alarm > 7)


def test_it_notifies_again_only_for_a_new_host_or_stage():
    book, told = Casebook(10), []
    steps = (
        lead(1, "a", rare_peers=["c2"]),
        lead(1, "a", alarm=9.0, rare_peers=["c2"]),
        lead(2, "a", first=60),
        lead(3, "a", THEFT, first=120),
        lead(4, "b", first=180, rare_peers=["c2"]),
    )
    for step in steps:
        book.add([(step, "open")])
        told.append(list(book.news))
        book.news.clear()
    assert told == [["c-000000000001"], [], [], ["c-000000000001"], ["c-000000000001"]]


def test_a_case_that_is_taken_in_names_its_heir():
    book = book_of(lead(1, "a"), lead(2, "b", first=HOUR))
    book.add([(lead(3, "a", MOVE, first=60, moves={"b": 60}), "open")])
    assert groups(book) == [[1, 2, 3]] and book.standings["c-000000000002"].replaced_by == "c-000000000001"


def test_what_is_ruled_normal_neither_joins_nor_adds():
    book = Casebook(10)
    book.add([(lead(1, "a", alarm=6.5), "open"), (lead(2, "a", THEFT, 9.0), "normal")])
    assert groups(book) == [[1], [2]] and not notifying(book) and not book.news


_LEADS = st.tuples(
    st.sampled_from("abcd"), st.sampled_from([C2, MOVE, THEFT]), st.integers(40, 99), st.integers(0, 6 * 24)
)


@given(st.lists(_LEADS, min_size=1, max_size=25), st.randoms())
def test_notify_agrees_with_the_threshold_whatever_the_order(drawn, chance):
    leads = [
        lead(at, machine, kind, tenths / 10, hour * HOUR)
        for at, (machine, kind, tenths, hour) in enumerate(drawn)
    ]
    whole, piecewise = book_of(*leads), Casebook(10)
    for each in chance.sample(leads, len(leads)):
        piecewise.add([(each, "open")])
    assert groups(piecewise) == groups(whole) and notifying(piecewise) == notifying(whole)
    for case, members in piecewise.members().items():
        standing = piecewise.standings[case]
        assert (
            standing.notify
            == (standing.severity >= standing.threshold)
            == any(each.notify for each in members)
        )
        assert standing.notify == (case in piecewise.news)
