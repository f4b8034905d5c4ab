"""What was measured, over time. It feeds the console's charts, and brings rates back after a restart.

Each worker keeps one row for each five minutes in which something happened.
"""

import asyncio
import datetime
import math
import secrets
import time
from contextlib import suppress
from typing import Any

import msgspec
import sqlalchemy as sql

from oddflow.data.errors import StorageError
from oddflow.data.incidents import moment
from oddflow.engine import Engine
from oddflow.runtime.monitoring.counters import DETECTOR_NAMES, Counters
from oddflow.runtime.monitoring.rates import rates, recent_counts
from oddflow.store.database import Database
from oddflow.store.tables import history
from oddflow.triage.rate import Rate

SLOT_SECONDS = 300
KEPT_DAYS = 30
SAVE_SECONDS = 3
MOST_STEPS = 96


class Step(msgspec.Struct):
    """What came in a stretch of the clock's time, and the false-positive rate as it then stood."""

    start: datetime.datetime
    flows: int = 0
    records: int = 0
    alerts: int = 0
    false_positive_rate: float | None = None
    lower: float | None = None
    upper: float | None = None


class History:
    def __init__(self, database: Database, counters: Counters) -> None:
        self._database, self._counters = database, counters
        self._writer = secrets.token_hex(8)
        self._before_slot = self._saved_totals = self._totals()
        self._slot, self._due = 0, 0.0
        self._saved_rate, self._saved_flows = Rate(0, 0), 0

    async def restore(self, engine: Engine) -> None:
        """Rates describe one model, so those of another are left behind."""
        with suppress(StorageError):
            newest = sql.select(history).order_by(history.c.slot.desc(), history.c.saved.desc()).limit(1)
            for row in await asyncio.to_thread(self._read, newest):
                self._counters.own["scored_at"] = row.scored_at
                if row.scorer == _scorer(engine):
                    self._counters.resume_rates(engine.detector, row.recent)

    async def save(self, engine: Engine, flows: int, at_once: bool = False) -> None:
        """Call it often. It writes every few seconds, and only after a change. `flows` is their total."""
        if time.monotonic() < self._due and not at_once:
            return
        self._due, now = time.monotonic() + SAVE_SECONDS, time.time()
        blocks, totals = self._counters.blocks(), self._totals()
        rate = rates(blocks, engine.detector, engine.triage).false_positive_rate
        if (totals != self._saved_totals).any():
            self._counters.own["scored_at"] = now
        elif (rate, flows) == (self._saved_rate, self._saved_flows):
            return
        if (slot := int(now // SLOT_SECONDS)) != self._slot:
            self._slot, self._before_slot = slot, self._saved_totals
        passed, alerts = (totals - self._before_slot)[DETECTOR_NAMES.index(engine.detector)].tolist()
        row = {
            "saved": now,
            "records": passed + alerts,
            "alerts": alerts,
            "scored_at": float(max(block["scored_at"] for block in self._counters.blocks())),
            "flows": flows,
            "scorer": _scorer(engine),
            "recent": recent_counts(blocks, engine.detector).tolist(),
        }
        with suppress(StorageError):  # the store reports a failing database, and the next save makes up
            await asyncio.to_thread(self._write, slot, row, rate)
            self._saved_totals, self._saved_rate, self._saved_flows = totals, rate, flows

    def steps(self, hours: int, now: float) -> tuple[int, list[Step]]:
        """The seconds in a step, and every step of the last `hours`, oldest first. It blocks."""
        slots = 3600 * hours // SLOT_SECONDS
        merged = math.ceil(slots / MOST_STEPS)
        last = int(now // SLOT_SECONDS) // merged
        numbers = range(last - math.ceil(slots / merged) + 1, last + 1)
        number = (history.c.slot // merged).label("number")
        sums = (sql.cast(sql.func.sum(history.c[name]), sql.BigInteger) for name in ("records", "alerts"))
        means = (sql.func.avg(history.c[name]) for name in ("false_positive_rate", "lower", "upper"))
        total, is_shown = sql.func.max(history.c.flows), history.c.slot >= numbers[0] * merged
        query = sql.select(number, total, *sums, *means).where(is_shown).group_by("number").order_by("number")
        seconds, counted = merged * SLOT_SECONDS, self._read(sql.select(total).where(~is_shown))[0][0] or 0
        steps = {each: Step(moment(each * seconds)) for each in numbers}
        for each, flows, *values in self._read(query):
            steps[each] = Step(moment(each * seconds), max(flows - counted, 0), *values)
            counted = max(flows, counted)
        return seconds, [steps[each] for each in numbers]

    def _totals(self) -> Any:
        return self._counters.own["detectors"]["verdicts"][0].copy()

    def _read(self, query: sql.Executable) -> list[Any]:
        with self._database.transaction() as connection:
            return list(connection.execute(query))

    def _write(self, slot: int, row: dict[str, Any], rate: Rate) -> None:
        if rate.value is not None:
            row["false_positive_rate"], (row["lower"], row["upper"]) = rate.value, rate.interval()
        own = (history.c.slot == slot) & (history.c.writer == self._writer)
        with self._database.transaction() as connection:
            if not connection.execute(history.update().where(own).values(row)).rowcount:
                connection.execute(history.insert().values(slot=slot, writer=self._writer, **row))
                # The newest of the old slots stays, as later flows are counted from its total.
                is_old = history.c.slot < slot - KEPT_DAYS * 86_400 // SLOT_SECONDS
                if kept := connection.scalar(sql.select(sql.func.max(history.c.slot)).where(is_old)):
                    connection.execute(history.delete().where(history.c.slot < kept))


def _scorer(engine: Engine) -> str:
    return f"{engine.bundle.id} {engine.detector}"
