"""Health, drawn from the office's status with parts of it replaced."""

from playwright.sync_api import expect

from tests.support.browser import MARKUP, PHONE, fits_the_screen


def show(office, page, flows=(), **changes):
    status = office.get("/v1/status") | changes
    status["flows"].update(flows)
    page.route("**/v1/status", lambda route: route.fulfill(json=status))
    page.goto(f"{office.url}/#/health")


def test_a_service_that_follows_logs_folds_the_model_away_but_not_a_refused_training(office, page):
    model = office.get("/v1/model")
    refused = {"time": "2026-01-15T12:00:00Z", "model": None, "accepted": False, "reason": "Too few flows."}
    model["learning"]["last_attempt"] = refused
    page.route("**/v1/model", lambda route: route.fulfill(json=model))
    page.goto(f"{office.url}/#/health")
    expect(page.locator(".callout.warn")).to_contain_text("gave no model that could serve. Too few flows.")
    budget = page.get_by_role("heading", name="False-positive budget")
    expect(budget).to_have_count(0)
    page.locator(".folded summary").click()
    expect(budget).to_be_visible()
    page.reload()
    expect(page.locator("progress")).to_be_visible()


def test_a_service_that_scores_records_leads_with_them_and_knows_that_a_new_model_starts_afresh(office, page):
    show(office, page, scores_records=True, model="0123abcd")
    expect(page.locator(".card h2")).to_contain_text(
        ["False-positive budget", "Drift", "Model", "Case budget"]
    )
    expect(page.locator("main .card").first).to_contain_text("counted afresh since this model took over")
    expect(page.locator(".folded")).to_have_count(0)


def test_bad_rows_come_with_their_causes_as_text(office, new_page):
    page, cause = new_page(viewport=PHONE), f"/logs/{MARKUP}.log: line 1234567: id.orig_h: not an address"
    show(office, page, {"skipped": {"bad rows": 7}, "causes": [cause]})
    expect(page.locator(".causes li")).to_have_text([cause])
    assert page.locator("main img").count() == 0 and fits_the_screen(page)


def test_an_empty_folder_at_the_first_start_is_no_alarm(office, page):
    awaited = {"path": "/logs", "behind_bytes": 0, "problem": "There is no log yet.", "is_awaited": True}
    show(office, page, {"followed": [awaited]}, last_input=None)
    expect(page.locator(".card", has_text="Following")).to_contain_text("NowNone yet")
    expect(page.locator("main .bad, .pulse.bad")).to_have_count(0)
