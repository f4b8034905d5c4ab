"""Self-contained HTML pages: of a hunt, of one case, and of a week. `page.html` has what they share."""

import datetime
import math
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from oddflow.data import words
from oddflow.data.cases import Case, HistoryEntry
from oddflow.data.files import write_atomically
from oddflow.data.incidents import Incident, Timeline
from oddflow.data.weekly import WeeklyReport
from oddflow.pipeline.hunt import Hunted

MOST_INCIDENTS, MOST_OF_CASE, MOST_OF_QUIET_CASE = 300, 30, 3
MOST_NOTES = 50
MOST_BARS = 120
MOST_SAMPLED, MOST_EVENTS = 20, 5  # incidents of an exported case, and events of each
_BREAKABLE = re.compile(r"(\d{4}-\d\d-\d\d(?: \d\d:\d\d)?|:\d{1,5}\b)")  # a time, or a port
_NEXT_STEP = re.compile(r"(?<=\.) (?=From \d{4}-|The case has )")


class Bars(NamedTuple):
    """A timeline as an SVG path in a box of `MOST_BARS` by 100."""

    path: str
    peak: int
    step_seconds: float
    start: datetime.datetime
    end: datetime.datetime


def write_report(path: Path, outcome: Hunted, title: str) -> None:
    members, shown, room = outcome.by_case(), [], MOST_INCIDENTS
    for case in outcome.cases:
        chosen = sorted(members[case.id], key=lambda each: not each.notify)[
            : MOST_OF_CASE if case.notify else MOST_OF_QUIET_CASE
        ]
        if (room := room - len(chosen)) >= 0:
            shown.append((case, sorted(chosen, key=lambda each: each.first_seen)))
    page = _render(
        "hunt",
        title=title,
        notes=outcome.notes[:MOST_NOTES],
        notes_left_out=len(outcome.notes[MOST_NOTES:]),
        threshold=outcome.threshold,
        cases=outcome.cases,
        shown=shown,
        left_out=outcome.cases[len(shown) :],
        start=min((case.first_seen for case, _ in shown), default=None),
        end=max((case.last_seen for case, _ in shown), default=None),
    )
    write_atomically(path, page)


def of_case(
    case: Case, incidents: Sequence[Incident], history: Sequence[HistoryEntry], samples: Mapping[str, Any]
) -> bytes:
    """`samples` has a page of events for some of the incidents."""
    now = datetime.datetime.now(datetime.UTC)
    return _render(
        "case", title=case.title, case=case, incidents=incidents, history=history, samples=samples, now=now
    )


def of_week(report: WeeklyReport) -> bytes:
    last_day = report.until - datetime.timedelta(seconds=1)
    return _render("week", title=f"{_utc(report.since)[:10]} to {_utc(last_day)[:10]}", report=report)


def _render(name: str, **values: Any) -> bytes:
    template = _environment().get_template(f"reports/{name}.html")
    return template.render(count=words.count, width=MOST_BARS, **values).encode(errors="replace")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("oddflow", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: words.visible(value) if type(value) is str else value,
    )
    environment.filters.update(
        bars=_bars,
        duration=words.duration,
        size=words.size,
        utc=_utc,
        number="{:,}".format,
        pieces=_BREAKABLE.split,
        steps=_NEXT_STEP.split,
    )
    return environment


def _bars(timeline: Timeline) -> Bars:
    merged = math.ceil(len(timeline.records) / MOST_BARS)
    counts = [sum(timeline.records[at : at + merged]) for at in range(0, len(timeline.records), merged)]
    peak, room = max(counts), MOST_BARS / len(counts)
    path = "".join(
        f"M{(at + 0.1) * room:.1f} 100v-{max(3, 100 * count // peak)}h{0.8 * room:.1f}V100z"
        for at, count in enumerate(counts)
        if count
    )
    step = merged * timeline.step_seconds
    return Bars(
        path, peak, step, timeline.start, timeline.start + datetime.timedelta(seconds=step * len(counts))
    )


def _utc(moment: datetime.datetime) -> str:
    return f"{moment.astimezone(datetime.UTC):%Y-%m-%d %H:%M}"
