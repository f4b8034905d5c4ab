"""Incidents as the casebook knows them."""

from oddflow.cases.book import Casebook
from oddflow.data.cases import TELLING, Lead

HOUR, DAY = 3600, 86_400
C2, MOVE, THEFT = "command-and-control", "lateral-movement", "exfiltration"


def lead(number, machine, kind=C2, alarm=8.0, first=0, **fields):
    fields = {"last": first + HOUR, "day": int(first // DAY), "is_telling": alarm >= TELLING} | fields
    return Lead(
        id=f"i-{number:012x}", machine=machine, first=first, alarm=alarm, kinds={kind: alarm}, **fields
    )


def book_of(*leads, budget=10):
    book = Casebook(budget)
    book.add((each, "open") for each in leads)
    return book


def groups(book):
    """The numbers of each case's incidents."""
    return sorted(sorted(int(each.lead.id[2:], 16) for each in some) for some in book.members().values())


def notifying(book):
    return {int(name[2:], 16) for name, entry in book.entries.items() if entry.notify}
