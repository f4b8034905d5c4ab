"""Working on a case, through the API and in the console."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import MARKUP, PHONE, fits_the_screen

NAME = {"author": "night shift"}


@pytest.fixture
def case(office):
    """Its path. It is left with nobody."""
    path = f"/v1/cases/{office.get('/v1/cases')['items'][0]['id']}"
    yield path
    office.http.post(f"{path}/history", json=NAME | {"assignee": None, "investigating": False})


def test_the_api_changes_only_what_is_given_and_names_the_field_that_it_refuses(office, case):
    office.http.post(f"{case}/history", json=NAME | {"assignee": "day shift", "investigating": True})
    answer = office.http.post(f"{case}/history", json=NAME | {"note": " Asked its owner.\n"}).json()
    assert (answer["assignee"], answer["investigating"], answer["status"]) == ("day shift", True, "open")
    assert answer["history"][-1]["text"] == "Asked its owner."
    found = office.get("/v1/cases", assignee="day shift", investigating=True)["items"]
    assert [each["id"] for each in found] == [answer["id"]]
    for field, body in (
        ("author", {"note": "Hello"}),
        ("note", NAME),
        *(("note", NAME | {"note": text}) for text in (" ", None, "x" * 2001, "a\0b")),
        ("assignee", NAME | {"assignee": ""}),
        ("investigating", NAME | {"investigating": "yes"}),
        ("status", NAME | {"status": "normal"}),
    ):
        refused = office.http.post(f"{case}/history", json=body)
        assert (refused.status_code, refused.json()["field"]) == (422, field)
    assert office.get(case)["history"] == answer["history"]
    assert office.http.post("/v1/cases/c-0/history", json=NAME | {"note": "Hello"}).status_code == 404


def test_a_note_outlives_a_reload_and_a_failed_save_and_is_exported_with_the_case(
    office, case, new_page, tmp_path
):
    page, text = new_page(viewport=PHONE), f"{MARKUP}\nnau"
    page.goto(f"{office.url}/#{case.removeprefix('/v1')}")
    panel, note = page.locator(".casework"), page.locator("#case-note")
    panel.get_by_role("button", name="Take it").click()
    panel.get_by_label("Your name").fill("night shift")
    panel.get_by_role("button", name="Take it").click()
    expect(panel.locator(".assignee")).to_have_text("With night shift")
    panel.get_by_role("button", name="Investigate").click()
    expect(panel.locator(".tag")).to_have_text("Investigating")
    panel.get_by_role("button", name="Assign…").click()
    panel.get_by_label("Assignee").fill("day shift")
    page.keyboard.press("Enter")
    expect(panel.locator("li").first).to_contain_text("night shift assigned it to day shift.")

    note.fill(text)
    page.reload()
    page.route("**/history", lambda route: route.fulfill(status=503, json={"error": "it is busy"}), times=1)
    panel.get_by_role("button", name="Add note").click()
    expect(panel.get_by_role("alert")).to_have_text("Not saved. It is busy.")
    expect(note).to_have_value(text)
    note.press("Control+Enter")
    expect(panel.locator("blockquote").first).to_have_text(text)
    expect(note).to_have_value("")
    assert fits_the_screen(page)

    with page.expect_download() as download:
        panel.get_by_role("button", name="Export", exact=True).click()
    download.value.save_as(tmp_path / "case.html")
    page.goto((tmp_path / "case.html").as_uri())
    expect(page.locator("#history")).to_contain_text(f"night shift wrote:{MARKUP}nau")
    expect(page.locator("#machines")).to_contain_text(office.get(case)["hosts"][0]["name"])
    expect(page.locator(".events").first).to_contain_text("The first 5 of its")
    assert page.locator("img, script").count() == 0 and fits_the_screen(page)
