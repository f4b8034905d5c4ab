"""Posts what is in the outbox.

A webhook hears of a case once, and again when it reaches a new host or stage. Alertmanager forgets an alert
that is not repeated, so it is told again while the case goes on, and then of its end.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx
import msgspec

from oddflow.data.errors import AwayError, OddflowError, StorageError
from oddflow.data.logging import log
from oddflow.data.records import to_json
from oddflow.runtime import alerts
from oddflow.runtime.monitoring.counters import Counters
from oddflow.runtime.queries import Queries, described
from oddflow.runtime.retrying import may_pass, patiently
from oddflow.store import outbox
from oddflow.store.cases import StoredCase
from oddflow.store.rows import Row

ALERTS_PER_POST = 100
GIVE_UP_SECONDS = 86400
RESEND_SECONDS = 30
LIFETIME_SECONDS = 900  # of an alert that is not repeated; a restart must fit into it
QUIET_SECONDS = 3600  # with no new record, after which a case is over
_POLL_SECONDS = 0.5
_LAST_POSTS_SECONDS = 3


def check_url(url: str, option: str) -> None:
    try:
        valid = httpx.URL(url).scheme in ("http", "https")
    except httpx.InvalidURL:
        valid = False
    if not valid:
        raise OddflowError(f"{option} takes an http:// or https:// URL")


class Webhook:
    def __init__(self, url: str, console: str | None, queries: Queries, counters: Counters) -> None:
        self._url, self._console, self._queries, self._counters = url, console, queries, counters
        self._sync, self._store = queries.sync, queries.sync.store
        self._is_alertmanager = httpx.URL(url).path.endswith("/api/v2/alerts")
        self._sending, self._announced_at = asyncio.Lock(), -math.inf
        # What became of the claimed rows, until the store has it: a change of columns, or None to remove.
        self._outcomes: dict[Row, dict[str, Any] | None] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        headers = {"content-type": "application/json"}
        async with httpx.AsyncClient(timeout=outbox.LEASE_SECONDS / 4, headers=headers) as self._client:
            posting = asyncio.create_task(self._keep_sending())
            try:
                yield
            finally:
                with suppress(TimeoutError, AwayError, StorageError):
                    await asyncio.wait_for(self.send(), _LAST_POSTS_SECONDS)
                posting.cancel()

    async def send(self) -> None:
        """All that is due. Raises AwayError if the receiver may take it later."""
        async with self._sending:
            if self._sync.failing:
                return
            await self._sync.call(self._store_outcomes)
            if time.monotonic() > self._announced_at + outbox.SENDER_SECONDS / 5:
                await self._sync.call(self._announce)
            while await self._sync.call(self._due):
                claimed = await self._sync.call(self._claim)
                self._outcomes = {row: {"due": row.due, "identity": row.identity} for row in claimed}
                try:
                    await self._send_claimed(claimed)
                finally:
                    await self._sync.call(self._store_outcomes)

    async def _keep_sending(self) -> None:
        while True:
            try:
                await patiently(lambda problem: log.warning("webhook failed", cause=problem))(self.send)
            except StorageError:
                pass
            except Exception:
                log.exception("sending notifications failed")
            await asyncio.sleep(_POLL_SECONDS)

    async def _send_claimed(self, claimed: dict[Row, StoredCase]) -> None:
        now, sending = time.time(), []
        for row, stored in claimed.items():
            if row.identity or now - row.queued < GIVE_UP_SECONDS:
                is_open = stored.standing.status != "normal" and row.state != outbox.OUTDATED
                sending.append(
                    (row, await self._alert(stored), is_open and stored.changed > now - QUIET_SECONDS)
                )
            else:
                self._outcomes[row] = None
                self._give_up(1, "the receiver was away for too long")
        outcomes: dict[Row, dict[str, Any] | None] = dict.fromkeys(row for row, *_ in sending)
        body: Any = alerts.notification([alert for _, alert, _ in sending], self._console)
        if self._is_alertmanager:
            body = []
            for row, alert, goes_on in sending:
                labels = msgspec.json.decode(row.identity) if row.identity else alerts.identity(alert)
                is_over = bool(row.identity) and not goes_on
                ends = now if is_over else now + LIFETIME_SECONDS
                body.append(alerts.for_alertmanager(alert, labels, self._console, row.queued, ends))
                if row.state != outbox.OUTDATED:
                    due = None if is_over else now + RESEND_SECONDS
                    outcomes[row] = {"due": due, "identity": to_json(labels)}
        if sending:
            await self._post(body, new=sum(not row.identity for row, *_ in sending))
        self._outcomes |= outcomes

    async def _alert(self, stored: StoredCase) -> alerts.Alert:
        case = described(stored)
        [incident] = await self._queries.views(
            [each for each in stored.incidents if each.incident.id == case.incident]
        )
        return alerts.Alert(case, incident, stored.standing.stage)

    async def _post(self, body: Any, new: int) -> None:
        """No message shows the URL, which may hold a secret."""
        try:
            response = await self._client.post(self._url, content=to_json(body))
        except httpx.TransportError as error:
            raise AwayError(type(error).__name__) from None
        if may_pass(response.status_code):
            raise AwayError(f"status {response.status_code}")
        if response.is_success:
            self._counters.own["notifications"] += new
        else:
            self._give_up(new, f"status {response.status_code}")

    def _give_up(self, cases: int, cause: str) -> None:
        log.error("notifications were given up", cases=cases, cause=cause)
        self._counters.own["webhook_failures"] += cases

    def _announce(self) -> None:
        with self._store.writing() as connection:
            outbox.SENDERS.put(connection, "", time.time())
        self._announced_at = time.monotonic()

    def _due(self) -> Sequence[Row]:
        with self._store.database.transaction() as connection:
            return outbox.due(connection, ALERTS_PER_POST)

    def _claim(self) -> dict[Row, StoredCase]:
        with self._store.writing() as connection:
            return outbox.claim(connection, ALERTS_PER_POST)

    def _store_outcomes(self) -> None:
        if self._outcomes:
            with self._store.writing() as connection:
                outbox.settle(connection, list(self._outcomes.items()))
            self._outcomes = {}
