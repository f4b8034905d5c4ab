"""One trial as a self-contained HTML page."""

from collections.abc import Sequence
from pathlib import Path

import jinja2
import numpy as np

from oddflow.data.files import write_atomically
from oddflow.data.truth import FAMILY_OF
from oddflow.engine import Engine
from oddflow.evaluation import charts, summary
from oddflow.evaluation.markdown import MarkdownTable, percent
from oddflow.evaluation.measures import Measures, Roc
from oddflow.evaluation.trial import Trial


def write_report(path: Path, names: Sequence[str], engine: Engine, trial: Trial, measures: Measures) -> None:
    types = MarkdownTable("Attack type", "Family", "In training", "Records", "Detected")
    for name, found in measures.attack_types.items():
        known = "yes" if name in engine.bundle.provenance.attack_types else "no"
        types.add(name, FAMILY_OF.get(name, "-"), known, f"{found.records:,}", percent(found.detection_rate))
    environment = jinja2.Environment(loader=jinja2.PackageLoader("oddflow", "."), autoescape=True)
    page = environment.get_template("evaluation/report.html").render(
        files=", ".join(names),
        title=summary.title(engine),
        tables=summary.tables(measures),
        charts=_charts(engine, trial, measures),
        types=types,
    )
    write_atomically(path, page.encode(errors="replace"))


def _charts(engine: Engine, trial: Trial, measures: Measures) -> list[str]:
    is_attack, drawn = trial.is_attack, []
    family_of = np.array([FAMILY_OF.get(name, "") for name in trial.types])[trial.type_of]
    chosen = {"all attacks": is_attack, **{family: family_of == family for family in measures.families}}
    curves = {
        name: curve
        for name, rows in chosen.items()
        if (curve := Roc.of(is_attack[rows | ~is_attack], trial.scores[rows | ~is_attack]))
    }
    if curves:
        point = measures.false_positive_rate or 0, measures.detection_rate or 0
        drawn.append(charts.roc_chart(curves, {"the verdicts": point}))
    threshold = np.quantile(engine.scorers[engine.detector].calibration, 1 - engine.policy.budget)
    drawn.append(
        charts.score_chart(
            {"normal": trial.scores[~is_attack], "attack": trial.scores[is_attack]}, float(threshold)
        )
    )
    if measures.families:
        rates = [100 * found.detection_rate for found in measures.families.values()]
        drawn.append(
            charts.bar_chart("Detection by family", "% detected", list(measures.families), {"": rates})
        )
    return drawn
