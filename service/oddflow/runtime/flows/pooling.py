"""One budget for all partitions: each day, each tells the others of its earlier incidents."""

import asyncio
import time
from contextlib import suppress

from oddflow.data.errors import StorageError
from oddflow.data.times import DAY
from oddflow.runtime.settings import Settings
from oddflow.store.lease import Lease
from oddflow.store.notes import Notes

PATIENCE_SECONDS = 30
_DAYS_KEPT = 40
_EARLIER = Notes("earlier incidents", dict[str, float])  # by pipeline and the start of the day


class Pool:
    def __init__(self, settings: Settings, lease: Lease, stopping: asyncio.Event) -> None:
        self._own, self._others = settings.pipeline, settings.other_pipelines
        self._lease, self._stopping = lease, stopping
        self._absent = set[str]()  # not waited for again until they are heard of

    def __call__(self, start: float, own: dict[str, float]) -> dict[str, float]:
        """It blocks until the others have come as far. One that does not is taken to be like this one."""
        heard, deadline = dict[str, dict[str, float]](), time.monotonic() + PATIENCE_SECONDS
        is_told = False
        while time.monotonic() < deadline and not self._stopping.is_set():
            with suppress(StorageError):
                if not is_told:
                    self._tell(start, own)
                is_told, heard = True, self._hear(start)
                if self._absent.union(heard).issuperset(self._others):
                    break
            time.sleep(0.05)
        self._absent = set(self._others) - set(heard)
        guessed = {f"{name} {key}": severity for name in self._absent for key, severity in own.items()}
        return own | guessed | {key: severity for each in heard.values() for key, severity in each.items()}

    def _tell(self, start: float, own: dict[str, float]) -> None:
        with self._lease.writing() as connection:
            _EARLIER.put(connection, f"{self._own}@{start // DAY:.0f}", own)
            _EARLIER.remove(connection, f"{self._own}@{start // DAY - _DAYS_KEPT:.0f}")

    def _hear(self, start: float) -> dict[str, dict[str, float]]:
        with self._lease.reading() as connection:
            told = {name: _EARLIER.get(connection, f"{name}@{start // DAY:.0f}") for name in self._others}
        return {name: each for name, each in told.items() if each is not None}
