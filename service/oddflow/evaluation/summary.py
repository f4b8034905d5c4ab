"""A trial's figures as tables, for the terminal and the report, and as JSON."""

import msgspec

from oddflow.data.records import to_json
from oddflow.engine import Engine
from oddflow.evaluation.markdown import MarkdownTable, percent
from oddflow.evaluation.measures import Measures


def title(engine: Engine) -> str:
    return f"Model {engine.bundle.id}, detector {engine.detector}, budget {engine.policy.budget:.2%}"


def as_json(engine: Engine, measures: Measures) -> bytes:
    setting = {"model": engine.bundle.id, "detector": engine.detector, "budget": engine.policy.budget}
    return msgspec.json.format(to_json(setting | msgspec.structs.asdict(measures))) + b"\n"


def tables(measures: Measures) -> list[MarkdownTable]:
    figures = MarkdownTable("Figure", "Value")
    figures.add("Labelled records", f"{measures.records:,}")
    figures.add("Accuracy", percent(measures.accuracy))
    figures.add("False-positive rate", percent(measures.false_positive_rate))
    figures.add("Detection rate", percent(measures.detection_rate))
    figures.add("Precision", percent(measures.precision))
    figures.add("AUC", "-" if measures.auc is None else f"{measures.auc:.4f}")
    figures.add("Detection at 2% false positives", percent(measures.detection_at_2_percent))
    if measures.unlabelled_records:
        figures.add("Unlabelled records, not counted", f"{measures.unlabelled_records:,}")
    if measures.labels_given:
        figures.add("Labels given by the analyst", f"{measures.labels_given:,}")

    counts, confusion = measures.confusion, MarkdownTable("Truth", "Alerted", "Passed")
    confusion.add("attack", f"{counts.tp:,}", f"{counts.fn:,}")
    confusion.add("normal", f"{counts.fp:,}", f"{counts.tn:,}")

    families = MarkdownTable("Attacks", "Records", "Detected")
    for name, found in {**measures.families, "types unseen in training": measures.unseen_attacks}.items():
        if found:
            families.add(name, f"{found.records:,}", percent(found.detection_rate))
    return [table for table in (figures, confusion, families) if table.rows]


def show(engine: Engine, measures: Measures) -> None:
    from rich import box, console, table

    output = console.Console(highlight=False)
    output.print(title(engine))
    for each in tables(measures):
        first, *others = each.headings
        drawn = table.Table(
            first, *(table.Column(name, justify="right") for name in others), box=box.SIMPLE_HEAD
        )
        for row in each.rows:
            drawn.add_row(*row)
        output.print(drawn)
