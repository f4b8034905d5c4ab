"""Telling of a source that has fallen silent, and of its return. The state remembers what has been told."""

import hashlib
import time
from contextlib import suppress

import msgspec
import sqlalchemy as sql

from oddflow.data.errors import StorageError
from oddflow.data.incidents import moment
from oddflow.data.logging import log
from oddflow.data.records import to_json
from oddflow.data.words import duration
from oddflow.runtime.flows.following import HEARD, name_of
from oddflow.runtime.notifying.notifications import Notice
from oddflow.runtime.settings import Settings
from oddflow.runtime.sync import StateSync
from oddflow.store import outbox
from oddflow.store.journal import ARRIVALS
from oddflow.store.notes import Notes

ALL_SENSORS = "the sensors"  # what is posted or consumed does not say which sensor it is from
UNWATCHED_SECONDS = 600
_CHECK_SECONDS = 2


class Silence(msgspec.Struct):
    since: float
    watched: float  # when a process last looked for its end


SILENCES = Notes("silence", Silence)


class SilenceWatch:
    def __init__(self, settings: Settings, sync: StateSync) -> None:
        self._limit, self._sync = 60 * settings.silence_minutes, sync
        self._followed = list(map(name_of, settings.follow))
        self._listening_since, self._checked = time.time(), 0.0

    async def check(self) -> None:
        """Call it often. Time in which this process could not have heard anything is no silence."""
        if self._sync.failing:
            self._listening_since = time.time()
        elif abs(time.time() - self._checked) >= _CHECK_SECONDS:
            self._checked = time.time()
            with suppress(StorageError):
                await self._sync.call(self._check)

    def _check(self) -> None:
        store = self._sync.store
        with store.database.transaction() as connection:
            if not any(self._changes(connection)):
                return
        with store.writing() as connection:
            silences, notices = self._changes(connection)
            for source, silence in silences.items():
                SILENCES.put(connection, source, silence)
            for notice in notices:
                if notice.is_over:
                    SILENCES.remove(connection, notice.source)
                subject = f"s-{hashlib.sha256(notice.source.encode()).hexdigest()[:12]}"
                if outbox.has_receivers(connection):
                    outbox.queue_notice(connection, subject, to_json(notice))
        for notice in notices:
            log.warning("a silence is over" if notice.is_over else "input is silent", source=notice.source)

    def _changes(self, connection: sql.Connection) -> tuple[dict[str, Silence], list[Notice]]:
        """The silences to store, and what to tell."""
        now, known, heard = time.time(), SILENCES.all(connection), self._heard(connection)
        silences, notices = {}, []
        for source, last in heard.items():
            silence = known.get(source)
            if silence and last > silence.since:
                text = f"Events come from {source} again, after {duration(last - silence.since)}."
                notices.append(_notice(source, silence, "input is back", text, is_over=True))
            elif silence and now - silence.watched > UNWATCHED_SECONDS / 5:
                silences[source] = Silence(silence.since, now)
            elif not silence and now - max(last, self._listening_since) > self._limit:
                silences[source] = silence = Silence(last or self._listening_since, now)
                text = f"Nothing has come from {source} for {duration(now - silence.since)}."
                notices.append(_notice(source, silence, "input is silent", f"{text} Attacks go unseen."))
        for source in known.keys() - heard.keys():
            if now - max(known[source].watched, self._listening_since) > UNWATCHED_SECONDS:
                text = f"No process waits for input from {source} any more."
                notices.append(
                    _notice(source, known[source], "a silent source was removed", text, is_over=True)
                )
        return silences, notices

    def _heard(self, connection: sql.Connection) -> dict[str, float]:
        """When each source that this process watches last gave events, or 0."""
        if not self._limit:
            return {}
        followed = HEARD.all(connection)
        heard = {name: followed.get(name, 0) for name in self._followed}
        last = max((each.received or 0 for each in ARRIVALS.all(connection).values()), default=0)
        # If the last events came from a followed log, its own silence says it all.
        if last > max(followed.values(), default=0) + 1 or SILENCES.get(connection, ALL_SENSORS):
            heard[ALL_SENSORS] = last
        return heard


def _notice(source: str, silence: Silence, title: str, text: str, is_over: bool = False) -> Notice:
    return Notice("silence", source, moment(silence.since), title, text, is_over)
