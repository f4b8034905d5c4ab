"""A "normal" holds for as much as was ruled. It lapses when the behaviour grows well beyond that."""

from collections import Counter
from collections.abc import Iterable

from oddflow.data.context import ends_of, time_of
from oddflow.data.records import Context
from oddflow.triage.items import HOUR, Label, Size

GROWTH = 10  # times the rate of what was ruled
# In an hour, any label is good for this much.
LEAST_RECORDS = 200  # of one host
LEAST_RECORDS_OF_SITE = 1000  # for a label that names no address
LEAST_BYTES = 10e6
_MOST_COUNTED = 100_000


def records_allowed(label: Label) -> float:
    """In an hour."""
    least = LEAST_RECORDS if label.cover.names_ends else LEAST_RECORDS_OF_SITE
    return max(GROWTH * label.size.records / label.size.hours, least)


def has_outgrown(size: Size, label: Label) -> bool:
    """Whether an incident's mean rate is more than a label is good for."""
    bytes_allowed = max(GROWTH * label.size.bytes_sent / label.size.hours, LEAST_BYTES)
    too_much = (
        size.records > records_allowed(label) * size.hours or size.bytes_sent > bytes_allowed * size.hours
    )
    return label.label == "normal" and too_much


class LabelEffects:
    """Counts the verdicts that each label overturns."""

    def __init__(self) -> None:
        self.unsaved = Counter[str]()
        self._hours: dict[tuple[str, str | None], list[float]] = {}  # by label and host: its start and count

    def count(self, overturned: Iterable[tuple[int, Label, Context | None]], now: float) -> int | None:
        """Stops at the first row that is more than its label is good for, and returns that row."""
        for row, label, context in overturned:
            if label.label == "normal" and self._count_in_hour(label, context, now) > records_allowed(label):
                return row
            self.unsaved[label.id] += 1
        return None

    def _count_in_hour(self, label: Label, context: Context | None, now: float) -> float:
        ends, time = ends_of(context), time_of(context, now)
        key = label.id, ends and (ends.destination if label.cover.inbound else ends.source)
        hour = self._hours.get(key)
        if hour is None or time - hour[0] > HOUR or hour[0] - time > HOUR:
            if len(self._hours) >= _MOST_COUNTED:
                self._hours.clear()
            hour = self._hours[key] = [time, 0]
        hour[1] += 1
        return hour[1]
