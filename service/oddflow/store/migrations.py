"""Bringing the state of an earlier release up to date, one numbered step at a time.

A new table needs no step. A change to a released table does: add a function to `STEPS`.
"""

import time
from collections.abc import Callable

import sqlalchemy as sql

from oddflow.data.errors import OddflowError
from oddflow.store.tables import TABLES, groups, meta

_SETUP_LOCK = int.from_bytes(b"oddflow")


def _to_schema_2(connection: sql.Connection) -> None:
    """What schema 1 called incidents are groups of records. The store lists them when it next opens."""
    groups.create(connection)
    kept = "id, opened, revision, merged_into, tally, body"
    copy = f"INSERT INTO oddflow_groups ({kept}, changed) SELECT {kept}, :now FROM oddflow_incidents"
    connection.execute(sql.text(copy), {"now": time.time()})
    connection.exec_driver_sql("DROP TABLE oddflow_incidents")
    connection.exec_driver_sql("ALTER TABLE oddflow_labels ADD COLUMN overturned BIGINT NOT NULL DEFAULT 0")


def _to_schema_3(connection: sql.Connection) -> None:
    if "oddflow_host_incidents" in _table_names(connection):  # state of schema 1 has nothing to change here
        from oddflow.store.upgrades.schema_2 import upgrade

        upgrade(connection)


STEPS: dict[int, Callable[[sql.Connection], None]] = {2: _to_schema_2, 3: _to_schema_3}
SCHEMA = max(STEPS)


def migrate(connection: sql.Connection, name: str) -> None:
    """All steps happen in the caller's one transaction, so a failure leaves the state as it was."""
    if _schema(connection, name) == SCHEMA and set(TABLES.tables) <= _table_names(connection):
        return
    _take_turn(connection)
    found = _schema(connection, name)
    for number in range((found or SCHEMA) + 1, SCHEMA + 1):
        STEPS[number](connection)
    TABLES.create_all(connection)
    change = meta.update() if found else meta.insert().values(revision=0)
    connection.execute(change.values(schema=SCHEMA))


def _schema(connection: sql.Connection, name: str) -> int | None:
    if meta.name not in _table_names(connection):
        return None
    schema: int | None = connection.scalar(sql.select(meta.c.schema))
    if schema and schema > SCHEMA:
        raise OddflowError(
            f"{name} has schema {schema}, newer than this oddflow reads ({SCHEMA}); upgrade oddflow"
        )
    return schema


def _table_names(connection: sql.Connection) -> set[str]:
    return set(sql.inspect(connection).get_table_names())


def _take_turn(connection: sql.Connection) -> None:
    """Processes that start together wait for the one that migrates."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.exec_driver_sql("SET LOCAL lock_timeout = '60s'")
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_SETUP_LOCK)))
