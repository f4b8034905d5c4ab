"""Reading and writing many rows at once, on either database."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import msgspec
import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

from oddflow.data.incidents import Incident
from oddflow.runtime.state.tables import groups, host_incidents
from oddflow.triage.groups import GroupUpdate, RecordGroup, Tally

Body: TypeAlias = GroupUpdate | Incident  # an incident as its producer made it
Row: TypeAlias = sql.Row[Any]

_MOST_PARAMETERS = 5000

_group = lru_cache(maxsize=8192)(msgspec.json.Decoder(RecordGroup).decode)
_tally = msgspec.json.Decoder(Tally).decode
_incident = msgspec.json.Decoder(Incident).decode


def in_pieces(values: Collection[Any]) -> Iterator[list[Any]]:
    listed = list(values)
    return (listed[at : at + _MOST_PARAMETERS] for at in range(0, len(listed), _MOST_PARAMETERS))


def rows_with(
    connection: sql.Connection, column: sql.Column[Any], values: Collection[Any], *conditions: Any
) -> list[Row]:
    """The rows of a column's table that have one of these values in it."""
    query = column.table.select().where(*conditions)
    return [row for piece in in_pieces(values) for row in connection.execute(query.where(column.in_(piece)))]


def delete_with(connection: sql.Connection, column: sql.Column[Any], values: Collection[Any]) -> None:
    for piece in in_pieces(values):
        connection.execute(column.table.delete().where(column.in_(piece)))


def upsert(
    connection: sql.Connection, table: sql.Table, rows: Sequence[dict[str, Any]], keep: Collection[str] = ()
) -> None:
    """A row that is there already is overwritten, but for the columns in `keep`."""
    if rows:
        insert: Any = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)
        key = [column.name for column in table.primary_key]
        changes = {name: insert.excluded[name] for name in rows[0] if name not in (*key, *keep)}
        connection.execute(insert.on_conflict_do_update(index_elements=key, set_=changes), rows)


def total_in(row: Row) -> GroupUpdate:
    return GroupUpdate(_group(row.body), _tally(row.tally), row.changed, row.merged_into)


def stored_groups(connection: sql.Connection, ids: Collection[str]) -> dict[str, GroupUpdate]:
    return {row.id: total_in(row) for row in rows_with(connection, groups.c.id, ids)}


def stored_incidents(connection: sql.Connection, ids: Collection[str]) -> list[Incident]:
    """The hunter's."""
    return [_incident(row.body) for row in rows_with(connection, host_incidents.c.id, ids)]


def bodies_of(connection: sql.Connection, listed: Sequence[Row]) -> list[Body]:
    """Of rows of `incidents`. One that was pruned since its row was read is left out."""
    hunted = stored_incidents(connection, [row.id for row in listed if row.hunted])
    found: dict[str, Body] = {incident.id: incident for incident in hunted}
    found |= stored_groups(connection, [row.id for row in listed if not row.hunted])
    return [found[row.id] for row in listed if row.id in found]


def id_of(body: Body) -> str:
    return body.id if isinstance(body, Incident) else body.group.id
