import pytest
from playwright.sync_api import expect

from tests.console.office import served_office
from tests.console.site import labels_of, served_site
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


@pytest.fixture(scope="package")
def site_server(tmp_path_factory):
    with served_site(tmp_path_factory.mktemp("site"), "--learn-hours", 100) as server:
        yield server


@pytest.fixture(scope="package")
def office(tmp_path_factory):
    with served_office(tmp_path_factory.mktemp("office")) as server:
        yield server


@pytest.fixture
def site(site_server):
    """The made-up site, still learning. Labels that a test gives are undone after it."""
    yield site_server
    for label in labels_of(site_server):
        site_server.http.delete(f"/v1/feedback/{label['id']}")
