"""Sorting a sensor's rows by layout, reading them, and counting what is left out."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from oddflow.data.arrays import Mask
from oddflow.data.errors import RecordError
from oddflow.data.truth import UNLABELLED, canonical_label
from oddflow.events.events import Events
from oddflow.events.table import EventTable
from oddflow.sources.sensors.rows import LABEL, OTHER_EVENTS, Field, Product, Rows, RowSort, Sensor
from oddflow.sources.sensors.values import WORD, Problems

Reject = Callable[[int, RecordError], None]  # takes the number of the line

_MOST_WORDS = 1000


@dataclass
class Collector:
    """What has been read so far, and what was left out."""

    wanted: tuple[Product, ...]
    reject: Reject
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    passed_over: Counter[Product] = field(default_factory=Counter)  # rows of what is not wanted
    unknown_labels: Counter[str] = field(default_factory=Counter)
    _tables: list[EventTable] = field(default_factory=list)

    def take(self) -> Events:
        """What has been read since the last call."""
        tables, self._tables = self._tables, []
        return Events(*tables)

    def add(self, sensor: Sensor, rows: Rows) -> None:
        left = np.ones(len(rows), bool)
        for layout, matches in sensor.sort(rows) if sensor.sort else [(sensor.layouts[0], True)]:
            chosen = np.flatnonzero(left & matches)
            if not len(chosen):
                continue
            if isinstance(layout, str):
                self.skipped[layout] += len(chosen)
            elif layout.gives not in self.wanted:
                self.passed_over[layout.gives] += len(chosen)
            else:
                self._read(layout, rows if len(chosen) == len(rows) else rows.take(chosen))
            left[chosen] = False
            if not left.any():
                return
        if unsorted := int(left.sum()):
            self.skipped[OTHER_EVENTS] += unsorted

    def _read(self, layout: RowSort, rows: Rows) -> None:
        row, errors = {}, dict[int, RecordError]()

        def note(each: Field, problems: Problems) -> None:
            given = (
                pair[0] for pair in zip(each.spellings, each.names, strict=True) if pair[1] in rows.header
            )
            name = next(given, each.spellings[0]) if problems else ""
            for at, problem in problems.items():
                errors.setdefault(at, RecordError(problem, name))

        for name, each in layout.fields.items():
            row[name], problems = rows.read(each)
            note(each, problems)
        for name, problem, has_it in layout.check(row):
            note(layout.fields[name], dict.fromkeys(np.flatnonzero(has_it).tolist(), problem))
        for at in sorted(errors):
            self.reject(rows.line(at), errors[at])
        if len(errors) == len(rows):
            return
        if "truth" in row:
            self._count_unknown_labels(rows, row["truth"] == UNLABELLED)
        if errors:
            row = {name: np.delete(column, list(errors), axis=0) for name, column in row.items()}
        self._tables.append(layout.build(row))

    def _count_unknown_labels(self, rows: Rows, is_unlabelled: Mask) -> None:
        is_unknown = is_unlabelled & rows.has(*LABEL.spellings)
        if len(self.unknown_labels) < _MOST_WORDS and is_unknown.any():
            words = Counter(rows.read(Field(WORD, *LABEL.spellings))[0][is_unknown].tolist())
            for word, count in words.items():
                if canonical_label(word) and "background" not in word:  # which is meant to say nothing
                    self.unknown_labels[word[:64]] += count
