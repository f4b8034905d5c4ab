"""How delivery to each receiver is going, as any worker reads it from the state."""

import datetime
import time
from typing import Self

import msgspec

from oddflow.data.incidents import moment
from oddflow.runtime.notifying.silence import SILENCES
from oddflow.store import outbox
from oddflow.store.database import Database


class ReceiverView(msgspec.Struct):
    """It is `configured` while a running process has it. `problem` is that of the last attempt."""

    name: str
    configured: bool
    problem: str | None
    failing_since: datetime.datetime | None
    last_sent: datetime.datetime | None
    waiting: int
    sent: int
    failures: int  # attempts
    given_up: int


class Deliveries(msgspec.Struct):
    receivers: list[ReceiverView] = []
    waiting: int = 0  # but for what waits for receivers that are not configured
    silent: list[str] = []  # sources

    @classmethod
    def read(cls, database: Database) -> Self:
        """It blocks. A receiver that is not configured is listed only if it has missed something."""
        with database.transaction() as connection:
            stored, waiting = outbox.RECEIVERS.all(connection), outbox.waiting(connection)
            silent = sorted(SILENCES.all(connection))
        views = [
            ReceiverView(
                each.name,
                each.seen > time.time() - outbox.ABSENT_SECONDS,
                each.problem,
                moment(each.failing_since) if each.failing_since else None,
                moment(each.last_sent) if each.last_sent else None,
                waiting.get(receiver, 0),
                each.sent,
                each.failures,
                each.given_up,
            )
            for receiver, each in stored.items()
        ]
        shown = [each for each in views if each.configured or each.waiting or each.given_up]
        total = waiting.get(outbox.ANYONE, 0) + sum(each.waiting for each in views if each.configured)
        return cls(sorted(shown, key=lambda each: (not each.configured, each.name)), total, silent)
