"""`--webhook`: Alertmanager, or a program that reads what Alertmanager sends."""

import asyncio
import re
import ssl
from collections.abc import Sequence
from functools import cache

import httpx

from oddflow.data.errors import AwayError, OddflowError
from oddflow.data.records import to_json
from oddflow.runtime.notifying import alerts
from oddflow.runtime.notifying.notifications import Notification
from oddflow.runtime.notifying.receiver import TIMEOUT_SECONDS, Receiver, failure

MATTERMOST_PATH = r"/hooks/([a-z0-9]{26})/?$"
_CHATS = {  # matched against host and path
    "Slack": r"^hooks\.slack(-gov)?\.com/|/services/T[A-Z0-9]+/B[A-Z0-9]+/",
    "Discord": r"^([a-z]+\.)?discord(app)?\.com/|/api(/v\d+)?/webhooks/\d{17,}/",
    "Teams": r"^([^/]+\.)?(webhook|outlook)\.office(365)?\.com/|/triggers/manual/paths/invoke",
    "Mattermost": MATTERMOST_PATH,
    "Google Chat": r"^chat\.googleapis\.com/",
    "Telegram": r"^api\.telegram\.org/",
}
_HEADER = re.compile(r"([A-Za-z0-9_-]+): *([!-~][ -~]*)")


class Webhook(Receiver):
    most_at_once = 100

    def __init__(self, url: str, headers: Sequence[str] = ()) -> None:
        self._url = checked_url(url, "--webhook", "; for chat, mail and the like, use --notify")
        for chat, pattern in _CHATS.items():
            if re.search(pattern, self._url.host + self._url.path):
                raise OddflowError(f"{chat} cannot show what --webhook posts; give its URL to --notify")
        self._headers = httpx.Headers({"content-type": "application/json"})
        for header in headers:
            if not (found := _HEADER.fullmatch(header.strip())):
                raise OddflowError("--webhook-header takes 'Name: value', in ASCII")
            self._headers[found[1]] = found[2]
        self.is_alertmanager = self._url.path.endswith("/api/v2/alerts")
        super().__init__(url, "alertmanager" if self.is_alertmanager else "webhook")

    async def deliver(self, notifications: list[Notification]) -> None:
        """It follows no redirect, which would take its secret elsewhere."""
        body = to_json(
            list(map(alerts.for_alertmanager, notifications))
            if self.is_alertmanager
            else alerts.for_webhook(notifications)
        )
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                httpx.AsyncClient(timeout=None, verify=_trust()) as client,
                client.stream("POST", self._url, content=body, headers=self._headers) as response,
            ):
                if not response.is_success:
                    raise AwayError(f"status {response.status_code}")
        except (httpx.HTTPError, OSError) as error:
            raise failure(repr(error)) from None


def checked_url(text: str, option: str, advice: str = "") -> httpx.URL:
    try:
        if (url := httpx.URL(text)).scheme in ("http", "https") and url.host and (url.port or 0) < 1 << 16:
            return url
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise OddflowError(f"{option} takes an http:// or https:// URL{advice}")


@cache
def _trust() -> ssl.SSLContext:
    return httpx.create_ssl_context()
