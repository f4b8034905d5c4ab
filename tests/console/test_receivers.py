from playwright.sync_api import expect

from tests.support.receivers import SECRET, scripted
from tests.support.traffic import FLOOD


def test_a_failing_receiver_is_a_fault_until_it_works_again(serve, page):
    with scripted(401) as broken, scripted() as sound:
        server = serve("--webhook", f"{broken.url}/{SECRET}", "--notify", f"json://{sound.address}/{SECRET}")
        server.score_all([FLOOD] * 100)
        page.goto(server.url)
        page.locator(".banner.bad", has_text="webhook: status 401").click()
        expect(page.locator("tr", has_text="webhook")).to_contain_text("Failing Status 401.")
        expect(page.locator("tr", has_text="json")).to_contain_text("Working")
        assert SECRET not in page.content()
        broken.status = 200
        expect(page.locator("tr", has_text="webhook")).to_contain_text("Working")
        expect(page.locator(".banner", has_text="Notifications")).to_have_count(0)
