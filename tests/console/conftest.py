import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, tab

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def new_page(browser, stack):
    """Opens a page in a browser profile of its own."""
    return lambda **settings: stack.enter_context(tab(browser, **settings))


@pytest.fixture
def page(new_page):
    return new_page()
