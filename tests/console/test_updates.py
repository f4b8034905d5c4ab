"""A log that grows slowly, checked against the page."""

from playwright.sync_api import expect

from tests.console.site import GrowingLog, open_ids, shown_ids, shows


def test_the_page_follows_the_log_but_moves_nothing_under_the_analyst(serve, page, tmp_path):
    log = GrowingLog(tmp_path / "conn.log")
    server = serve("--follow", log.path)
    page.goto(f"{server.url}/#/incidents")
    expect(page.get_by_text("Waiting for traffic")).to_be_visible()
    for host, addresses in (("10.0.0.1", 40), ("10.0.0.2", 60)):
        log.sweep(server, host, addresses)
        shows(page, open_ids(server))
    before = shown_ids(page)
    assert len(before) == 2

    # A click is under way when a worse incident arrives, and the lower row overtakes the upper.
    row = page.locator(".row", has_text="10.0.0.1")
    place = row.bounding_box()
    row.locator(".severity").hover()
    page.mouse.down()
    log.sweep(server, "10.0.0.1", 100)
    log.sweep(server, "10.0.0.3", 400)
    expect(page.get_by_role("button", name="Show 1 new")).to_be_visible()
    expect(row).to_contain_text("140 home addresses")
    assert shown_ids(page) == before and row.bounding_box() == place
    page.mouse.up()
    expect(page.locator(".detail .subject")).to_have_text("10.0.0.1")

    page.get_by_label("Note").press_sequentially("half a thou")
    log.sweep(server, "10.0.0.1", 10)
    expect(page.locator(".detail .facts")).to_contain_text("150 records")
    expect(page.get_by_label("Note")).to_be_focused()
    expect(page.get_by_label("Note")).to_have_value("half a thou")

    page.locator(".lede").click(click_count=3)
    selected = page.evaluate("String(getSelection())")
    log.sweep(server, "10.0.0.1", 10)
    expect(page.locator(".detail .facts")).to_contain_text("160 records")
    assert "150 home addresses" in selected and page.evaluate("String(getSelection())") == selected

    page.get_by_role("button", name="Show 1 new").click()
    shows(page, open_ids(server))
    assert shown_ids(page)[1:] != before
