"""The morning's work in Debian's Firefox, which Playwright cannot drive, on a state in PostgreSQL."""

import pytest
from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.console.office import C2, served_office
from tests.support.browser import DESKTOP
from tests.support.processes import program
from tests.support.systems import Postgres


@pytest.fixture
def firefox(stack):
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    options.add_argument("-headless")
    browser = stack.enter_context(
        webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))
    )
    browser.set_window_size(**DESKTOP)
    return browser


def test_from_the_front_page_to_a_ruling(firefox, stack, tmp_path):
    def wait_for(selector, text="", action=lambda element: None):
        def attempt(_):
            found = [each for each in firefox.find_elements(By.CSS_SELECTOR, selector) if text in each.text]
            return found and (action(found[0]) or True)

        WebDriverWait(firefox, 60, 0.1, [WebDriverException]).until(attempt, f"{selector} with {text!r}")

    def click(selector, text=""):
        wait_for(selector, text, lambda element: element.click())

    def press(keys):
        webdriver.ActionChains(firefox).send_keys(keys).perform()

    server = stack.enter_context(served_office(tmp_path, "--state", stack.enter_context(Postgres()).url))
    firefox.get(server.url)
    firefox.execute_script("window.faults = []; window.onerror = (message) => window.faults.push(message)")
    click(".row", "LT-ANN")
    for part in (".story li", ".arrow", ".events td"):
        wait_for(part)
    wait_for(".covers", C2)
    press("a")
    wait_for(".notice", "Saved")
    assert server.get("/v1/cases", status="attack")["total"] == 1

    click(".row", "LT-ANN")
    click(".story a")
    wait_for(".detail .plot canvas")
    firefox.back()
    wait_for(".story")
    for view, text in (("Hosts", "LT-ANN"), ("Labels", "Attack"), ("Health", "Case budget")):
        click(".masthead nav a", view)
        wait_for("main", text)
    assert firefox.execute_script("return window.faults") == []
