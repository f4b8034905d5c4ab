"""Machines that change their address, their peers and their cases."""

import pytest
from playwright.sync_api import expect

from tests.console.office import C2, CONTROLLER, FIRST, SECOND
from tests.console.site import open_ids, shows
from tests.support.browser import MARKUP, PHONE, fits_the_screen


@pytest.fixture
def beacon(office):
    [found] = office.get("/v1/incidents", behaviour="beacon")["items"]
    return found


def test_a_link_follows_the_machine_through_its_addresses(office, beacon, new_page):
    page = new_page(timezone_id="UTC")
    page.goto(f"{office.url}/#/incidents/{beacon['id']}")
    expect(page.locator(".row[aria-current] .parties")).to_have_text(f"{FIRST} (LT-ANN, ann) → {C2}")
    others = page.locator("section", has_text="What else this host did").locator("li")
    expect(others).to_contain_text([f"Sweep{SECOND} (LT-ANN, ann)"])
    page.locator(".subject").click()
    expect(page.locator("h1")).to_have_text(f"{SECOND} (LT-ANN, ann)")
    stays = f"{SECOND}Since 15 Jan 2026 03:59 UTC{FIRST}Until 15 Jan 2026 03:59 UTC"
    expect(page.locator(".card", has_text="Who it is")).to_contain_text(stays)
    expect(page.locator(".card", has_text="Its incidents").locator(".row")).to_have_count(2)
    expect(page.locator(".card", has_text="that involve it").locator(".row")).to_contain_text([MARKUP])
    page.get_by_label("Kind of event").select_option("kerberos")
    expect(page.locator(".events tbody tr")).to_contain_text(
        [f"{each} (LT-ANN) →" for each in (SECOND, FIRST)]
    )
    expect(page.locator(".events h2 small")).to_have_text("2")


def test_the_next_holder_of_an_address_is_another_host_whose_name_stays_text(office, new_page):
    page, name = new_page(viewport=PHONE), f"{FIRST} ({MARKUP}, {MARKUP})"
    [sweep] = open_ids(office, host=FIRST, behaviour="sweep")
    for address in ("incidents", f"incidents/{sweep}", "hosts", f"hosts/{FIRST}"):
        page.goto(f"{office.url}/#/{address}")
        expect(page.locator("main")).to_contain_text(name)
        assert page.locator("main img").count() == 0 and fits_the_screen(page), address
    expect(page.locator(".card", has_text="Its incidents").locator("li")).to_have_attribute("data-id", sweep)


def test_the_overview_names_each_machine_once(office, page):
    page.goto(office.url)
    expect(page.locator("aside .brief a")).to_have_count(2)
    expect(page.locator("aside .brief a", has_text="LT-ANN")).to_contain_text("Sweep")
    cases = office.get("/v1/status")["notifying_cases"]
    expect(page.locator("aside .figures")).to_contain_text(f"Need attention{cases} cases")


def test_a_host_shows_its_roles(office, page):
    page.goto(f"{office.url}/#/hosts/{CONTROLLER}")
    expect(page.locator(".card", has_text="Who it is")).to_contain_text("RolesDomain controller")


@pytest.mark.parametrize("text", ["ann", "lt-an"])
def test_both_searches_find_a_user_or_a_name(office, beacon, page, text):
    page.goto(f"{office.url}/#/hosts")
    page.get_by_label("Search").fill(text)
    shows(page, [beacon["machine"]])
    page.goto(f"{office.url}/#/incidents")
    expect(page.locator(".total")).to_have_text("3 incidents")
    page.get_by_label("Search").fill(text)
    shows(page, open_ids(office, machine=beacon["machine"]))


def test_an_address_finds_its_host_and_not_those_that_talked_to_it(office, page):
    page.goto(f"{office.url}/#/hosts?q={CONTROLLER}")
    expect(page.locator(".row b")).to_have_text([CONTROLLER])


def test_a_peer_that_is_only_a_name_has_its_facts_and_its_page(office, beacon, page):
    page.goto(f"{office.url}/#/incidents/{beacon['id']}")
    expect(page.locator(".detail .facts")).to_contain_text(f"Peer{C2}an obscure domain, on dynamic DNS")
    expect(page.locator(".detail .facts").get_by_role("link", name=C2)).to_have_attribute(
        "href", f"#/peers/{C2}"
    )


def test_peers_of_which_the_same_is_known_share_a_line(office, beacon, page):
    peers = ["192.0.2.1", "192.0.2.2", "192.0.2.3"]
    resolver = {"cloud": "AWS", "public_resolver": True}
    scanner = {"scanner": True, "owner": MARKUP, "country": "NL"}
    beacon |= {"peers": peers, "names": dict.fromkeys(peers[::2], "dns.example")}
    beacon["peer_facts"] = dict(zip(peers, [resolver, scanner, resolver], strict=True))
    page.route(f"**/v1/incidents/{beacon['id']}", lambda route: route.fulfill(json=beacon))
    page.goto(f"{office.url}/#/incidents/{beacon['id']}")
    expect(page.locator(".detail .facts p")).to_have_text(
        [
            "192.0.2.1192.0.2.3(dns.example)in the cloud of AWS, a public resolver",
            f"192.0.2.2a known scanner, in the network of {MARKUP}, NL",
        ]
    )


def test_an_incident_shows_its_case_and_leads_to_the_rest_of_it(office, beacon, new_page):
    page, case = new_page(timezone_id="UTC"), office.get(f"/v1/cases/{beacon['case']}")
    page.goto(f"{office.url}/#/incidents/{beacon['id']}")
    told = page.locator(".detail section", has_text="Its case")
    expect(told).to_contain_text(case["title"] + case["summary"])
    told.locator("li a").click()
    expect(page.locator(".detail h1")).to_have_text("Sweep")
    told.get_by_text("All 2 incidents").click()
    expect(page).to_have_url(f"{office.url}/#/cases/{case['id']}")
