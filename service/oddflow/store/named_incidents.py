"""The incidents with a peer of some name. A search for text would also find `data.com` for `a.com`."""

import sqlalchemy as sql

from oddflow.store.database import Database
from oddflow.store.tables import incidents

_row = incidents.c


def incidents_named(database: Database, name: str) -> list[str]:
    """Or any name under it. The ids, the most severe first."""
    spaced = " " + _row.names + " "
    is_whole = sql.or_(*(spaced.contains(f"{before}{name} ", autoescape=True) for before in " ."))
    query = sql.select(_row.id).where(_row.names.contains(name, autoescape=True), is_whole)
    with database.transaction() as connection:
        listed = query.where(_row.replaced_by.is_(None)).order_by(_row.severity.desc(), _row.id.desc())
        return list(connection.scalars(listed))
