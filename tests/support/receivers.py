"""Receivers of notifications on loopback, and a round of sending to them."""

import asyncio
import email
import email.policy
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace
from unittest.mock import patch

import httpx
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from oddflow.runtime.monitoring.counters import Counters
from oddflow.runtime.notifying import sender
from oddflow.runtime.notifying.configuring import receivers_from
from oddflow.runtime.notifying.receiver import ReceiverOptions
from tests.support.mocks import serving
from tests.support.processes import Process, eventually, free_port, program

CONSOLE = "https://oddflow.example/"
SECRET = "s3cretw0rds3cretw0rds3cret"  # as long as a key of Mattermost's


def receivers(*urls):
    webhooks = [url for url in urls if url.startswith("http")]
    return receivers_from(ReceiverOptions(webhooks, (), [url for url in urls if url not in webhooks]))


def deliver(urls, *workers):
    """To URLs or receivers. All workers send what is due at once, with no rest. Returns their counters."""
    counters, urls = Counters(), [urls] if isinstance(urls, str) else urls
    chosen = receivers(*urls) if all(isinstance(each, str) for each in urls) else urls

    async def send_all():
        senders = [sender.Sender(chosen, CONSOLE, each.queries, counters) for each in workers]
        await asyncio.gather(*(each.send() for each in senders))

    with patch.object(sender, "LONGEST_REST_SECONDS", 0):
        asyncio.run(send_all())
    return counters.own


def alerts_in(bodies):
    return [alert for body in bodies for alert in body["alerts"]]


def told(bodies):
    return [alert["labels"]["incident"] for alert in alerts_in(bodies)]


@contextmanager
def scripted(status=200, answer=None, tls=False):
    """It answers with its `status`, once `gate` is set, or else with what `answer` makes of a body."""
    hook = SimpleNamespace(status=status, gate=threading.Event(), requests=[], bodies=[])
    hook.gate.set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            hook.requests.append(self)
            hook.gate.wait()
            code, text = answer(body) if answer and hook.status == 200 else (hook.status, self.path)
            if code < 300 and text != "dropped":
                hook.bodies.append(body)
            self.send_response(code)
            self.send_header("location", "/elsewhere")
            self.end_headers()
            self.wfile.write(b"" if code == 204 else text.encode())

        def do_GET(self):
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    if context := tls and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER):
        trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    with serving(Handler, context) as hook.url:
        hook.address = hook.url.partition("//")[2]
        try:
            yield hook
        finally:
            hook.gate.set()


def as_slack(body):
    return (200, "ok") if any(map(body.get, ("text", "blocks", "attachments"))) else (400, "no_text")


def as_discord(body):
    if len(body.get("content", "")) > 2000:
        return 400, '{"code": 50035, "message": "Invalid Form Body"}'
    if not any(map(body.get, ("content", "embeds", "components", "poll"))):
        return 400, '{"code": 50006, "message": "Cannot send an empty message"}'
    return 204, ""


def as_mattermost(body):
    is_whole = body.get("text") or body.get("attachments")
    return (200, "ok") if is_whole else (400, '{"id": "web.incoming_webhook.text.app_error"}')


def as_teams(body):
    """A workflow accepts anything, and posts only Adaptive Cards."""
    cards = [
        each
        for each in body.get("attachments", ())
        if each["contentType"] == "application/vnd.microsoft.card.adaptive"
        and each["content"]["type"] == "AdaptiveCard"
    ]
    return 202, "" if body.get("type") == "message" and cards else "dropped"


@contextmanager
def mail_server():
    """It wants the password SECRET, and refuses the recipients in its `unknown`."""
    server = SimpleNamespace(mails=[], unknown=set())

    class Handler:
        async def handle_RCPT(self, _, __, envelope, address, ___):
            if address in server.unknown:
                return "550 no such user"
            envelope.rcpt_tos.append(address)
            return "250 OK"

        async def handle_DATA(self, _, __, envelope):
            server.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    def check(*arguments):
        return AuthResult(success=arguments[-1].password == SECRET.encode(), handled=False)

    controller = Controller(Handler(), "127.0.0.1", free_port(), authenticator=check, auth_require_tls=False)
    server.url = (
        f"mailto://oddflow:{SECRET}@127.0.0.1:{controller.port}?from=oddflow@example.org&to=soc@example.org"
    )
    controller.start()
    try:
        yield server
    finally:
        controller.stop()


@contextmanager
def alertmanager(folder):
    """Yields the URL of its alerts. It thinks an alert over if it hears no more for a second."""
    (config := folder / "alertmanager.yml").write_text(
        "{global: {resolve_timeout: 1s}, route: {receiver: nobody}, receivers: [{name: nobody}]}"
    )
    address = f"127.0.0.1:{free_port()}"
    options = f"--config.file={config}", f"--storage.path={folder}", "--cluster.listen-address="
    with Process(program("prometheus-alertmanager"), *options, f"--web.listen-address={address}"):
        eventually(lambda: httpx.get(f"http://{address}/-/ready", trust_env=False).is_success)
        yield f"http://{address}/api/v2/alerts"
