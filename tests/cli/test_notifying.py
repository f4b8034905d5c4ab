import subprocess
import sys

import httpx

from tests.support.processes import free_port, json_lines, oddflow
from tests.support.receivers import SECRET, alertmanager, alerts_in, mail_server, scripted


def test_a_test_reaches_every_kind_of_receiver(tmp_path):
    with scripted() as hook, mail_server() as mail, alertmanager(tmp_path) as url:
        variables = {"ODDFLOW_WEBHOOK": f"{url} {hook.url}", "ODDFLOW_NOTIFY": mail.url}
        done = oddflow(
            "notify-test", "--webhook-header", "-", "--webhook-header", "X-Key: a b", env=variables
        )
        alerts = httpx.get(url, trust_env=False).json() + alerts_in(hook.bodies)
    assert [each["labels"]["alertname"] for each in alerts] == ["OddflowTest"] * 2
    assert (
        hook.requests[0].headers["x-key"] == "a b" and mail.mails[0]["subject"] == "oddflow: this is a test"
    )
    assert done.stderr.splitlines() == [
        f"{each}: sent 1 notification" for each in ("alertmanager", "webhook", "mail")
    ]


def test_a_test_that_fails_says_where_and_why():
    with scripted(404) as hook:
        urls = "--webhook", f"{hook.url}/{SECRET}", "--notify", f"json://127.0.0.1:{free_port()}/{SECRET}"
        assert oddflow("notify-test", *urls, status=1).stderr.splitlines() == [
            "webhook: 1 notification not sent: status 404",
            "json: 1 notification not sent: connection refused",
            "error: could not notify webhook and json",
        ]
    assert "give --notify or --webhook" in oddflow("notify-test", status=1).stderr


def test_a_hunt_tells_its_notifying_cases_and_fails_if_a_receiver_does():
    statuses = iter([401])
    with (
        scripted(answer=lambda _: (next(statuses, 200), "")) as hook,
        scripted(404) as dead,
        scripted() as chat,
    ):
        urls = "--webhook", hook.url, "--webhook", dead.url, "--notify", f"json://{chat.address}"
        done = oddflow("hunt", "--demo", "--json", *urls, status=1)
    cases = {each["case"] for each in json_lines(done.stdout) if each["notify"]}
    alerts = alerts_in(hook.bodies)
    assert cases and sorted(each["case"]["id"] for each in alerts) == sorted(cases)
    assert all(each["incident"]["case"] == each["case"]["id"] for each in alerts)
    assert [each["title"].split(",")[0] for each in chat.bodies] == ["oddflow demo"] * len(cases)
    assert done.stderr.endswith("error: could not notify webhook-2\n")


def test_apprise_is_loaded_only_for_notify():
    code = """
import sys, oddflow.cli, oddflow.runtime.service
oddflow.cli.notifying.receivers_of(["http://127.0.0.1/"], None, None)
print("apprise" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
