"""A label lands on what was read, once, and the analyst is told whether it did."""

import pytest
from playwright.sync_api import expect

from tests.console.site import labels_of, open_ids, shown_ids, shows


def opened(page, site, incident):
    page.goto(f"{site.url}/#/incidents/{incident}")
    shows(page, open_ids(site))
    expect(page.locator(".covers")).to_contain_text("It covers")


def delay(page, pattern):
    """Holds up the matching requests until the function that it returns is called."""
    held, released = [], []
    page.route(pattern, lambda route: route.continue_() if released else held.append(route))

    def release():
        released.append(True)
        for route in held:
            route.continue_()

    return release


def rulings(site):
    return [(label["incident"], label["label"]) for label in labels_of(site)]


def test_keys_pressed_during_a_slow_save_each_hit_the_incident_then_on_screen(site, page):
    ids = open_ids(site)
    opened(page, site, ids[0])
    release = delay(page, "**/v1/**")
    for key in "anjaan":
        page.keyboard.press(key)
    page.keyboard.press("u")
    expect(page.locator(".detail")).to_have_attribute("data-id", ids[5])
    expect(page.locator(".rows .tag", has_text="Saving")).to_have_count(4)
    assert labels_of(site) == []

    release()
    expect(page.locator(".notice")).to_contain_text("Undone")
    assert rulings(site) == [(ids[0], "attack"), (ids[1], "normal"), (ids[3], "attack"), (ids[4], "attack")]
    assert shown_ids(page) == ids


def test_a_ruling_keeps_the_place_in_the_list_and_its_terms_stay_behind(site, page):
    ids = open_ids(site)
    opened(page, site, ids[0])
    page.locator(".row").nth(12).scroll_into_view_if_needed()
    page.locator(".row").nth(11).click()
    place = page.locator(".row").nth(11).bounding_box()
    page.get_by_role("button", name="Options").click()
    page.get_by_label("Lifetime").select_option("7")
    page.get_by_label("Note").press_sequentially("an update, junk")  # these letters are keys elsewhere
    page.locator(".verdict[name=normal]").dblclick()
    expect(page.locator(".row").nth(11).locator(".tag")).to_have_text("Normal")
    assert page.locator(".row").nth(11).bounding_box() == place

    page.keyboard.press("a")
    expect(page.locator(".row").nth(12).locator(".tag")).to_have_text("Attack")
    first, second = labels_of(site)
    assert (first["incident"], first["note"], bool(first["expires"])) == (ids[11], "an update, junk", True)
    assert (second["incident"], second["note"], second["expires"]) == (ids[12], None, None)


def test_a_widened_label_waits_until_the_page_has_shown_what_it_covers(site, page):
    updaters = open_ids(site, address="192.0.2.44")
    opened(page, site, updaters[0])
    page.get_by_role("button", name="Options").click()
    release = delay(page, "**/preview")
    page.get_by_label("Any host").check()
    page.keyboard.press("n")
    expect(page.locator(".verdict[name=normal]")).to_be_disabled()

    release()
    expect(page.locator(".covered li")).to_have_count(len(updaters))
    assert len(updaters) > 1 and labels_of(site) == []
    page.keyboard.press("n")
    expect(page.locator(".notice")).to_contain_text("Saved")
    assert open_ids(site, address="192.0.2.44") == []
    assert page.locator(".detail").get_attribute("data-id") in open_ids(site)


def test_a_double_click_on_undo_undoes_one_label(site, page):
    given = [site.label("normal", incident=each)["id"] for each in open_ids(site)[:3]]
    page.goto(f"{site.url}/#/labels")
    page.get_by_role("button", name="Undo").first.dblclick(delay=150)
    expect(page.locator(".label").first).to_contain_text("Undone on")
    assert [label["id"] for label in labels_of(site)] == given[:2]


def test_two_analysts_at_once(site, new_page):
    incident, (day, night) = open_ids(site)[0], (new_page(), new_page())
    for page, name in ((day, "day shift"), (night, "night shift")):
        opened(page, site, incident)
        page.locator(".who").click()
        page.get_by_label("Your name").fill(name)
        page.keyboard.press("Escape")
    night.get_by_label("Note").fill("confirmed on the host")
    night.locator(".verdict[name=attack]").click()
    expect(night.locator(".notice")).to_contain_text("Saved")

    day.locator(".verdict[name=normal]").click()
    for text in ("Not saved", "night shift ruled", "confirmed on the host"):
        expect(day.locator(".notice")).to_contain_text(text)
    assert rulings(site) == [(incident, "attack")]
    day.get_by_role("button", name="Overrule").click()
    expect(day.locator(".notice")).to_contain_text("Saved")

    night.keyboard.press("k")
    expect(night.locator(".history .label b")).to_contain_text(["day shift", "night shift"])
    assert site.get(f"/v1/incidents/{incident}")["status"] == "normal"


