"""The pages that `hunt --report` and `evaluate --report` write."""

from playwright.sync_api import expect

from oddflow.cases.book import Standing
from oddflow.cases.describing import case_of
from oddflow.data.incidents import Evidence, Incident, Technique, Timeline, moment
from oddflow.pipeline.hunt import Hunted
from oddflow.reports.page import MOST_INCIDENTS, write_report
from tests.support.browser import MARKUP, PHONE, fits_the_screen
from tests.support.processes import oddflow
from tests.support.traffic import FLOOD, as_csv, traffic

NOON = 1_798_891_200


def incident(number, host, severity, text="It called 203.0.113.50:443 about every 70 s.", steps=48):
    technique = Technique("T1071", "Application Layer Protocol")
    return Incident(
        id=f"i-{number:012x}",
        case=f"c-{number:012x}",
        severity=severity,
        notify=severity >= 5,
        behaviours=["beacon"],
        host=host,
        peers=["203.0.113.50"],
        ports=[443],
        summary=text,
        first_seen=moment(NOON + 600 * number),
        last_seen=moment(NOON + 600 * (number + steps)),
        records=615,
        record_ids=[text[:40]] * 20,
        names={"203.0.113.50": text},
        evidence=[Evidence("beacon", severity, text, {"regular": 3.5, "new peer": -1}, technique)],
        timeline=Timeline(moment(NOON), 600, [step % 5 for step in range(steps)]),
    )


def hunted(found, notes=()):
    """Each incident is a case by itself."""
    found = sorted(found, key=lambda each: -each.severity)
    cases = [
        case_of(Standing(id=each.case, is_story=True, severity=each.severity, notify=each.notify), [each])
        for each in found
    ]
    return Hunted(cases, found, 5, list(notes))


def test_a_hunt_ranks_cases_fits_a_phone_and_keeps_markup_as_text(tmp_path, new_page):
    found = [incident(1, "10.0.0.1", 3), incident(2, "10.0.0.2", 8, MARKUP), incident(3, "10.0.0.1", 6)]
    found.append(incident(4, None, 1, "x" * 400, steps=1))
    write_report(tmp_path / "hunt.html", hunted(found, [f"Skipped {MARKUP}."]), MARKUP)
    page = new_page(viewport=PHONE)
    page.goto((tmp_path / "hunt.html").as_uri())
    expect(page.locator("td a")).to_contain_text(["10.0.0.2", "10.0.0.1", "10.0.0.1", "xxx"])
    expect(page.locator("details .severity")).to_have_text(["8.0", "6.0", "3.0", "1.0"])
    expect(page.locator("details[open]")).to_have_count(2)
    for text in (MARKUP, "T1071", "regular", "+3.5", "A bar is 10 minutes; the tallest is 4 records"):
        expect(page.locator("#i-000000000002")).to_contain_text(text)
    assert page.locator(".bars path").first.bounding_box()["width"] > 250
    assert page.locator("img, script").count() == 0
    assert fits_the_screen(page)


def test_a_hunt_of_any_size_gives_a_small_page_that_says_what_it_left_out(tmp_path):
    found = [incident(number, f"10.0.{number}.1", 9 - number / 250, steps=1000) for number in range(2000)]
    write_report(tmp_path / "hunt.html", hunted(found, ["Skipped a file."] * 9000), "")
    text = (tmp_path / "hunt.html").read_text()
    assert text.count("<details") == MOST_INCIDENTS and len(text) < 2_000_000
    assert "1,700 cases of severity 7.8 or less, of which 701 would notify" in text
    assert "8,950 more notes" in text


def test_a_hunt_that_found_nothing_says_so(tmp_path):
    write_report(tmp_path / "hunt.html", hunted([]), "")
    assert "No incident was found." in (tmp_path / "hunt.html").read_text()


def test_an_evaluation_is_self_contained_and_fits_a_phone(tmp_path, new_page):
    (tmp_path / "records.csv").write_text(as_csv([*traffic(500), {**FLOOD, "label": MARKUP}]))
    done = oddflow("evaluate", tmp_path / "records.csv", "--report", tmp_path / "report.html")
    assert "False-positive rate" in done.stdout
    page = new_page(viewport=PHONE)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("svg")).to_have_count(3)
    expect(page.get_by_text(MARKUP)).to_be_visible()
    assert fits_the_screen(page)
