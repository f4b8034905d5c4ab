"""What someone on call can find out from the page alone."""

import csv
import json
import time

import pytest
from playwright.sync_api import expect

from oddflow.hunting.behaviours import BY_NAME
from tests.console.site import BUSIEST, MIDNIGHT, open_ids, shows
from tests.support.browser import PHONE, fits_the_screen

CUT_SHORT = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.textContent)"


def test_what_happened_which_host_is_worst_and_what_else_it_did(site, new_page):
    page = new_page(timezone_id="Asia/Tokyo")
    page.goto(f"{site.url}/#/incidents")
    shows(page, open_ids(site))
    expect(page.locator(".banner")).to_have_count(0)  # that it has no model yet is for Health to say

    page.get_by_label("Time", exact=True).select_option(label="Last 12 hours")
    expect(page.locator(".rows")).to_contain_text("Upload")
    expect(page.locator(".rows")).not_to_contain_text("Guessing")  # that was at three in the morning
    expect(page.get_by_label("Time", exact=True)).to_have_value("between")  # it will not be 12 hours for long
    hosts = site.get("/v1/hosts")["items"]
    expect(page.locator(".brief b").first).to_have_text(hosts[0]["address"])
    page.locator(".brief a", has_text=BUSIEST).click()
    expect(page.locator("h1")).to_have_text(BUSIEST)
    for behaviour in ("Beacon", "Sweep", "Lateral movement"):
        expect(page.locator(".lanes")).to_contain_text(behaviour)
    expect(page.locator(".card", has_text="What it usually does")).to_contain_text("UDP 123")

    page.locator(".row:not(.case-row)", has_text="Sweep").click()
    page.reload()
    for text in ("15 Jan 2026 23:12 GMT+9", "TCP 445", "T1046", "Many addresses", "Lateral movement"):
        expect(page.locator(".detail")).to_contain_text(text)
    page.locator(".who").click()
    page.get_by_label("Time zone").select_option("utc")
    expect(page.locator(".detail .facts")).to_contain_text("15 Jan 2026 14:12 to 14:47 UTC")


def test_filters_live_in_the_address_and_exports_follow_them(site, new_page):
    page = new_page()
    page.goto(f"{site.url}/#/incidents")
    page.keyboard.press("f")
    page.keyboard.type("203.0.113.0/24")
    shows(page, open_ids(site, address="203.0.113.0/24"))
    page.get_by_label("Behaviour").select_option("beacon")
    [beacon] = open_ids(site, address="203.0.113.0/24", behaviour="beacon")
    shows(page, [beacon])

    colleague = new_page()
    colleague.goto(page.url)
    shows(colleague, [beacon])
    expect(colleague.get_by_label("Search")).to_have_value("203.0.113.0/24")
    for name, read in (("CSV", csv.DictReader), ("ECS", lambda lines: map(json.loads, lines))):
        with colleague.expect_download() as download:
            colleague.get_by_role("button", name=name).click()
        [row] = read(download.value.path().read_text().splitlines())
        assert beacon in str(row)

    page.get_by_label("Search").fill("nothing-like-this")
    expect(page.get_by_text("No incident matches")).to_be_visible()


def test_back_undoes_a_filter_and_finds_its_place_and_links_keep_the_filters(site, new_page):
    page = new_page(viewport={"width": 1280, "height": 500})
    page.goto(f"{site.url}/#/incidents")
    shows(page, everything := open_ids(site))
    page.get_by_label("Severity").select_option("8")
    shows(page, severe := open_ids(site, min_severity=8))
    assert 1 < len(severe) < len(everything)
    page.locator(".row", has_text=BUSIEST).first.click()
    page.locator(".brief a").first.click()
    assert "severity=8" in page.url
    for _ in range(3):
        page.go_back()
    shows(page, everything)

    page.locator(".steady").evaluate(
        "list => new Promise(done => (list.onscroll = done, list.scrollTop = 400))"
    )
    page.get_by_role("link", name="Health").click()
    expect(page.locator("h1")).to_have_text("Health")
    page.go_back()
    page.wait_for_function("() => document.querySelector('.steady')?.scrollTop === 400")


def test_the_behaviours_on_offer_are_the_services_and_an_unknown_one_reads_well(site, page):
    listing = site.get("/v1/incidents", limit=1)
    listing["items"][0]["behaviours"] = ["rare-tls-client", "dcsync"]
    page.route("**/v1/incidents?*", lambda route: route.fulfill(json=listing))
    page.goto(f"{site.url}/#/incidents")
    expect(page.locator(".row b")).to_have_text("Rare TLS client, DCSync")
    options = page.get_by_label("Behaviour").locator("option")
    expect(options).to_have_count(len(BY_NAME) + 1)
    assert options.evaluate_all("all => all.map(each => each.value)") == ["", *BY_NAME]


