"""A host's page, drawn from the office's with its incidents replaced."""

import re

import pytest
from playwright.sync_api import expect

from tests.console.office import C2, CONTROLLER, SECOND
from tests.support.browser import PHONE, fits_the_screen


@pytest.fixture
def host(office):
    return office.get(f"/v1/hosts/{SECOND}")


def show(office, page, host):
    page.route(f"**/v1/hosts/{SECOND}", lambda route: route.fulfill(json=host))
    page.goto(f"{office.url}/#/hosts/{SECOND}")


def test_a_story_has_every_incident_and_keeps_what_was_done_to_the_host_apart(office, host, new_page):
    usual = host["incidents"][0] | {"notify": False, "behaviours": ["beacon"], "direction": "outbound"}
    quiet = [usual | {"id": f"i-{at}"} for at in range(42)]
    notifying = usual | {"id": "i-told", "notify": True, "severity": 4.0, "behaviours": ["upload"]}
    guessed = usual | {"id": "i-guessed", "behaviours": ["guessing"], "direction": "inbound"}
    page = new_page(viewport=PHONE)
    show(office, page, host | {"incidents": [*quiet, notifying, guessed], "total_incidents": 300})
    did = page.locator(".card", has_text="What it did")
    expect(did.locator("rect")).to_have_count(43)
    expect(did.locator("a")).to_contain_text(["Beacon42 quiet incidents", "Upload"])
    expect(page.locator(".card", has_text="done to it").locator("a")).to_contain_text(["Guessing"])
    expect(page.locator(".callout")).to_contain_text("the 44 incidents that matter most. See all 300")
    assert fits_the_screen(page)


def test_a_host_is_coloured_as_its_incident_whatever_todays_threshold(office, host, page):
    status = office.get("/v1/status") | {"incident_threshold": 9.9}
    page.route("**/v1/status", lambda route: route.fulfill(json=status))
    show(office, page, host)
    worst = page.locator(".card", has_text="Its incidents").locator(".severity").first
    expect(worst).to_have_class(re.compile("bad|warn"))
    expect(page.locator("header.line .severity")).to_have_class(worst.get_attribute("class"))


def test_each_time_has_the_zone_of_its_own_season(office, host, new_page):
    times = {"first_seen": "2026-07-01T12:00:00Z", "last_seen": "2026-12-01T12:00:00Z"}
    page = new_page(timezone_id="Europe/London")
    show(
        office, page, host | {"profile": host["profile"] | times, "incidents": [host["incidents"][0] | times]}
    )
    for part in (page.locator(".card", has_text="All its traffic"), page.locator(".lanes .axis")):
        expect(part).to_contain_text(re.compile("1 Jul.* 13:00 BST.*1 Dec.* 12:00 GMT"))


def test_a_host_leads_to_its_cases_and_its_peers(office, host, page):
    show(office, page, host)
    [case] = office.get("/v1/cases", machine=host["machine"])["items"]
    cases, peers = (page.locator(".card", has_text=each) for each in ("Its cases", "Its peers"))
    expect(cases.locator(".row")).to_have_attribute("href", f"#/cases/{case['id']}")
    expect(peers.get_by_role("link", name=C2)).to_have_attribute("href", f"#/peers/{C2}")
    everyone = f"#/events?machine={host['machine']}&show=peers"
    expect(peers.get_by_role("link", name="All of them")).to_have_attribute("href", everyone)


def test_a_block_finds_the_hosts_that_have_no_incident_too(office, page):
    page.goto(f"{office.url}/#/hosts?q=10.0.0.8/29")
    expect(page.locator(".row b")).to_contain_text([SECOND, CONTROLLER])
