"""Real Chromium, for tests and for the README's picture."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.processes import program

DESKTOP, PHONE = {"width": 1280, "height": 860}, {"width": 390, "height": 760}
MARKUP = "<img src=x onerror=alert(1)>"


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium"), args=["--disable-background-networking"]
        )
        yield browser
        browser.close()


@contextmanager
def tab(browser, viewport=DESKTOP, **settings):
    """A page that may have no script error, break no security policy and ask nothing of other sites."""
    page, faults = browser.new_page(viewport=viewport, **settings), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
    page.route(
        lambda url: not url.startswith(("http://127.0.0.1:", "file:", "data:", "blob:")),
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    yield page
    page.close()
    assert faults == []


def fits_the_screen(page):
    """Nothing has to be scrolled sideways."""
    parts = page.locator("html, main, .steady, .pane-body, .masthead nav")
    overflow = parts.evaluate_all(
        "parts => Math.max(...parts.map(part => part.scrollWidth - part.clientWidth))"
    )
    return overflow <= 0 and page.evaluate("innerWidth") == page.viewport_size["width"]