def test_record_ids_are_copied_one_to_a_line(site, new_page):
    page, first = new_page(permissions=["clipboard-read"]), open_ids(site)[0]
    page.goto(f"{site.url}/#/incidents/{first}")
    page.get_by_role("button", name="Copy").click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.splitlines() == site.get(f"/v1/incidents/{first}")["record_ids"]


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("incidents/i-000000000000", "No such incident"),
        ("incidents/%E0%A4%A", "No such incident"),
        ("incidents?since=yesterday&page=-3", "That cannot be shown"),
        ("hosts/10.9.9.9", "No traffic of this host"),
        ("constructor", "There is no such page"),
    ],
)
def test_a_bad_address_gets_a_message(site, page, address, message):
    page.goto(f"{site.url}/#/{address}")
    expect(page.locator("main")).to_contain_text(message)


def test_every_view_fits_a_phone_and_so_do_its_errors(site, new_page):
    page, first = new_page(viewport=PHONE, has_touch=True, is_mobile=True), open_ids(site)[0]
    site.label("attack", incident=first, author="x" * 128, note="y" * 500)
    for address, part in (
        ("incidents?since=2020-01-01T00:00:00Z", ".row"),
        ("cases", ".row"),
        (f"cases/{site.get(f'/v1/incidents/{first}')['case']}", ".story li"),
        (f"incidents/{first}", ".label"),
        ("hosts", ".row"),
        (f"incidents/{first}", ".events td"),
        (f"hosts/{BUSIEST}", ".events td"),
        ("review", ".empty"),
        ("labels", ".label"),
        ("health?show=model", "progress"),
    ):
        page.goto(f"{site.url}/#/{address}")
        expect(page.locator(part).first).to_be_visible()
        assert fits_the_screen(page), address
        assert page.locator(".title > *, .brief a > *").evaluate_all(CUT_SHORT) == [], address

    page.goto(f"{site.url}/#/incidents")
    page.locator(".row").last.tap()
    for part in (".detail h1", ".verdict[name=attack]"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    page.route("**/v1/feedback", lambda route: route.fulfill(status=503, json={"error": "the disk is full"}))
    page.locator(".verdict[name=attack]").tap()
    expect(page.locator(".notice", has_text="The disk is full")).to_be_in_viewport(ratio=1)
    notice, form = (page.locator(each).last.bounding_box() for each in (".notice", ".ruling"))
    assert notice["y"] + notice["height"] < form["y"]
    page.get_by_role("button", name="Dismiss").tap()
    page.get_by_text("Back to the list").tap()
    expect(page.locator(".row").last).to_be_in_viewport()


def test_the_api_docs_need_no_other_site(site, page):
    page.goto(f"{site.url}/docs")
    expect(page.get_by_text("Score one record")).to_be_visible()


def test_health_and_the_metrics_agree_on_the_case_budget(site, page):
    notifying = site.get("/v1/cases", notify=True)["items"]
    for incident in open_ids(site, case=notifying[0]["id"]):
        site.label("attack", incident=incident)
    per_day = site.metric("notified_per_day")
    assert per_day == pytest.approx((len(notifying) - 1) / 2, rel=0.02)  # the site has two days
    assert site.metric("notifying_incidents") == len(open_ids(site, notify=True))
    assert site.metric("input_lag_seconds") == pytest.approx(time.time() - MIDNIGHT - 86_400, abs=3600)
    assert (site.metric("learning"), site.metric("model_info")) == (1, None)

    page.goto(f"{site.url}/#/health")
    budget = page.locator(".card", has_text="Case budget")
    expect(budget).to_contain_text(f"Notified a day{per_day:.3g}")
    expect(page).to_have_title(f"({len(notifying) - 1}) Health · oddflow")
    expect(page.locator(".masthead .count")).to_have_text(str(len(notifying) - 1))
    plot = budget.locator(".u-over")
    plot.hover(position={"x": plot.bounding_box()["width"] - 9, "y": 20})
    expect(budget.locator("figcaption")).to_contain_text("1 ruled an attack")
    expect(page.locator(".card", has_text="Flows judged")).to_contain_text(
        f"{site.metric('flows_total'):,.0f}"
    )
