"""`hunt`: logs in, a short ranked list of cases out."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oddflow.cli import notifying
from oddflow.cli.notifying import Notify, WebhookHeaders, Webhooks
from oddflow.cli.options import (
    Home,
    IncidentsPerDay,
    Mmdb,
    Site,
    check_output,
    emit,
    option,
    progress,
    reading,
    tell,
)
from oddflow.data import defaults
from oddflow.data.errors import OddflowError

if TYPE_CHECKING:
    from oddflow.events.events import Events
    from oddflow.pipeline.hunt import Hunted

_LOGS_HELP = "Any sensor's logs, plain or compressed; a folder; or - for standard input."


def hunt(
    files: Annotated[list[Path] | None, typer.Argument(metavar="FILE...", help=_LOGS_HELP)] = None,
    baseline: Annotated[
        list[Path] | None, option("baseline", "Earlier logs, which say what is usual. Repeatable.")
    ] = None,
    home: Home = None,
    site: Site = None,
    model: Annotated[Path | None, option("model", "A bundle trained on logs, for odd connections.")] = None,
    incidents_per_day: IncidentsPerDay = defaults.INCIDENTS_PER_DAY,
    mmdb: Mmdb = None,
    as_json: Annotated[bool, option("json", "Print every incident as JSON Lines.")] = False,
    as_csv: Annotated[bool, option("csv", "Print every incident as CSV.")] = False,
    report: Annotated[Path | None, option("report", "Also write a self-contained HTML page.")] = None,
    demo: Annotated[bool, option("demo", "Hunt on a made-up site.")] = False,
    notify: Notify = None,
    webhook: Webhooks = None,
    webhook_header: WebhookHeaders = None,
) -> None:
    """Say which host is doing what, the most severe first. It needs no training, server or database."""
    if as_json and as_csv:
        raise OddflowError("give --json or --csv, not both")
    if bool(files or baseline) == demo or (baseline and not files):
        raise OddflowError("give the logs to hunt in, or --demo alone")
    check_output("--report", report, filter(None, [*(files or ()), *(baseline or ()), site, model]))
    receivers = notifying.receivers_of(webhook, webhook_header, notify)
    from oddflow.pipeline.hunt import hunt_through, pipeline_for

    pipeline, bundle = pipeline_for(home or (), site, mmdb or ()), None
    if model:
        from oddflow.model.bundle import Bundle

        bundle = Bundle.load(model)
    with reading(files or []) as now, reading(baseline or []) as before:
        logs: Iterable[Events] = now.events()
        earlier: Iterable[Events] | None = before.events() if baseline else None
        if demo:
            from oddflow.hunting.demo import demo_site

            logs, earlier = demo_site().as_logs()
        with progress() as show:
            now.show, before.show = (
                lambda text: show(text, False),
                lambda text: show(f"baseline, {text}", False),
            )
            outcome = hunt_through(pipeline, logs, earlier, bundle, incidents_per_day)
        if demo:
            outcome.notes.insert(0, "This site is made up, and so are its attacks.")
        for note in outcome.notes:
            tell(note)
        _print(outcome, as_json, as_csv)
        if report:
            from oddflow.reports.page import write_report

            title = ", ".join(path.name or str(path) for path in files or ()) or "A made-up site"
            write_report(report, outcome, title)
            tell(f"wrote {report}")
        if receivers:
            from oddflow.runtime.notifying import direct

            news = direct.news_of(outcome.cases, outcome.incidents, demo)
            notifying.report(direct.send(receivers, news, None, direct.PATIENCE_SECONDS), len(news))


def _print(outcome: "Hunted", as_json: bool, as_csv: bool) -> None:
    from oddflow.reports import export

    if as_json:
        emit(export.as_json_lines(outcome.incidents))
    elif as_csv:
        emit(export.as_csv(outcome.incidents))
    else:
        from oddflow.reports import terminal

        terminal.show(outcome)
