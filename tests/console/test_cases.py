"""From the front page to a decision."""

from playwright.sync_api import expect

from tests.console.site import open_ids, shows


def urgent(site):
    return site.get("/v1/cases", status="open", notify=True)["items"]


def test_the_front_page_is_the_few_cases_and_one_tells_its_story_in_order(site, page):
    page.goto(site.url)
    shows(page, [each["id"] for each in urgent(site)])
    expect(page.get_by_role("link", name="Review")).to_have_count(0)
    case = site.get(f"/v1/cases/{max(urgent(site), key=lambda each: each['incident_count'])['id']}")
    steps = [each for each in case["incidents"] if each["notify"]]
    page.locator(f"li[data-id={case['id']}]").click()
    expect(page.locator(".detail h1")).to_have_text(case["title"])
    expect(page.locator(".story li")).to_have_count(len(steps))
    assert page.locator(".story li").evaluate_all("all => all.map(each => each.dataset.id)") == [
        each["id"] for each in steps
    ]
    expect(page.locator(".arrow")).to_have_text([str(at + 1) for at in range(len(steps))])
    expect(page.locator(".party").first).to_contain_text(steps[0]["host"])
    expect(page.locator(".part", has_text="Why it is believed")).to_contain_text(
        f"{case['severity']:.1f} reached"
    )
    expect(page.locator(".events td").first).to_be_visible()

    page.locator(".outside-cases").click()
    shows(page, open_ids(site, notify=False))


def test_a_case_is_ruled_whole_and_each_ruling_has_its_own_preview(site, page):
    case = max(urgent(site), key=lambda each: each["incident_count"])
    total, theirs = case["incident_count"], open_ids(site, case=case["id"])[1]
    label = site.label("normal", incident=theirs, author="night shift")
    page.goto(f"{site.url}/#/cases/{case['id']}")
    for text in (
        f"“Normal” would rule {total} incidents",
        f"“Attack” would rule {total - 1} inc",
        "stand on 1 more",
    ):
        expect(page.locator(".covered")).to_contain_text(text)
    page.keyboard.press("a")
    expect(page.locator(".notice")).to_contain_text(f"That rules {total - 1} incident")
    expect(page.locator(f"li[data-id={case['id']}] .tag")).to_have_text("Attack")
    assert site.get(f"/v1/incidents/{theirs}")["feedback"] == label["id"]
    page.keyboard.press("u")
    expect(page.locator(".notice")).to_contain_text("Undone")
    assert len(open_ids(site, case=case["id"])) == total - 1
