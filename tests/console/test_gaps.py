"""What the input lacks."""

import json

import pytest
from playwright.sync_api import expect

from tests.console.site import MIDNIGHT

ENDS = {"id.orig_h": "198.51.100.1", "id.orig_p": 50_000, "id.resp_h": "203.0.113.9", "id.resp_p": 53}


def test_absent_logs_are_named_without_alarm(office, page):
    page.goto(f"{office.url}/#/health")
    card = page.locator(".card", has_text="Logs that would help")
    expect(card).to_contain_text("DNSPeers' names, tunnels and generated names")
    expect(card).not_to_contain_text("Kerberos")
    expect(page.locator(".bad:not(.count)")).to_have_count(0)


@pytest.mark.parametrize(
    ("log", "fields", "problem"),
    [
        ("conn.log", {"conn_state": "SF"}, "have no home address"),
        ("dns.log", {"query": "example.com"}, "no flow in the input"),
    ],
)
def test_input_that_says_nothing_of_the_site_is_a_fault_and_no_all_clear(
    serve, page, tmp_path, log, fields, problem
):
    rows = ({"ts": MIDNIGHT + at, "uid": f"C{at}", "proto": "udp"} | ENDS | fields for at in range(20))
    (tmp_path / log).write_text("".join(json.dumps(row) + "\n" for row in rows))
    server = serve("--follow", tmp_path / log, "--home", "10.0.0.0/8")
    page.goto(server.url)
    expect(page.locator(".empty .problem")).to_contain_text(problem)
    expect(page.locator(".pulse")).to_have_text("Input has a problem")
    page.locator(".banner.bad", has_text=problem).click()
    expect(page.locator(".card .bad")).to_contain_text(problem)
    expect(page.locator(".good")).to_have_count(0)
