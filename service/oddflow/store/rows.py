"""Reading and writing many rows at once, on either database."""

import time
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import msgspec
import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

from oddflow.data.cases import Lead
from oddflow.data.incidents import Incident
from oddflow.events.traces import Trace
from oddflow.hunting.hunter import Report
from oddflow.store.tables import bodies, groups, incidents
from oddflow.triage.groups import GroupUpdate, RecordGroup, Tally
from oddflow.triage.rulings import Subject

Row: TypeAlias = sql.Row[Any]

_MOST_PARAMETERS = 5000

_group = lru_cache(maxsize=8192)(msgspec.json.Decoder(RecordGroup).decode)
_tally = msgspec.json.Decoder(Tally).decode
_traces = msgspec.json.Decoder(list[Trace]).decode
lead_in = msgspec.json.Decoder(Lead).decode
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
        statement = (
            insert.on_conflict_do_update(index_elements=key, set_=changes)
            if changes
            else insert.on_conflict_do_nothing()
        )
        connection.execute(statement, rows)


def total_in(row: Row) -> GroupUpdate:
    return GroupUpdate(_group(row.body), _tally(row.tally), row.changed, row.merged_into)


def stored_groups(connection: sql.Connection, ids: Collection[str]) -> dict[str, GroupUpdate]:
    return {row.id: total_in(row) for row in rows_with(connection, groups.c.id, ids)}


class StoredIncident(NamedTuple):
    incident: Incident
    total: GroupUpdate | None = None  # of the group of records that has its id
    row: Row | None = None  # near misses, audit samples and unsaved groups have none

    @property
    def subject(self) -> Subject:
        return Subject(self.incident, self.total, self.row.listed if self.row else time.time())


def with_bodies(connection: sql.Connection, listed: Sequence[Row]) -> list[StoredIncident]:
    """Of rows of `incidents`. One that was pruned since its row was read is left out."""
    ids = [row.id for row in listed]
    query = sql.select(bodies.c.id, bodies.c.body)
    found = {
        key: body
        for piece in in_pieces(ids)
        for key, body in connection.execute(query.where(bodies.c.id.in_(piece)))
    }
    totals = stored_groups(connection, ids)
    return [
        StoredIncident(_incident(found[row.id]), totals.get(row.id), row) for row in listed if row.id in found
    ]


def traces_where(connection: sql.Connection, *conditions: Any) -> dict[str, list[Trace]]:
    """Of the listed incidents whose rows meet these."""
    query = sql.select(bodies.c.id, bodies.c.traces).join(incidents, incidents.c.id == bodies.c.id)
    found = connection.execute(
        query.where(incidents.c.replaced_by.is_(None), bodies.c.traces.is_not(None), *conditions)
    )
    return {key: _traces(traces) for key, traces in found}


def report_in(row: Row) -> Report:
    """Of a row of `bodies`."""
    return Report(_incident(row.body), lead_in(row.lead), _traces(row.traces or b"[]"))
