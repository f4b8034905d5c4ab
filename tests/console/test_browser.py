from playwright.sync_api import expect

from tests.support.browser import MARKUP
from tests.support.traffic import BACKUP, FLOOD


def test_triage_by_key_and_by_click(serve, page):
    server = serve()
    server.score_all([BACKUP] * 30 + [FLOOD])
    page.goto(server.url)
    expect(page.locator("#detail h2")).to_contain_text("tcp ssh SF")
    expect(page.locator("#reasons")).to_contain_text("src_bytes")
    expect(page.locator("#addresses")).to_contain_text("192.0.2.200")
    expect(page.locator("#alert-rate strong")).to_have_text("100.0%")

    page.keyboard.press("n")
    expect(page.locator("#detail h2")).to_contain_text("likely dos")
    assert not server.score(BACKUP)["anomaly"]
    page.keyboard.press("u")
    expect(page.locator("#labels li")).to_have_count(0)
    assert server.score(BACKUP)["anomaly"]

    page.locator("#queue button", has_text="likely dos").click()
    page.fill("#author", "an analyst")  # typing `a` and `n` in a field labels nothing
    page.fill("#scope", "203.0.113.0/24")
    page.select_option("#lifetime", "7")
    page.dblclick("#attack")
    expect(page.locator("#labels li")).to_have_count(1)
    [label] = server.get("/v1/feedback")["items"]
    assert (label["label"], label["author"], label["scope"]) == ("attack", "an analyst", ["203.0.113.0/24"])
    assert label["expires"] and label["example"]["flag"] == "S0"


def test_it_asks_for_the_token_and_markup_stays_text(serve, page):
    server = serve("--token", "admin-word", token="admin-word")
    record = {**FLOOD, "id": MARKUP, "service": MARKUP, "context": {MARKUP: MARKUP}}
    server.score(record)
    server.label("attack", record={**BACKUP, "service": MARKUP}, author=MARKUP)
    page.goto(server.url)
    page.fill("#token", "admin-word")
    page.keyboard.press("Enter")
    for part in ("#queue", "#example", "#labels"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0


def test_the_api_docs_need_no_other_site(serve, page):
    page.goto(f"{serve().url}/docs")
    expect(page.get_by_text("Score one record")).to_be_visible()
