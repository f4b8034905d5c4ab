from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.processes import program


@contextmanager
def chromium():
    """Yields a page, and a list of its script errors and of its requests to anywhere but loopback."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium"), args=["--disable-background-networking"]
        )
        page, faults = browser.new_page(viewport={"width": 1280, "height": 860}), []
        page.on("pageerror", faults.append)
        page.route(
            lambda url: not url.startswith(("http://127.0.0.1:", "file:", "data:")),
            lambda route: (faults.append(route.request.url), route.abort()),
        )
        yield page, faults
        browser.close()
