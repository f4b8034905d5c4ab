"""`train`, and `fetch-data`, which gets something to train on."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from oddflow.cli.options import (
    Files,
    IgnoredColumns,
    LabelColumn,
    Table,
    check_output,
    option,
    progress,
    reading_to_train,
    tell,
)
from oddflow.data import defaults

if TYPE_CHECKING:
    from oddflow.data.batch import Batch
    from oddflow.data.records import Record


def train(
    files: Files,
    out: Annotated[Path, option("out", "Where the bundle goes.")],
    detector: Annotated[list[str] | None, option("detector", "Repeatable; `default` if not given.")] = None,
    table: Table = False,
    label_column: LabelColumn = None,
    ignore_column: IgnoredColumns = None,
    ignore_labels: Annotated[bool, option("ignore-labels", "Treat every row as unlabelled.")] = False,
    seed: Annotated[int, option("seed", "The same seed gives the same bundle.", min=0, max=2**32 - 1)] = 0,
    budget: Annotated[
        float, option("budget", "Check that the rows suffice for this budget.")
    ] = defaults.BUDGET,
    feedback: Annotated[
        str | None, option("feedback", "Fold in the labels of this state folder or URL.")
    ] = None,
    suspects: Annotated[
        Path | None, option("suspects", "Write the suspicious groups of the input to this CSV file.")
    ] = None,
    rulings: Annotated[
        Path | None, option("rulings", "That file, with normal or attack in its label column.")
    ] = None,
    select: Annotated[
        Literal["relevance", "lasso"] | None, option("select", "Select features by label.")
    ] = None,
    keep_features: Annotated[int, option("keep-features", "How many --select keeps.", min=1)] = 16,
    clusters: Annotated[int | None, option("clusters", "Centres or components.", min=1, max=4096)] = None,
    width: Annotated[float | None, option("width", "fixed-width: the width W.", min=0.001)] = None,
    normal_percent: Annotated[
        float | None,
        option("normal-percent", "fixed-width: the largest X% of clusters are normal.", min=0, max=100),
    ] = None,
    start: Annotated[
        Literal["aitchison", "euclidean"], option("start", "dirichlet: its k-means start.")
    ] = "aitchison",
) -> None:
    """Fit detectors on labelled, normal-only or unlabelled traffic, and write a bundle."""
    from oddflow.cli.suspects import describe, examples_of, labelled_rows, write_suspects
    from oddflow.model.calibration import smallest_budget
    from oddflow.model.detectors import Options
    from oddflow.model.training import trainer
    from oddflow.model.training.sample import Sample
    from oddflow.sources.labels import checking_labels

    check_output("--out", out, [*files, *filter(None, [rulings])])
    if suspects:
        check_output("--suspects", suspects, [*files, out])
    ruled = labelled_rows(rulings) if rulings else []
    options, examples = Options(seed, clusters, width, normal_percent, start), _stored_examples(feedback)
    plan = trainer.Plan(
        detector or [defaults.DETECTOR], budget, options, None, select, keep_features, examples
    )
    with reading_to_train(files, table, label_column, ignore_column or []) as inputs:
        with progress() as show:
            batches = inputs if ignore_labels else checking_labels(inputs, tell, label_column)
            sample = Sample(_counted(batches, show), seed, ignore_labels)
            plan = replace(plan, rulings=examples_of(ruled, sample))
            screening, checksums = trainer.screened(sample, plan, bool(suspects)), _checksums(inputs.paths)
            bundle = trainer.train(sample, plan, checksums, lambda stage: show(stage, True), screening)
        if suspects:
            write_suspects(suspects, screening, sample)
        for line in describe(screening, sample, suspects):
            tell(line)
        if kept := bundle.save_keeping_earlier(out):
            tell(f"kept the bundle that was there as {kept}")
        rows = bundle.provenance.rows
        tell(
            f"wrote {out}: model {bundle.id}, {bundle.provenance.regime}, from {rows['read']:,} rows; "
            f"smallest usable budget {smallest_budget(rows['calibration']):.3g}"
        )
        for name, fitted in bundle.detectors.items():
            if fitted.detector.keeps_rows or examples:
                tell(f"{name} stores training rows: guard this bundle as you would the traffic")


def fetch_data(
    data: Annotated[Path, option("data", "Where the files go.")] = Path("data"),
    mirror: Annotated[str, option("mirror", "The URL that the files are under.")] = defaults.NSL_KDD_MIRROR,
) -> None:
    """Download NSL-KDD, and check it against pinned checksums."""
    from oddflow.sources.download import fetch

    fetch(data, mirror, tell)


def _stored_examples(state: str | None) -> list["Record"]:
    if not state:
        return []
    from oddflow.store.database import Database
    from oddflow.store.store import stored_labels
    from oddflow.triage.labels import training_examples

    with closing(Database(state, create=False)) as database:
        database.prepare()
        labels = stored_labels(database)
    examples = training_examples(labels)
    tell(
        f"folding in {len(examples)} of {len(labels)} labels; undone, scoped, expiring and demo ones stay out"
    )
    return examples


def _counted(batches: Iterable["Batch"], show: Callable[[str, bool], None]) -> Iterator["Batch"]:
    rows = 0
    for batch in batches:
        rows += len(batch)
        show(f"reading: {rows:,} rows", False)
        yield batch
    show(f"read {rows:,} rows", True)


def _checksums(paths: list[Path]) -> dict[str, str]:
    checksums = {}
    for path in filter(Path.is_file, paths):
        with path.open("rb") as file:
            name = path.name if path.name not in checksums else f"{path.parent.name}/{path.name}"
            checksums[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return checksums
