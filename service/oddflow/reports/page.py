"""A hunt as one self-contained HTML page: hosts ranked, and each incident with a picture of its timing."""

import datetime
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from oddflow.data import words
from oddflow.data.files import write_atomically
from oddflow.data.incidents import Incident, Timeline

MOST_INCIDENTS = 200
MOST_NOTES = 50
MOST_BARS = 120


class Bars(NamedTuple):
    """A timeline as an SVG path in a box of `MOST_BARS` by 100."""

    path: str
    peak: int
    step_seconds: float
    start: datetime.datetime
    end: datetime.datetime


def write_report(
    path: Path, incidents: Sequence[Incident], *, title: str, notes: Sequence[str], threshold: float
) -> None:
    """`notes` say what was read and skipped. `threshold` is the severity from which an incident notifies."""
    ranked = sorted(incidents, key=lambda incident: -incident.severity)
    shown = ranked[:MOST_INCIDENTS]
    hosts: dict[str | None, list[Incident]] = {incident.host: [] for incident in shown}
    for incident in shown:
        hosts[incident.host].append(incident)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("oddflow", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(bars=_bars, duration=words.duration, size=words.size, utc=_utc)
    page = environment.get_template("reports/page.html").render(
        count=words.count,
        title=title,
        notes=notes[:MOST_NOTES],
        notes_left_out=len(notes[MOST_NOTES:]),
        threshold=threshold,
        incidents=ranked,
        left_out=ranked[MOST_INCIDENTS:],
        hosts=hosts,
        start=min((incident.first_seen for incident in shown), default=None),
        end=max((incident.last_seen for incident in shown), default=None),
        width=MOST_BARS,
    )
    write_atomically(path, page.encode(errors="replace"))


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
