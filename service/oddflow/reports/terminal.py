"""Incidents as a table to read in a terminal."""

from collections.abc import Callable

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from oddflow.data.words import count
from oddflow.pipeline.hunt import Hunted

QUIET_SHOWN = 10  # incidents that would not notify


def show(outcome: Hunted, harmless: Callable[[str], str]) -> None:
    """`harmless` makes the control characters of a name visible."""
    console, incidents = Console(highlight=False), outcome.incidents
    console.width = min(console.width, 140) if console.is_terminal else 120
    notifying = sum(incident.notify for incident in incidents)
    quiet = {incident.id for incident in [each for each in incidents if not each.notify][QUIET_SHOWN:]}
    columns = Column("Severity", justify="right", no_wrap=True), Column("Incident", overflow="fold")
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, leading=1)
    for incident in (each for each in incidents if each.id not in quiet):
        style, heading = "bold" * incident.notify, f"{incident.host}  {', '.join(incident.behaviours)}"
        severity = Text(
            f"{'! ' * incident.notify}{incident.severity:.1f}", f"{style} red" if style else "dim"
        )
        table.add_row(severity, Text.assemble((heading, style), "\n", harmless(incident.summary)))
    if incidents:
        console.print(table, "")
    rest = f" --json, --csv and --report have the {len(quiet):,} lesser ones too." if quiet else ""
    total = count(len(incidents), "incident")
    console.print(f"{total}; {notifying:,} would notify (!), from severity {outcome.threshold}.{rest}")
