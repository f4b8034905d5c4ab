"""Each kind of receiver, against a real server or one that refuses what the real service refuses."""

import json
import re
import socket
import subprocess
import sys

import httpx
import pytest
from apprise import Apprise

from oddflow.data.errors import OddflowError
from oddflow.runtime.notifying import apprise
from oddflow.runtime.notifying.configuring import receivers_from
from oddflow.runtime.notifying.receiver import ReceiverOptions
from oddflow.runtime.notifying.status import Deliveries
from tests.support import receivers as mocks
from tests.support.processes import program
from tests.support.receivers import CONSOLE, SECRET, deliver, mail_server, receivers, scripted
from tests.support.workers import hunted

NAME = "@channel <!here> <@U123> <at>all</at> [click](https://evil.example/x) *www.evil.example*\nBcc: x"
HOSTILE = hunted(host_name=NAME, summary=f"It calls {NAME}. " + "It goes on. " * 400)
LINK = f"{CONSOLE}#/cases/c-{HOSTILE.id[2:]}"
# As each service hands them out. Nothing is sent to these.
CHAT_URLS = {
    "slack": f"https://hooks.slack.com/services/T0000/B0000/{SECRET}",
    "discord": f"https://discord.com/api/webhooks/123456789012345678/{SECRET}",
    "mattermost": f"https://chat.example.org/hooks/{SECRET}",
    "teams": "https://a.b.environment.api.powerplatform.com:443/powerautomate/automations/direct/workflows/"
    f"0123abcd/triggers/manual/paths/invoke?api-version=1&sig={SECRET}",
    "google-chat": f"https://chat.googleapis.com/v1/spaces/A/messages?key=k&token={SECRET}",
}


@pytest.fixture
def worker(start):
    (started := start()).hunt(HOSTILE)
    return started


def problems(worker):
    return [each.problem for each in Deliveries.read(worker.database).receivers]


def check(text):
    assert LINK in text and "severity 8.0" in text and "evil[.]example" in text and len(text) < 1200
    assert not re.search(
        r"@|<[!a]|evil\.|\]\(|\*|://", text.replace(f"[{LINK}]({LINK})", "").replace(LINK, "")
    )


