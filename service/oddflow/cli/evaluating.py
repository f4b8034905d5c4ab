"""`evaluate` and `reproduce`."""

from pathlib import Path
from typing import Annotated

from oddflow.cli.options import (
    Budget,
    Detector,
    Files,
    Frozen,
    LabelColumn,
    Model,
    check_output,
    emit,
    option,
    reading,
    tell,
)
from oddflow.data import defaults


def evaluate(
    files: Files,
    model: Model = None,
    detector: Detector = None,
    budget: Budget = defaults.BUDGET,
    frozen: Frozen = False,
    label_column: LabelColumn = None,
    analyst_every: Annotated[
        int | None, option("analyst-every", "Label the top of the review queue after every N records.", min=1)
    ] = None,
    analyst_errors: Annotated[
        float, option("analyst-errors", "The share of wrong labels.", min=0, max=1)
    ] = 0,
    as_json: Annotated[bool, option("json", "Print JSON instead of tables.")] = False,
    report: Annotated[Path | None, option("report", "Also write a self-contained HTML page.")] = None,
) -> None:
    """Measure a model on labelled records."""
    check_output("--report", report, filter(None, [*files, model]))
    from oddflow.engine import Engine, Policy
    from oddflow.evaluation import summary
    from oddflow.evaluation.measures import measure
    from oddflow.evaluation.trial import Analyst, run_trial
    from oddflow.model.bundle import Bundle
    from oddflow.sources.labels import checking_labels

    bundle = Bundle.load(model or defaults.shipped_bundle())
    engine = Engine(bundle, Policy(detector, budget, frozen))
    with reading(files, bundle.schema.labelled_by(label_column)) as inputs:
        analyst = Analyst(analyst_every, analyst_errors) if analyst_every else None
        trial = run_trial(engine, checking_labels(inputs, tell, label_column), analyst)
        measures = measure(trial, bundle.provenance.attack_types)
        if as_json:
            emit(summary.as_json(engine, measures))
        else:
            summary.show(engine, measures)
        if report:
            from oddflow.evaluation.report import write_report

            write_report(report, [path.name for path in files], engine, trial, measures)
            tell(f"wrote {report}")


def reproduce(
    data: Annotated[Path, option("data", "A folder that holds NSL-KDD.")] = Path("data"),
    out: Annotated[Path | None, option("out", "Also write papers.md and its plots into this folder.")] = None,
    seeds: Annotated[int, option("seeds", "How many runs each figure is the mean of.", min=1)] = 5,
) -> None:
    """Rerun the experiments of the two papers, and print the results beside theirs."""
    check_output("--out", out, is_folder=True)
    from oddflow.evaluation.papers.page import reproduce

    emit(reproduce(data, out, seeds, tell).encode())
