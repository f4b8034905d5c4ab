import json
import re
from pathlib import Path

import pytest

from oddflow import Model

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "models/README.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (file, anchor)


def test_the_readme_shows_the_verdict_that_its_record_gets():
    shown = json.loads(re.search(r"```json\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1])
    verdict = Model.load().judge_one(json.loads((ROOT / "docs/syn-flood.json").read_text()))
    assert (verdict.model, verdict.anomaly, verdict.family) == (shown["model"], True, shown["family"])
    assert verdict.score == pytest.approx(shown["score"], rel=1e-3)
    assert [reason.feature for reason in verdict.reasons] == [
        reason["feature"] for reason in shown["reasons"]
    ]
