"""The traffic's own time, judged by its bulk, so that no row with a wrong date moves it.

Events that are far from every clock get one of their own, and with it a hunter of their own. So a sensor that
is a year behind, or a folder of old logs, is judged rightly and changes nothing for the rest.
"""

import time
from typing import Any, Self

import numpy as np

from oddflow.data.arrays import Floats, Ints, kernel
from oddflow.data.keyed import Rows, rows_from_bytes, rows_to_bytes
from oddflow.data.times import DAY, HOUR

MOST_CLOCKS = 6
STEP = HOUR  # any event may move a clock so far, and a silence counts for no more
LATE, EARLY = 2 * DAY, 35 * DAY  # how far behind a clock an event may end, and how far ahead it may start
BULK = 1000  # events that make a jump in time believed; an hour's worth is enough for one of up to a day
_STALE = 10_000  # events since a clock's last, after which it may make room for another
NONE = -1
_CLOCK = np.dtype(
    [
        ("number", "i8"),  # from 1; 0 is a free place
        ("time", "f8"),
        ("history", "f8"),  # the seconds of traffic seen, less long silences
        ("events", "i8"),
        ("ahead", "i8"),  # by how many the events beyond a step outnumber the others
        ("early", "i8"),  # events over a day ahead, but for those that it then jumped to
        ("time_ahead", "f8"),  # what its time would be, and how much history it would gain, if they are right
        ("history_ahead", "f8"),
        ("events_then", "i8"),  # of all clocks together, at its last event
        ("history_then", "f8"),
    ]
)


class Clocks:
    def __init__(self, saved: bytes = b"") -> None:
        self._rows = rows_from_bytes(saved, _CLOCK) if saved else np.zeros(MOST_CLOCKS, _CLOCK)

    @classmethod
    def set_to(cls, time: float, history: float, events: int) -> Self:
        """With one clock, whose number is 1."""
        clocks = cls()
        clocks._rows[0] = 1, time, history, events, 0, 0, 0, 0, events, history
        return clocks

    @property
    def numbers(self) -> list[int]:
        return [number for number in self._rows["number"].tolist() if number]

    @property
    def main(self) -> Any:
        """The site's: the latest that has run a while and is not in the future, or else the busiest."""
        return self._rows[self._main_place()]

    @property
    def strays(self) -> int:
        """The events of other clocks, and those far ahead of this one that were not believed."""
        return int(self._rows["events"].sum() - self.main["events"] + self.main["early"])

    def running(self) -> list[float]:
        """The times of the main clock, and of those that had an event in the last hour of traffic."""
        rows = self._rows
        is_running = (rows["number"] > 0) & (rows["history"].sum() - rows["history_then"] <= STEP)
        return [float(self.main["time"]), *rows["time"][is_running].tolist()]

    def advance(self, starts: Floats, ends: Floats) -> tuple[Ints, Floats, Floats]:
        """For each event, in order: the number of its clock, or NONE, and that clock's time and history."""
        numbers, times, histories = (
            np.empty(len(starts), np.int64),
            np.empty(len(starts)),
            np.empty(len(starts)),
        )
        _advance(self._rows, self._main_place(), starts, ends, numbers, times, histories)
        return numbers, times, histories

    def to_bytes(self) -> bytes:
        return rows_to_bytes(self._rows)

    def _main_place(self) -> int:
        rows = self._rows
        is_proven = (rows["events"] >= BULK) & (rows["history"] >= STEP) & (rows["time"] <= time.time() + DAY)
        return int(
            np.where(is_proven, rows["time"], -1).argmax() if is_proven.any() else rows["events"].argmax()
        )


@kernel
def _advance(
    clocks: Rows, main: int, starts: Floats, ends: Floats, numbers: Ints, times: Floats, histories: Floats
) -> None:
    events, history = 0, 0.0
    for clock in clocks:
        events, history = events + clock.events, history + clock.history
    for index, start in enumerate(starts):
        place, events = _fitting(clocks, main, start, ends[index]), events + 1
        if place == NONE:
            place = _replace(clocks, main, start, events)
        if place == NONE:
            numbers[index] = NONE
            continue
        clock = clocks[place]
        history += _move(clock, start)
        clock.events_then, clock.history_then = events, history
        numbers[index], times[index], histories[index] = clock.number, clock.time, clock.history


@kernel
def _move(clock: Any, start: float) -> float:
    """Returns the history that it gains. Events beyond a step move it only once enough of them agree."""
    clock.events += 1
    jump, gained = start - clock.time, 0.0
    if jump <= STEP:
        clock.ahead, gained = max(clock.ahead - 1, 0), max(jump, 0)
    else:
        if not clock.ahead:
            clock.time_ahead, clock.history_ahead = clock.time, 0
        clock.ahead += 1
        clock.early += jump > DAY
        clock.history_ahead += min(max(start - clock.time_ahead, 0), STEP)
        clock.time_ahead = max(clock.time_ahead, start)
        hours = max(clock.history / HOUR, 1) if jump <= DAY else 1
        if clock.ahead >= min((clock.events - clock.ahead) / hours, BULK):
            clock.early = max(clock.early - clock.ahead * (jump > DAY), 0)
            clock.ahead, gained = 0, max(min(clock.history_ahead, jump), STEP)
    if gained:
        clock.time, clock.history = start, clock.history + gained
    return gained


@kernel
def _fitting(clocks: Rows, main: int, start: float, end: float) -> int:
    """One that it is on time for goes before one that it is ahead of.

    Then the main one, and then the busiest.
    """
    best, best_rank = NONE, 0
    for place, clock in enumerate(clocks):
        if clock.number and clock.time - LATE <= end and start <= clock.time + EARLY:
            rank = (start <= clock.time + DAY) << 62 | (place == main) << 61 | clock.events + 1
            if rank > best_rank:
                best, best_rank = place, rank
    return best


@kernel
def _replace(clocks: Rows, main: int, start: float, events: int) -> int:
    """A new clock takes a free place, or that of the stale clock with the fewest events."""
    least, number = NONE, 0
    for place, clock in enumerate(clocks):
        number = max(number, clock.number)
        may_go = not clock.number or (
            place != main and events - clock.events_then > min(_STALE, 100 * clock.events)
        )
        if may_go and (least == NONE or clock.events < clocks[least].events):
            least = place
    if least != NONE:
        new = clocks[least]
        new.number, new.time, new.history, new.events = number + 1, start, 0, 0
        new.ahead = new.early = 0
    return least