@pytest.mark.parametrize(
    ("chat", "url", "texts"),
    [
        (
            "slack",
            CHAT_URLS["slack"],
            lambda body: [body["attachments"][0][each] for each in ("title", "text")],
        ),
        ("discord", CHAT_URLS["discord"], lambda body: [body["content"]]),
        ("mattermost", f"http://MOCK/hooks/{SECRET}", lambda body: [body["text"]]),
        (
            "teams",
            f"workflows://MOCK/0123abcd/{SECRET}?verify=no",
            lambda body: [each["text"] for each in body["attachments"][0]["content"]["body"]],
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_a_chat_shows_the_case_with_its_link_and_nothing_else_live(worker, monkeypatch, chat, url, texts):
    with scripted(answer=getattr(mocks, f"as_{chat}"), tls=chat == "teams") as hook:
        httpx.post(hook.url, json={"version": "4", "alerts": [{}]}, verify=False, trust_env=False)
        assert hook.bodies == []
        monkeypatch.setattr(type(Apprise.instantiate(CHAT_URLS["slack"])), "webhook_url", hook.url)
        monkeypatch.setattr(type(Apprise.instantiate(CHAT_URLS["discord"])), "notify_url", hook.url)
        deliver([apprise.AppriseReceiver(url.replace("MOCK", hook.address))], worker)
    [body] = hook.bodies
    check("\n".join(texts(body)))
    assert SECRET in hook.requests[-1].path and problems(worker) == [None]
    assert "github" not in json.dumps(body)  # where Apprise's own pictures are


@pytest.mark.parametrize("form", ["text", "html"])
def test_mail_has_the_case_in_its_subject(worker, form):
    with mail_server() as server:
        deliver(f"{server.url}&format={form}", worker)
    [mail] = server.mails
    text = mail.get_body(["html", "plain"]).get_content()
    assert mail["subject"].startswith("oddflow case, severity 8.0: [at]channel") and not mail["bcc"]
    check(mail["subject"] + text.replace(f'<a href="{LINK}">', "", form == "html"))


def test_a_refused_password_is_shown_and_one_refused_recipient_repeats_nothing_to_another(worker):
    with mail_server() as server:
        server.unknown.add("nobody@example.org")
        both, wrong = receivers(f"{server.url},nobody@example.org", server.url.replace(SECRET, f"{SECRET}x"))
        for _ in range(3):
            deliver([both, wrong], worker)
        assert problems(worker) == ["status 550", "status 535"]
        server.unknown.clear()
        deliver([both], worker)
    assert [each["to"] for each in server.mails] == ["soc@example.org", "nobody@example.org"]


def test_a_certificate_that_is_not_trusted_is_named_as_the_cause(worker):
    with scripted(tls=True) as hook:
        deliver([hook.url, f"jsons://{hook.address}"], worker)
    assert problems(worker) == ["its certificate is not trusted"] * 2


def test_a_remote_syslog_gets_one_line(worker):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        deliver(f"rsyslog://127.0.0.1:{server.getsockname()[1]}/local0", worker)
        line = server.recv(8192, socket.MSG_DONTWAIT).decode()
    assert line.startswith("<132>") and "\n" not in line  # local0.warning
    check(line)


IN_OWN_DEV = """
import socket, subprocess, sys
subprocess.run(["mount", "-t", "tmpfs", "none", "/dev"], check=True)
command = [sys.executable, "-m", "oddflow", "notify-test", "--notify", "syslog://local3"]
print(subprocess.run(command, stderr=subprocess.STDOUT).returncode, flush=True)
server = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
server.bind("/dev/log")
subprocess.run(command, check=True)
print(server.recv(8192, socket.MSG_DONTWAIT).decode())
"""


@pytest.mark.slow
def test_the_local_syslog_gets_it_and_its_absence_is_a_failure():
    """In a mount namespace, where /dev/log is the test's own."""
    apart = [program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*apart, "true"], capture_output=True).returncode:
        pytest.skip("there are no mount namespaces")
    done = subprocess.run([*apart, sys.executable, "-c", IN_OWN_DEV], capture_output=True, text=True)
    assert "not sent: there is no syslog at /dev/log" in done.stdout, done.stderr
    assert re.search(r"\n1\n<158>.* oddflow\[\d+\]: .*this is a test", done.stdout)  # local3.info


@pytest.mark.parametrize(("name", "url"), CHAT_URLS.items())
def test_a_chats_url_is_refused_as_a_webhook_and_taken_as_it_is_by_notify(name, url):
    with pytest.raises(OddflowError, match="give its URL to --notify") as refusal:
        receivers_from(ReceiverOptions([url]))
    assert SECRET not in str(refusal.value)
    assert [each.name for each in receivers_from(ReceiverOptions(apprise_urls=[url]))] == [name]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"webhooks": [f"slack://T0/B0/{SECRET}"]}, "use --notify"),
        ({"webhooks": [f"http://127.0.0.1:{SECRET}"]}, "takes an http"),
        ({"webhooks": ["http://127.0.0.1/"], "headers": [SECRET]}, "Name: value"),
        ({"webhooks": ["http://127.0.0.1/"], "headers": [f"A: {SECRET}\r\nB: c"]}, "Name: value"),
        ({"headers": [f"A: {SECRET}"]}, "more of --webhook-header"),
        ({"apprise_urls": [f"https://example.org/{SECRET}"]}, "takes --webhook"),
        ({"apprise_urls": ["syslog://", f"slak://{SECRET}"]}, "--notify number 2 is no URL"),
        ({"apprise_urls": [f"slack://[{SECRET}"]}, "lacks a part"),
        ({"apprise_urls": ["syslog://loghost:514/local0"]}, "rsyslog://HOST"),
        ({"apprise_urls": ["syslog://loghost"]}, "rsyslog://HOST"),
    ],
)
def test_a_mistake_is_explained_without_quoting_it(options, advice):
    with pytest.raises(OddflowError, match=advice) as refusal:
        receivers_from(ReceiverOptions(**options))
    assert SECRET not in str(refusal.value)
