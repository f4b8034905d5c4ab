"""Connecting to the state's database."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import sqlalchemy as sql

from oddflow.data.errors import OddflowError, StorageError
from oddflow.store.location import DATABASE_FILE, is_url, local_folder, made
from oddflow.store.migrations import migrate

WAIT_SECONDS = 2  # for a lock or a connection
# Each end gives up on the other once the network between them has been cut for so long, also while it only
# waits. The server then frees that process's locks, for which all the others may be waiting.
_SILENT_MILLISECONDS = 10_000
_KEEP_ALIVE = {"keepalives_idle": 4, "keepalives_interval": 2, "keepalives_count": 3}
_DAMAGE_CODES = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB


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
        except msgspec.DecodeError as error:
            raise self._damage(str(error)) from None
        except sql.exc.SQLAlchemyError as error:
            original = getattr(error, "orig", None) or error
            cause = str(original).splitlines()[0]
            if getattr(original, "sqlite_errorcode", 0) & 0xFF in _DAMAGE_CODES:
                raise self._damage(cause) from None
            raise StorageError(f"the state database is unavailable: {cause}") from None

    def prepare(self) -> None:
        """Refuse damaged state and that of a later release. Make the tables, or bring them up to date."""
        with self.transaction() as connection:
            if connection.dialect.name == "sqlite":
                finding = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar_one()
                if finding != "ok":
                    raise self._damage(finding.splitlines()[-1])
            migrate(connection, self.name)

    def close(self) -> None:
        self._engine.dispose()

    def _damage(self, cause: str) -> StorageError:
        if self._engine.dialect.name != "sqlite":
            return StorageError(f"{self.name} is damaged ({cause}); restore it from a backup")
        return StorageError(
            f"{self._engine.url.database} is damaged ({cause}). Move it and its -wal and -shm files to "
            f"another folder, and restore a backup in its place. With no backup, save what can be read: "
            f"sqlite3 OTHER/{DATABASE_FILE} '.clone {self._engine.url.database}'"
        )


def _from_url(text: str) -> sql.Engine:
    url = sql.make_url(text)
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise ValueError(url.drivername)
    timeouts = {"connect_timeout": WAIT_SECONDS, "tcp_user_timeout": _SILENT_MILLISECONDS, **_KEEP_ALIVE}
    url = url.set(drivername="postgresql+psycopg")
    engine = sql.create_engine(url, connect_args=timeouts, pool_pre_ping=True, pool_timeout=WAIT_SECONDS)
    settings = {
        "lock_timeout": f"'{WAIT_SECONDS}s'",
        "idle_in_transaction_session_timeout": "'30s'",
        "tcp_user_timeout": _SILENT_MILLISECONDS,
        **{f"tcp_{name}": value for name, value in _KEEP_ALIVE.items()},
        "jit": "off",  # compiling takes longer than any query here
    }
    return _running_on_connect(engine, *(f"SET {name} = {value}" for name, value in settings.items()))


def _from_folder(state: str | None, create: bool) -> sql.Engine:
    path = local_folder(state) / DATABASE_FILE
    if not path.exists():
        if not create:
            raise OddflowError(f"no oddflow state in {path.parent}")
        made(path.parent)
        path.touch(0o600)  # it holds examples of the traffic
    url = sql.URL.create("sqlite", database=str(path))
    engine = sql.create_engine(url, connect_args={"timeout": WAIT_SECONDS}, pool_timeout=WAIT_SECONDS)
    return _running_on_connect(
        engine,
        "PRAGMA journal_mode = WAL",
        "PRAGMA synchronous = FULL",
        f"PRAGMA journal_size_limit = {16 << 20}",
    )


def _running_on_connect(engine: sql.Engine, *statements: str) -> sql.Engine:
    @sql.event.listens_for(engine, "connect")
    def run(connection: Any, _: object) -> None:
        for statement in statements:
            connection.execute(statement)
        connection.commit()

    return engine
