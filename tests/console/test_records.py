"""A service that scores posted records, behind a token."""

import random
import re
import shlex

import pytest
from playwright.sync_api import expect

from tests.console.site import labels_of, open_ids, shows
from tests.support.browser import MARKUP
from tests.support.processes import Server, eventually, oddflow
from tests.support.traffic import BACKUP, FLOOD, noise, traffic, zeek_log

TOKEN = "admin-word"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    options = "--token", TOKEN, "--score-token", "sensor-word", "--state", tmp_path_factory.mktemp("state")
    with Server(*options, token=TOKEN) as server:
        yield server


def sign_in(page, token=TOKEN):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def test_wrong_tokens_get_plain_words_and_signing_out_forgets_the_right_one(guarded, page):
    page.goto(f"{guarded.url}/#/health")
    for token, words in (
        ("wrong", "That is not this service"),
        ("пароль", "only Latin letters"),
        ("sensor-word", "can only send traffic"),
    ):
        sign_in(page, token)
        expect(page.get_by_role("alert")).to_contain_text(words)
    sign_in(page)
    expect(page.locator("h1")).to_have_text("Health")
    page.reload()
    page.locator(".who").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")
    assert TOKEN not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")


def test_every_incident_is_reached_in_words_and_markup_stays_text(guarded, page):
    marked = {**FLOOD, "id": MARKUP, "service": MARKUP, "context": {MARKUP: {"href": MARKUP}}}
    guarded.score_all([*noise(70), BACKUP])
    incident = guarded.score(marked)["incident"]
    guarded.label("attack", incident=incident, author=MARKUP, note=MARKUP)
    page.goto(f"{guarded.url}/#/incidents")
    sign_in(page)
    shows(page, open_ids(guarded, limit=50))
    page.get_by_role("button", name="Next").click()
    shows(page, open_ids(guarded, limit=50, offset=50))

    page.get_by_label("Status").select_option("attack")
    page.locator(f"[data-id={incident}] .row").click()
    page.get_by_text("An example record").click()
    for part in (".record", ".record-ids", ".history"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page.locator(".record")).to_contain_text("with a SYN error100%")
    assert "serror_rate" not in page.locator(".detail").inner_text()
    assert page.locator("main img").count() == 0


def test_an_audit_sample_is_ruled_blind(guarded, page):
    guarded.score_all([{**record, "label": None} for record in traffic(600)])
    sample = next(each for each in guarded.get("/v1/review", limit=50)["items"] if each["kind"] == "audit")
    page.goto(f"{guarded.url}/#/review/{sample['id']}")
    sign_in(page)
    expect(page.locator(".detail header .severity")).to_have_text("?")
    expect(page.locator(".record .facts")).to_be_visible()
    assert page.locator(".events").count() == 0
    assert "alert" not in page.locator(".detail").inner_text().lower()
    page.keyboard.press("n")
    expect(page.locator(".notice")).to_contain_text("It measures the rate")
    assert labels_of(guarded)[-1]["audit"]


def test_the_empty_page_suggests_what_works_and_its_rates_outlast_a_kill(serve, page):
    server = serve()
    page.goto(f"{server.url}/#/incidents")
    oddflow(*shlex.split(page.locator(".command").first.inner_text())[1:])
    expect(page.locator(".row").first).to_contain_text("Demo")

    page.locator(".row").first.click()
    expect(page.locator(".events")).to_contain_text("demo traffic never is")

    page.get_by_role("link", name="Health").click()
    measured = page.locator(".card", has_text="False-positive budget").locator(".figures")
    expect(measured).to_contain_text("of the last 5,000 records")
    before = measured.text_content()
    eventually(lambda: sum(step["records"] for step in server.get("/v1/status/history")["steps"]) == 5000)
    server.kill()
    expect(page.locator(".outage")).to_be_visible()
    serve("--port", server.port)
    expect(page.locator(".outage")).to_have_count(0)
    page.reload()
    expect(measured).to_have_text(before)
    expect(page.get_by_role("img", name="False-positive rate").locator("canvas")).to_be_attached()


def test_a_model_for_logs_gets_its_own_suggestion_and_can_be_rolled_back(serve, page, site_bundle, tmp_path):
    model, log = tmp_path / "site.bundle", tmp_path / "conn.log"
    model.write_bytes(site_bundle.read_bytes())
    log.write_text(zeek_log(range(600)))
    server = serve("--model", model)
    page.goto(f"{server.url}/#/incidents")
    suggested = page.locator(".command").first.inner_text().replace("conn.log", str(log))
    oddflow(*shlex.split(suggested)[1:], "--once")
    expect(page.locator(".pulse")).to_have_text("Input is flowing")

    first = server.get("/v1/model")["id"]
    oddflow("train", log, "--out", model)
    assert server.post("/v1/model/reload")["id"] != first
    page.get_by_role("link", name="Health").click()
    page.locator(".folded summary").click()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("table", has_text="In force")).to_contain_text("ruled attacks")
    page.get_by_role("button", name="Put this one in force").click()
    expect(page.locator(".notice")).to_contain_text(f"{first} is now in force")
    assert server.get("/v1/model")["id"] == first


def test_a_table_of_any_columns_is_shown_by_their_names(serve, page, tmp_path):
    chance, table = random.Random(0), tmp_path / "flows.csv"
    rows = [f"{chance.gauss(-5, 1):.3f},{chance.randint(900, 999)},{chance.choice('ab')}" for _ in range(600)]
    table.write_text("\n".join(["Skew,Fwd Packets/s,Kind", *rows]))
    oddflow("train", table, "--table", "--out", tmp_path / "table.bundle")
    server = serve("--model", tmp_path / "table.bundle")
    page.goto(f"{server.url}/#/incidents")
    suggested = page.locator(".command").first.inner_text().replace("flows.csv", str(table))
    table.write_text("Skew,Fwd Packets/s,Kind\n-5.25,1234567,a\n")
    oddflow(*shlex.split(suggested)[1:])
    page.locator(".row").click()
    expect(page.locator(".detail td")).to_contain_text([re.compile("fwd.packets", re.I), "1,234,567"])
    expect(page.locator(".record")).to_contain_text("-5.25")
