"""`score` and `features`: files in, JSON Lines out."""

from oddflow.cli.options import Budget, Detector, Files, Frozen, Model, emit, reading
from oddflow.data import defaults


def score(
    files: Files,
    model: Model = None,
    detector: Detector = None,
    budget: Budget = defaults.BUDGET,
    frozen: Frozen = False,
) -> None:
    """Print a verdict for each record, as JSON Lines."""
    from oddflow.data.records import to_json_lines
    from oddflow.engine import Engine, Policy
    from oddflow.model.bundle import Bundle

    engine = Engine(
        Bundle.load(model or defaults.shipped_bundle()), Policy(detector, budget, frozen)
    ).for_verdicts_only()
    with reading(files, engine.bundle.schema) as inputs:
        for batch in inputs:
            verdicts = engine.judge(batch)
            if engine.bundle.schema.origin == "flows":  # a log's ids alone do not say who did what
                for verdict, context in zip(verdicts, batch.contexts, strict=True):
                    verdict.context = context
            emit(to_json_lines(verdicts))


def features(files: Files) -> None:
    """Print the records of a Zeek or Suricata log, as JSON Lines."""
    from oddflow.data.records import to_json_lines

    with reading(files) as inputs:
        for batch in inputs:
            emit(to_json_lines(batch.records()))
