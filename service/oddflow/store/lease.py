"""One owner for a job, among all the processes that share a state.

The lock is the system's own, a file lock or PostgreSQL's advisory lock, so it is free as soon as its holder
dies. A holder that was only cut off may lose it unawares, so each of its transactions checks a token too.
"""

import fcntl
import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import sqlalchemy as sql

from oddflow.store.notes import Notes
from oddflow.store.store import Store

_OWNERS = Notes("owner", str)


class LeaseLostError(Exception):
    """Another process has taken the job over."""


class Lease:
    """Every call blocks."""

    def __init__(self, store: Store, job: str) -> None:
        self._store, self._job, self._token = store, job, ""
        self._key = hashlib.sha256(job.encode()).digest()[:8]
        self._held = ExitStack()

    def take(self) -> bool:
        """False if another process has it."""
        with ExitStack() as lock:
            with self._store.database.transaction() as connection:
                engine = connection.engine
                locking = self._lock_file if engine.dialect.name == "sqlite" else self._lock_session
                if not locking(engine, lock):
                    return False
            self._token = secrets.token_hex(8)
            with self._store.writing() as connection:
                _OWNERS.put(connection, self._job, self._token)
            self._held = lock.pop_all()
        return True

    def release(self) -> None:
        self._held.close()

    @contextmanager
    def reading(self) -> Iterator[sql.Connection]:
        with self._store.database.transaction() as connection:
            yield self._checked(connection)

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        with self._store.writing() as connection:
            yield self._checked(connection)

    def _checked(self, connection: sql.Connection) -> sql.Connection:
        if _OWNERS.get(connection, self._job) != self._token:
            raise LeaseLostError(self._job)
        return connection

    def _lock_file(self, engine: sql.Engine, lock: ExitStack) -> bool:
        path = Path(str(engine.url.database)).with_name(f".lock-{self._key.hex()}")
        lock.callback(os.close, file := os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _lock_session(self, engine: sql.Engine, lock: ExitStack) -> bool:
        session = lock.enter_context(engine.connect())
        key = sql.literal(int.from_bytes(self._key, signed=True), sql.BigInteger)
        if not session.scalar(sql.select(sql.func.pg_try_advisory_lock(key))):
            return False
        lock.callback(session.invalidate)  # back in the pool, it would go on holding the lock
        session.commit()
        return True
