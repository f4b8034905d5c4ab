"""When the next training is due, and how the last one went. Any worker can read it."""

import datetime
import math

import msgspec
import sqlalchemy as sql

from oddflow.data.times import HOUR
from oddflow.store.journal import Progress
from oddflow.store.notes import Notes

MOST_ROWS = 120_000  # of a sample
RETRAIN_HOURS = 24.0
RETRY_HOURS = 6.0  # after a bundle that was refused


class Attempt(msgspec.Struct):
    time: datetime.datetime
    model: str | None
    accepted: bool
    reason: str


class Schedule(msgspec.Struct):
    due: float | None = None  # in seconds of traffic; None before the first attempt
    asked: bool = False  # for a training now
    training: bool = False
    last_attempt: Attempt | None = None

    def seconds_left(self, seconds: float, learn_hours: float) -> float:
        latest = (
            next_due(seconds, learn_hours) + RETRY_HOURS * HOUR
        )  # unless another clock has become the site's
        due = learn_hours * HOUR if self.due is None or self.due > latest else self.due
        return max(0.0, due - seconds)


def next_due(seconds: float, learn_hours: float) -> float:
    """Trainings keep to the first one's hour of the day, however late each began."""
    days = math.ceil((seconds / HOUR + 1 - learn_hours) / RETRAIN_HOURS)
    return (learn_hours + max(days, 0) * RETRAIN_HOURS) * HOUR


class LearningView(msgspec.Struct):
    """Hours are of traffic, in its own time. `hours_left` runs to the next training."""

    summary: str
    hours_seen: float
    hours_left: float
    sampled: int  # how many flows a training would take, at most
    training: bool
    last_attempt: Attempt | None


_SCHEDULES = Notes("schedule", Schedule)


def schedule_in(connection: sql.Connection) -> Schedule:
    return _SCHEDULES.get(connection, "") or Schedule()


def change_schedule(connection: sql.Connection, **changes: object) -> None:
    _SCHEDULES.put(connection, "", msgspec.structs.replace(schedule_in(connection), **changes))


def learning_view(
    schedule: Schedule, progress: Progress, learn_hours: float, has_model: bool
) -> LearningView:
    seen = progress.history_hours
    left = schedule.seconds_left(seen * HOUR, learn_hours) / HOUR
    which = "next" if has_model else "first"
    if training := schedule.training or (seen > 0 and (schedule.asked or not left)):
        plan = f"The {which} model is being trained."
    else:
        plan = f"The {which} model is trained after {_span(left)} more of traffic."
    if not has_model:
        plan = (
            f"Learning what this network's connections look like, from {_span(seen)} of traffic so far. "
            f"{plan} Until then, odd connections are not reported; all other behaviours are."
        )
    if (last := schedule.last_attempt) and not last.accepted:
        plan += f" The last attempt gave no model that could serve. {last.reason}"
    return LearningView(plan, round(seen, 2), round(left, 2), min(progress.count, MOST_ROWS), training, last)


def _span(hours: float) -> str:
    minutes = math.ceil(hours * 60)
    return f"{hours:.1f} hours" if minutes > 90 else f"{minutes} minute{'' if minutes == 1 else 's'}"
