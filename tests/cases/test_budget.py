import pytest

from oddflow.cases.book import Casebook
from oddflow.cases.budget import USUAL_THRESHOLD, check_budget
from oddflow.data.errors import OddflowError
from tests.cases.leads import DAY, book_of, lead, notifying


def noisy(*days):
    """Thirty cases a day, from 7.0 to 8.45."""
    return [
        lead(100 * day + at, f"m{day} {at}", alarm=7 + at / 20, first=day * DAY)
        for day in days
        for at in range(30)
    ]


def test_the_budget_is_no_cap():
    assert len(notifying(book_of(*noisy(0)))) == 30


@pytest.mark.parametrize("day", [1, 2, 9])
def test_one_noisy_day_silences_no_other(day):
    assert book_of(*noisy(0)).threshold(day, 0) == USUAL_THRESHOLD


def test_days_that_are_all_noisy_raise_it_until_the_budget_is_kept():
    book = book_of(*noisy(*range(8)))
    assert 8 <= len([number for number in notifying(book) if number >= 700]) <= 10
    assert len(notifying(book_of(*noisy(*range(8)), budget=100))) == 240


@pytest.mark.parametrize("ruling", ["normal", "attack"])
def test_ruling_buys_sensitivity(ruling):
    book = book_of(*noisy(0, 1, 2))
    raised = book.threshold(3, 0)
    book.rule({name: ruling for name, entry in book.entries.items() if entry.notify})
    assert raised > book.threshold(3, 0) + 0.5
    assert (
        book.threshold(3, 0) < USUAL_THRESHOLD
        if ruling == "normal"
        else book.threshold(3, 0) >= USUAL_THRESHOLD
    )


def test_before_there_is_history_the_budget_and_the_size_still_count():
    strict, usual, loose = (Casebook(each).threshold(0, 10) for each in (1, 10, 100))
    assert strict > usual == USUAL_THRESHOLD > loose
    assert (
        Casebook(10).threshold(0, 5000)
        > Casebook(10).threshold(0, 300)
        > Casebook(10).threshold(2, 5000)
        == usual
    )


@pytest.mark.parametrize("budget", [0, -1, float("nan"), float("inf")])
def test_a_budget_is_a_positive_number(budget):
    with pytest.raises(OddflowError, match="--incidents-per-day"):
        check_budget(budget)
