"""Options and messages that several commands share."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oddflow.data.errors import OddflowError
from oddflow.data.words import visible

if TYPE_CHECKING:
    from oddflow.data.schema import Schema
    from oddflow.sources.inputs import Inputs


def option(name: str, text: str, **settings: Any) -> Any:
    """`--some-name`, which the variable ODDFLOW_SOME_NAME also sets."""
    return typer.Option(
        f"--{name}", envvar=f"ODDFLOW_{name.upper().replace('-', '_')}", help=text, **settings
    )


FILES_HELP = "CSV, ARFF, JSON Lines, Parquet or a sensor log, compressed or not; a folder; - for a pipe."

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help=FILES_HELP)]
Model = Annotated[Path | None, option("model", "A bundle; the shipped NSL-KDD one if not given.")]
Detector = Annotated[str | None, option("detector", "Which of the bundle's detectors decides.")]
Budget = Annotated[float, option("budget", "The share of normal traffic that may alert.")]
LabelColumn = Annotated[str | None, option("label-column", "The column that holds the labels.")]
Table = Annotated[bool, option("table", "Take the features from the file's header.")]
IgnoredColumns = Annotated[
    list[str] | None, option("ignore-column", "With --table: leave it out. Repeatable.")
]
Home = Annotated[list[str] | None, option("home", "A CIDR block of the site's own. Repeatable.")]
Site = Annotated[
    Path | None, option("site", "A TOML file of the site's networks, roles, allowances and indicators.")
]
IncidentsPerDay = Annotated[float, option("incidents-per-day", "How many benign cases may notify.")]
Mmdb = Annotated[
    list[Path] | None, option("mmdb", "A file that gives peers' owners or countries. Repeatable.")
]
Frozen = Annotated[bool, option("frozen", "Turn online adaptation off.")]
Token = Annotated[
    str | None, option("token", "The bearer token. Prefer the variable: others can see arguments.")
]
TokenFile = Annotated[Path | None, option("token-file", "Read the token from this file.")]
Subject = Annotated[
    str | None,
    option("subject", "In JetStream: oddflow.records, or with --partitions oddflow.flows, if not given."),
]


def token_from(token: str | None, file: Path | None) -> str | None:
    if file and not (token := file.read_text().strip()):
        raise OddflowError(f"{file} holds no token")
    return token


def check_output(name: str, out: Path | None, others: Iterable[Path] = (), is_folder: bool = False) -> None:
    """Before the work, so that none is lost. `others` are files that it must not overwrite."""
    if out is None:
        return
    if is_folder:
        if not next(each for each in (out, *out.absolute().parents) if each.exists()).is_dir():
            raise OddflowError(f"{name} {out}: expected a folder")
    elif out.is_dir() or not out.parent.is_dir():
        raise OddflowError(f"{name} {out}: expected a file in a folder that exists")
    if any(file == out or (out.exists() and file.exists() and file.samefile(out)) for file in others):
        raise OddflowError(f"{name} {out} is one of the input files, or is named twice")


def tell(message: str) -> None:
    print(visible(message), file=sys.stderr)


@contextmanager
def progress() -> Iterator[Callable[[str, bool], None]]:
    """A live line on a terminal; elsewhere, a line for each stage."""
    if sys.stderr.isatty():
        from rich.console import Console

        with Console(stderr=True).status("reading") as status:
            yield lambda text, _: status.update(text)
    else:
        yield lambda text, is_stage: tell(text) if is_stage else None


def emit(lines: bytes) -> None:
    sys.stdout.buffer.write(lines)
    sys.stdout.buffer.flush()


@contextmanager
def reading(paths: Sequence[Path], schema: "Schema | None" = None) -> Iterator["Inputs"]:
    """Bad rows are reported as they come, and make the command fail once its work is done."""
    from oddflow.sources.inputs import Inputs

    inputs = Inputs(paths, tell, schema)
    yield inputs
    if inputs.bad_rows:
        raise OddflowError(f"bad rows were left out: {inputs.bad_rows:,}")


@contextmanager
def reading_to_train(
    paths: Sequence[Path], table: bool, label_column: str | None, ignored: Sequence[str]
) -> Iterator["Inputs"]:
    """As `reading`, with no bundle to give the schema. A table is read once before, to find its own."""
    from oddflow.data.kdd import KDD

    if not table:
        if ignored:
            raise OddflowError("--ignore-column goes with --table; without it, only the 41 features are read")
        with reading(paths, KDD.labelled_by(label_column)) as inputs:
            yield inputs
        return
    from oddflow.sources.tables.inference import infer_schema
    from oddflow.sources.tables.survey import pieces_of_files, rereadable, survey

    with rereadable(paths) as files, reading(files) as inputs:
        inputs.schema = infer_schema(survey(pieces_of_files(inputs.paths)), label_column, ignored, tell)
        yield inputs
