"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from oddflow.cli import (
    consuming,
    evaluating,
    hunting,
    models,
    notifying,
    reporting,
    scoring,
    sending,
    serving,
    site,
    training,
)
from oddflow.cli.options import tell
from oddflow.data import defaults
from oddflow.data.errors import OddflowError
from oddflow.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    hunting.hunt,
    serving.serve,
    reporting.report,
    training.train,
    scoring.score,
    evaluating.evaluate,
    sending.replay,
    scoring.features,
    sending.watch,
    consuming.consume,
    notifying.notify_test,
    evaluating.reproduce,
    training.fetch_data,
):
    app.command()(command)
app.add_typer(models.app, name="model")
app.add_typer(site.app, name="site")
app.command("compile")(serving.compile_kernels)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"oddflow {__version__}")
        raise typer.Exit


@app.callback()
def _oddflow(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """A streaming network anomaly detector that keeps a false-alarm budget."""


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here gains from its threads
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own keeps what each thread has freed
    gc.set_threshold(defaults.GC_THRESHOLD)
    atexit.register(gc.freeze)  # spares the collections at exit
    try:
        app(prog_name="oddflow")
    except (OddflowError, OSError) as error:
        is_about_file = isinstance(error, OSError) and error.filename
        tell(f"error: {error.filename}: {error.strerror}" if is_about_file else f"error: {error}")  # type: ignore[union-attr]
        sys.exit(1)
