"""Cases, with their incidents, as a table to read in a terminal."""

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from oddflow.data.cases import Case
from oddflow.data.incidents import Incident
from oddflow.data.words import count, visible
from oddflow.pipeline.hunt import Hunted

QUIET_SHOWN = 10  # cases that would not notify
MOST_DETAILED = 20  # incidents of one case


def show(outcome: Hunted) -> None:
    console = Console(highlight=False)
    console.width = min(console.width, 140) if console.is_terminal else 120
    notifying, members = sum(case.notify for case in outcome.cases), outcome.by_case()
    shown = outcome.cases[: notifying + QUIET_SHOWN]
    columns = Column("Severity", justify="right", no_wrap=True), Column("Case", overflow="fold")
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, leading=1)
    for case in shown:
        severity = Text(f"{'! ' * case.notify}{case.severity:.1f}", "bold red" if case.notify else "dim")
        table.add_row(
            severity, Text.assemble((visible(case.title), "bold" * case.notify), "\n", visible(case.summary))
        )
        if case.status == "normal" and (reason := members[case.id][0].quieted):
            table.add_row("", Text(f"The site file quiets it. {visible(reason)}", "dim"))
        for incident in _detailed(case, members[case.id]):
            heading = f"{incident.severity:.1f} {incident.host}  {', '.join(incident.behaviours)}"
            table.add_row("", Text.assemble((heading, "underline"), "\n", (visible(incident.summary), "dim")))
    if shown:
        console.print(table, "")
    rest = " --json and --csv have every incident." * (len(outcome.incidents) > len(shown))
    console.print(
        f"{count(len(outcome.incidents), 'incident')} in {count(len(outcome.cases), 'case')}; "
        f"{notifying:,} would notify (!), today from severity {outcome.threshold}.{rest}"
    )


def _detailed(case: Case, incidents: list[Incident]) -> list[Incident]:
    """A case of one incident has said all."""
    chosen = [each for each in incidents if each.notify and case.incident_count > 1][:MOST_DETAILED]
    return sorted(chosen, key=lambda each: each.first_seen)
