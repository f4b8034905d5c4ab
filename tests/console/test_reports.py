"""The pages that `hunt --report`, `evaluate --report` and `report` write, and the weekly report's view."""

import pytest
from playwright.sync_api import expect

from oddflow.cases.book import Standing
from oddflow.cases.describing import case_of
from oddflow.cli.options import check_output
from oddflow.data.errors import OddflowError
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


def test_an_output_path_is_checked_before_any_work(tmp_path):
    (file := tmp_path / "records.csv").touch()
    assert "expected a file" in oddflow("evaluate", file, "--report", ".", status=1).stderr
    check_output("--out", tmp_path / "new/folder", is_folder=True)
    for arguments, message in (
        ((tmp_path / "absent/page.html",), "in a folder that exists"),
        ((file, [tmp_path / "../" / tmp_path.name / file.name]), "is one of the input files"),
        ((file / "folder", (), True), "expected a folder"),
    ):
        with pytest.raises(OddflowError, match=message):
            check_output("--out", *arguments)


def test_the_week_is_the_traffics_own_and_has_its_gaps(office):
    report = office.get("/v1/report")
    assert (report["since"], report["until"]) == ("2026-01-09T00:00:00Z", "2026-01-16T00:00:00Z")
    assert report["gaps"] == [{"since": "2026-01-15T04:05:00Z", "until": "2026-01-15T05:00:00Z"}]
    assert list(report["absent_logs"]) == ["dns"]
    later = office.get("/v1/report", until="2026-01-15T04:50:00Z", days=1)
    assert later["gaps"][0]["until"] == later["until"] and not later["is_latest"]
    assert office.get("/v1/report", until="2026-02-01T00:00:00Z")["flows_since"] is None
    for field, value in (("days", 0), ("until", "0001-01-01T00:00:00Z"), ("format", "pdf")):
        assert office.http.get("/v1/report", params={field: value}).json()["field"] == field


def test_the_console_and_the_command_give_the_same_weekly_report(office, new_page, tmp_path):
    page = new_page(viewport=PHONE)
    page.goto(f"{office.url}/#/report")
    expect(page.locator(".report")).to_contain_text("No flow for 55 min")
    expect(page.locator(".outcomes a")).to_have_text(
        [each["title"] for each in office.get("/v1/report")["cases"]]
    )
    assert fits_the_screen(page)
    page.get_by_role("link", name="Earlier").click()
    expect(page.locator(".report")).to_contain_text("No case notified.")
    page.get_by_role("link", name="Later").click()
    expect(page.locator("h1")).to_contain_text("9 Jan 2026 to 15 Jan 2026")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()

    oddflow("report", "--url", office.url, "--until", "2026-01-16", "--out", tmp_path / "week.html")
    assert (tmp_path / "week.html").read_bytes() == download.value.path().read_bytes()
    page.goto((tmp_path / "week.html").as_uri())
    expect(page.locator("#gaps")).to_contain_text("No flow for 55 minutes, from 2026-01-15 04:05")
    assert page.locator("img, script").count() == 0 and fits_the_screen(page)
