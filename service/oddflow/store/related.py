"""The incidents of a name, and the cases of some incidents."""

from collections.abc import Sequence

import sqlalchemy as sql

from oddflow.data.cases import Case
from oddflow.store import case_search
from oddflow.store.database import Database
from oddflow.store.search import Filters
from oddflow.store.tables import cases, incidents

_MOST_IDS = 5000  # in one statement
_row = incidents.c


def incidents_named(database: Database, name: str) -> list[str]:
    """Or of any name under it, the most severe first. A search for `a.com` would also find `data.com`."""
    spaced = " " + _row.names + " "
    is_whole = sql.or_(*(spaced.contains(f"{before}{name} ", autoescape=True) for before in " ."))
    query = sql.select(_row.id).where(_row.names.contains(name, autoescape=True), is_whole)
    with database.transaction() as connection:
        listed = query.where(_row.replaced_by.is_(None)).order_by(_row.severity.desc(), _row.id.desc())
        return list(connection.scalars(listed))


def cases_of(
    database: Database, ids: Sequence[str], filters: Filters | None, limit: int
) -> tuple[list[Case], int]:
    """The worst, and how many there are. If the ids are many, the `filters` that gave them are used."""
    if filters and len(ids) > _MOST_IDS:
        conditions = case_search.conditions_of(filters, None, None)
    else:
        conditions = [cases.c.id.in_(sql.select(_row.case_id).where(_row.id.in_(ids)))]
    with database.transaction() as connection:
        return case_search.page(connection, conditions, limit, 0)
