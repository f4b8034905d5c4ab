"""Sends what is in the outbox. Each receiver has a courier of its own, so none waits for another.

A receiver hears of a case once, and again when it reaches a new host or stage. Alertmanager forgets an alert
that is not repeated, so it is told again while the case goes on, and then of its end.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial

import msgspec
import sqlalchemy as sql

from oddflow.data.errors import AwayError, StorageError
from oddflow.data.logging import log
from oddflow.data.records import to_json
from oddflow.runtime.background import rest
from oddflow.runtime.monitoring.counters import Counters
from oddflow.runtime.notifying.alerts import labels_of
from oddflow.runtime.notifying.notifications import CaseNews, Notice, Notification
from oddflow.runtime.notifying.receiver import Receiver
from oddflow.runtime.queries import Queries
from oddflow.store import outbox
from oddflow.store.cases import StoredCase
from oddflow.store.outbox import RECEIVERS, Outcome, StoredReceiver
from oddflow.store.rows import Row

RESEND_SECONDS = 30
QUIET_SECONDS = 3600  # with no new record, after which a case is over
LEASE_SECONDS = 20  # renewed while a worker sends; if that dies, another then takes over
SHORTEST_REST_SECONDS, LONGEST_REST_SECONDS = (
    1,
    300,
)  # after a failure: a tenth of the time that it has lasted
_POLL_SECONDS = 0.5
_LAST_CLAIMS_SECONDS, _LAST_ANSWERS_SECONDS = 3, 10  # once the service stops


class Sender:
    """With no receivers, it only gives up what has waited too long."""

    def __init__(
        self, receivers: Sequence[Receiver], console: str | None, queries: Queries, counters: Counters
    ) -> None:
        self._receivers, self._counters = receivers, counters
        self._couriers = [_Courier(each, console, queries, counters) for each in receivers]
        self._sync, self._store = queries.sync, queries.sync.store
        self._has_announced, self._stopping = False, asyncio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._attempt(self._prepare)
        jobs = [self._prepare, *(each.send for each in self._couriers)]
        loops = [asyncio.create_task(self._repeat(job)) for job in jobs]
        try:
            yield
        finally:
            await self._attempt(self._prepare)
            self._stopping.set()
            for courier in self._couriers:
                courier.deadline = time.monotonic() + _LAST_CLAIMS_SECONDS
            for late in (await asyncio.wait(loops, timeout=_LAST_ANSWERS_SECONDS))[1]:
                late.cancel()

    async def send(self) -> None:
        """One round: all that is due, to each receiver until it fails."""
        await self._prepare()
        await asyncio.gather(*(each.send() for each in self._couriers))

    async def _repeat(self, job: Callable[[], Awaitable[None]]) -> None:
        while True:
            is_last = self._stopping.is_set()
            await self._attempt(job)
            if is_last:
                return
            await rest(_POLL_SECONDS if self._receivers else 60, self._stopping)

    async def _attempt(self, job: Callable[[], Awaitable[None]]) -> None:
        try:
            if not self._sync.failing:
                await job()
        except StorageError:
            pass  # the worker's own exchange reports it
        except Exception:
            log.exception("sending notifications failed")

    async def _prepare(self) -> None:
        for name, number in (await self._sync.call(self._keep_outbox)).items():
            log.error("notifications were given up", receiver=name, notifications=number)
            self._counters.own["webhook_failures"] += number

    def _keep_outbox(self) -> dict[str, int]:
        """It takes the write lock only if there is something to do. Returns what was given up."""
        with self._store.database.transaction() as connection:
            stored, lately = RECEIVERS.all(connection), time.time() - outbox.ABSENT_SECONDS / 4
            is_known = all(each.id in stored and stored[each.id].seen > lately for each in self._receivers)
            has_work = not (self._has_announced and is_known) or outbox.is_due(connection, outbox.ANYONE)
            if not ((self._receivers and has_work) or outbox.is_untidy(connection)):
                return {}
        with self._store.writing() as connection:
            for receiver in self._receivers:
                self._announce(connection, receiver)
            if self._receivers:
                outbox.hand_out(connection)
            given_up = outbox.tidy(connection)
        self._has_announced = True
        return given_up

    def _announce(self, connection: sql.Connection, receiver: Receiver) -> None:
        now = time.time()
        if not (stored := RECEIVERS.get(connection, receiver.id)):
            outbox.enrol(connection, receiver.id, stored := StoredReceiver("", receiver.is_alertmanager))
        stored.name, stored.seen = receiver.name, now
        if not self._has_announced:  # the restart may have mended it, so a long rest is cut short
            stored.busy_until = min(stored.busy_until, now + LEASE_SECONDS)
        if stored.failing_since and not outbox.is_due(connection, receiver.id):  # nothing is left to try
            stored.failing_since = None
        RECEIVERS.put(connection, receiver.id, stored)


class _Courier:
    def __init__(self, receiver: Receiver, console: str | None, queries: Queries, counters: Counters) -> None:
        self._receiver, self._console, self._queries, self._counters = receiver, console, queries, counters
        self._sync, self._store = queries.sync, queries.sync.store
        self._limit = (
            receiver.most_at_once
        )  # it shrinks while posts fail, in case their size or one row is why
        self.deadline = math.inf
        self._unsettled: Callable[[], None] | None = None  # stores the last outcome, once the state takes it

    async def send(self) -> None:
        await self._settle()
        while time.monotonic() < self.deadline and (claimed := await self._sync.call(self._claim)):
            renewing, problem = asyncio.create_task(self._keep_lease()), None
            try:
                outcomes = await self._deliver(claimed)
            except Exception as error:
                problem = (
                    str(error) if isinstance(error, AwayError) else f"oddflow failed: {type(error).__name__}"
                )
                outcomes = [(row, {"due": time.time()}) for row in claimed]  # behind the others
            finally:
                renewing.cancel()
            sent = 0 if problem else sum(not row.identity for row in claimed)
            self._counters.own["notifications"] += sent
            self._limit = (
                max(len(claimed) // 2, 1) if problem else min(2 * self._limit, self._receiver.most_at_once)
            )
            self._unsettled = partial(self._store_outcome, outcomes, sent, problem)
            await self._settle()
            if problem:
                return

    async def _deliver(self, claimed: dict[Row, StoredCase | None]) -> list[Outcome]:
        notifications = [await self._notification(row, case) for row, case in claimed.items()]
        await self._receiver.deliver(notifications)
        outcomes: list[Outcome] = []
        for row, each in zip(claimed, notifications, strict=True):
            is_done = row.state == outbox.OUTDATED or (row.notice and each.is_over)
            due = None if each.is_over else time.time() + RESEND_SECONDS
            again = {"due": due, "identity": to_json(each.labels or labels_of(each.news))}
            outcomes.append((row, again if self._receiver.is_alertmanager and not is_done else None))
        return outcomes

    async def _notification(self, row: Row, stored: StoredCase | None) -> Notification:
        labels, is_outdated = row.identity and msgspec.json.decode(row.identity), row.state == outbox.OUTDATED
        if stored is None:
            notice = msgspec.json.decode(row.notice, type=Notice)
            return Notification(notice, row.queued, self._console, labels, notice.is_over or is_outdated)
        case = stored.described()
        [incident] = await self._queries.views(
            [each for each in stored.incidents if each.incident.id == case.incident]
        )
        has_ended = is_outdated or case.status == "normal" or stored.changed <= time.time() - QUIET_SECONDS
        news = CaseNews(case, incident, stored.standing.stage)
        return Notification(news, row.queued, self._console, labels, bool(labels) and has_ended)

    async def _settle(self) -> None:
        if self._unsettled:
            await self._sync.call(self._unsettled)
            self._unsettled = None

    async def _keep_lease(self) -> None:
        def renew() -> None:
            with self._changing() as (_, stored):
                if stored.busy_until:
                    stored.busy_until = time.time() + LEASE_SECONDS

        while True:
            await asyncio.sleep(LEASE_SECONDS / 4)
            with suppress(StorageError):
                await self._sync.call(renew)

    def _claim(self) -> dict[Row, StoredCase | None]:
        receiver, claimed = self._receiver.id, dict[Row, StoredCase | None]()
        with self._store.database.transaction() as connection:
            stored = RECEIVERS.get(connection, receiver)
            if not (stored and stored.busy_until <= time.time() and outbox.is_due(connection, receiver)):
                return {}
        with self._changing() as (connection, stored):
            while not claimed and stored.busy_until <= time.time() and outbox.is_due(connection, receiver):
                claimed = outbox.claim(connection, receiver, self._limit)
            if claimed:
                stored.busy_until = time.time() + LEASE_SECONDS
        return claimed

    def _store_outcome(self, outcomes: list[Outcome], sent: int, problem: str | None) -> None:
        now, name = time.time(), self._receiver.name
        with self._changing() as (connection, stored):
            outbox.settle(connection, outcomes)
            if problem and (problem != stored.problem or not stored.failing_since):
                log.warning("a receiver failed, and will be tried again", receiver=name, cause=problem)
            elif stored.problem and not problem:
                log.info("a receiver works again", receiver=name)
            stored.problem, stored.sent = problem, stored.sent + sent
            if problem:
                stored.failing_since, stored.failures = stored.failing_since or now, stored.failures + 1
                pause = (now - stored.failing_since) / 10
                stored.busy_until = now + min(max(pause, SHORTEST_REST_SECONDS), LONGEST_REST_SECONDS)
            else:
                stored.failing_since, stored.busy_until, stored.last_sent = None, 0, now

    @contextmanager
    def _changing(self) -> Iterator[tuple[sql.Connection, StoredReceiver]]:
        receiver = self._receiver
        with self._store.writing() as connection:
            stored = RECEIVERS.get(connection, receiver.id) or StoredReceiver(
                receiver.name, receiver.is_alertmanager
            )
            yield connection, stored
            RECEIVERS.put(connection, receiver.id, stored)
