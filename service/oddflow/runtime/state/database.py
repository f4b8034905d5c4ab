"""The tables, and connecting to them. Rows hold the JSON of the structs in `triage.items`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sql
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, String, Table

from oddflow.data.errors import OddflowError, StorageError
from oddflow.runtime.state.location import is_url, local_folder, made

SCHEMA = 1
WAIT_SECONDS = 2  # for a lock or a connection
_SETUP_LOCK = int.from_bytes(b"oddflow")

_tables = sql.MetaData()
# One row. Every write first raises `revision`, which locks it, so revisions commit in order.
meta = Table(
    "oddflow_meta",
    _tables,
    Column("schema", Integer, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),
)
labels = Table(
    "oddflow_labels",
    _tables,
    Column("id", String(32), primary_key=True),
    Column("revision", BigInteger, nullable=False, index=True),
    Column("body", LargeBinary, nullable=False),
)
incidents = Table(
    "oddflow_incidents",
    _tables,
    Column("id", String(32), primary_key=True),
    Column("opened", BigInteger, nullable=False),  # the revision that first stored it
    Column("revision", BigInteger, nullable=False, index=True),
    Column("last_seen", Double, nullable=False, index=True),
    Column("merged_into", String(32)),
    Column("tally", LargeBinary, nullable=False),
    Column("body", LargeBinary, nullable=False),
)
checkpoints = Table(
    "oddflow_checkpoints",
    _tables,
    Column("model", String(32), primary_key=True),
    Column("body", LargeBinary, nullable=False),
)


class Database:
    def __init__(self, state: str | None, create: bool = True) -> None:
        try:
            self._engine = _from_url(str(state)) if is_url(state) else _from_folder(state, create)
        except ImportError:
            raise OddflowError("PostgreSQL needs an extra: pip install '.[postgres]'") from None
        except (sql.exc.ArgumentError, ValueError):
            raise OddflowError("--state takes a folder or postgresql://user:password@host/database") from None
        self.name = self._engine.url.set(query={}).render_as_string(hide_password=True)

    @contextmanager
    def transaction(self) -> Iterator[sql.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except sql.exc.SQLAlchemyError as error:
            cause = str(getattr(error, "orig", None) or error).splitlines()[0]
            raise StorageError(f"the state database is unavailable: {cause}") from None

    def prepare(self) -> None:
        """Make the tables if they are not there, and refuse those of a later release."""
        with self.transaction() as connection:
            if not sql.inspect(connection).has_table(meta.name):
                # Processes that start together take turns.
                if connection.dialect.name == "sqlite":
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                else:
                    connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_SETUP_LOCK)))
                _tables.create_all(connection)
                if connection.scalar(sql.select(meta.c.schema)) is None:
                    connection.execute(meta.insert().values(schema=SCHEMA, revision=0))
            schema = connection.execute(sql.select(meta.c.schema)).scalar_one()
        if schema > SCHEMA:
            raise OddflowError(
                f"{self.name} has schema {schema}, newer than this oddflow reads ({SCHEMA}); upgrade oddflow"
            )

    def close(self) -> None:
        self._engine.dispose()


def _from_url(text: str) -> sql.Engine:
    url = sql.make_url(text)
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise ValueError(url.drivername)
    timeouts = {"connect_timeout": WAIT_SECONDS, "tcp_user_timeout": 5000 * WAIT_SECONDS}
    url = url.set(drivername="postgresql+psycopg")
    engine = sql.create_engine(url, connect_args=timeouts, pool_pre_ping=True, pool_timeout=WAIT_SECONDS)
    limits = f"SET lock_timeout = '{WAIT_SECONDS}s'", "SET idle_in_transaction_session_timeout = '30s'"
    return _running_on_connect(engine, *limits)


def _from_folder(state: str | None, create: bool) -> sql.Engine:
    path = local_folder(state) / "state.sqlite"
    if not path.exists():
        if not create:
            raise OddflowError(f"no oddflow state in {path.parent}")
        made(path.parent)
        path.touch(0o600)  # it holds examples of the traffic
    url = sql.URL.create("sqlite", database=str(path))
    engine = sql.create_engine(url, connect_args={"timeout": WAIT_SECONDS}, pool_timeout=WAIT_SECONDS)
    return _running_on_connect(engine, "PRAGMA journal_mode = WAL", "PRAGMA synchronous = FULL")


def _running_on_connect(engine: sql.Engine, *statements: str) -> sql.Engine:
    @sql.event.listens_for(engine, "connect")
    def run(connection: Any, _: object) -> None:
        for statement in statements:
            connection.execute(statement)
        connection.commit()

    return engine
