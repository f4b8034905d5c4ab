"""Running every experiment, and laying the results out as one Markdown page."""

from collections.abc import Callable
from pathlib import Path

from oddflow.evaluation.datasets import load
from oddflow.evaluation.papers import singh, syarif
from oddflow.evaluation.papers.common import Data


def reproduce(folder: Path, out: Path | None, seeds: int, tell: Callable[[str], None]) -> str:
    data = Data(load(folder, "KDDTrain+_20Percent.txt"), load(folder, "KDDTest-21.txt"), range(seeds))
    tell("1 of 4: misuse detection, cross-validated")
    tables = {"table_3": syarif.cross_validation(data)}
    tell("2 of 4: misuse detection on the test file")
    tables["table_4"] = syarif.misuse_on_test(data)
    tell("3 of 4: anomaly detection")
    tables["table_5"], tables["families"], figures = syarif.anomaly(data)
    tell("4 of 4: Dirichlet mixtures")
    tables["table_1"], tables["precision"], tables["matrices"] = singh.dirichlet(data)
    page = (Path(__file__).parent / "page.md").read_text(encoding="utf-8").format(seeds=seeds, **tables)
    if out:
        (out / "img").mkdir(parents=True, exist_ok=True)
        (out / "papers.md").write_text(page, encoding="utf-8")
        for name, svg in (figures | singh.feature_figures(data)).items():
            (out / "img" / f"papers-{name}.svg").write_text(svg, encoding="utf-8")
    return page