@pytest.mark.parametrize("arrived", [True, False])
def test_a_save_with_no_answer_is_stored_once(site, page, arrived):
    incident = open_ids(site)[0]
    opened(page, site, incident)
    page.route("**/v1/feedback", lambda route: (arrived and route.fetch(), route.abort()), times=1)
    page.keyboard.press("a")
    expect(page.locator(".notice")).to_contain_text("Not known to be saved")
    expect(page.locator(".notice")).to_contain_text("Saved:")
    assert rulings(site) == [(incident, "attack")]


def test_a_hung_service_is_reported_until_it_recovers(site, page):
    incident = open_ids(site)[0]
    opened(page, site, incident)
    site.process.suspend()
    try:
        page.keyboard.press("a")
        expect(page.locator(".notice")).to_contain_text("The service is not answering. What you see is from")
        expect(page.locator(".row").first).to_contain_text("Saving")
    finally:
        site.process.resume()
    expect(page.locator(".outage")).to_have_count(0)
    expect(page.locator(".row").first.locator(".tag")).to_have_text("Attack")
    assert rulings(site) == [(incident, "attack")]


def test_undo_after_a_refusal_takes_nothing_else_back(site, page):
    ids = open_ids(site)
    opened(page, site, ids[0])
    page.keyboard.press("a")
    expect(page.locator(".notice")).to_contain_text("Saved")
    page.route("**/v1/feedback", lambda route: route.fulfill(status=503, json={"error": "full"}), times=1)
    page.keyboard.press("n")
    expect(page.locator(".notice.bad")).to_contain_text("Not saved")
    page.keyboard.press("u")
    expect(page.locator(".notice")).to_contain_text("Nothing to undo")
    assert rulings(site) == [(ids[0], "attack")]


def test_on_the_last_row_further_keys_rule_nothing(site, page):
    opened(page, site, last := open_ids(site)[-1])
    for key in "nnan":
        page.keyboard.press(key)
    expect(page.locator(".row").last.locator(".tag")).to_have_text("Normal")
    assert rulings(site) == [(last, "normal")]


def test_a_note_waits_for_its_incident_and_a_row_follows_a_colleagues_overruling(site, page):
    ids = open_ids(site)
    opened(page, site, ids[0])
    page.keyboard.press("c")
    page.keyboard.type("ask the owner")
    for key in ("Escape", "j", "k"):
        page.keyboard.press(key)
    expect(page.get_by_label("Note")).to_have_value("ask the owner")
    page.keyboard.press("n")
    expect(page.locator(".row").first.locator(".tag")).to_have_text("Normal")
    [own] = labels_of(site)
    site.label("attack", incident=ids[0], author="night shift", replaces=own["id"])
    expect(page.locator(".row").first.locator(".tag")).to_have_text("Attack")


@pytest.mark.parametrize("name", ["day shift", None])
def test_after_a_reload_nobody_conflicts_with_themselves(site, page, name):
    site.label("normal", incident=(incident := open_ids(site)[0]), author=name)
    page.add_init_script(f"localStorage.setItem('author', '{name or ''}')")
    opened(page, site, incident)
    page.keyboard.press("a")
    expect(page.locator(".notice")).to_contain_text("Saved")
    assert site.get(f"/v1/incidents/{incident}")["status"] == "attack"


def test_labels_are_filtered(site, page):
    first, second, third = open_ids(site)[:3]
    site.label("normal", incident=first, note="the Updater")
    site.label("attack", incident=second, note="no updater")
    site.label("normal", incident=third)
    page.goto(f"{site.url}/#/labels?in_force=true")
    page.get_by_label("Search").fill("updater")
    expect(page.locator(".label")).to_have_count(2)
    page.get_by_label("Ruling").select_option("normal")
    expect(page.locator(".label .quote")).to_have_text(["the Updater"])
