"""`--notify`: chat, mail, syslog and push, through Apprise. Importing it takes most of a second."""

import asyncio
import html
import logging
import re
import threading
from concurrent.futures import Future
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from oddflow.data.errors import AwayError, OddflowError
from oddflow.runtime.notifying.messages import Message, message_of
from oddflow.runtime.notifying.notifications import Notice, Notification
from oddflow.runtime.notifying.receiver import TIMEOUT_SECONDS, Receiver, failure
from oddflow.runtime.notifying.webhook import MATTERMOST_PATH

SYSLOG_SOCKET = Path("/dev/log")
_NAMES = {"e-mail": "mail", "power-automate-workflows-for-msteams": "teams", "remote-syslog": "rsyslog"}
_FACILITY = re.compile("|kern|user|mail|daemon|auth|syslog|lpr|news|uucp|cron|local[0-7]", re.IGNORECASE)

_complaints = ContextVar[list[str]]("complaints")


class _Complaints(logging.Handler):
    """Apprise says why it failed only in its log, which can also quote a URL. None of that is written out."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING or "Exception" in str(record.msg)[:30]:
            _complaints.get([]).append(record.getMessage())


for _name, _level in (("apprise", logging.DEBUG), ("urllib3", logging.WARNING)):
    _logger = logging.getLogger(_name)
    _logger.handlers, _logger.propagate = [_Complaints()], False
    _logger.setLevel(_level)


class AppriseReceiver(Receiver):
    def __init__(self, url: str, which: str = "--notify") -> None:
        asset = AppriseAsset(
            app_id="oddflow",
            app_desc="oddflow",
            app_url="",
            image_url_mask="",
            image_url_logo="",
            http_redirects=False,  # a redirected POST becomes a GET, whose 200 would count as sent
        )
        try:
            self._plugin: Any = Apprise.instantiate(_in_apprises_form(url), asset)
        except ValueError:
            self._plugin = None
        if self._plugin is None:
            raise OddflowError(
                f"{which} is no URL that Apprise knows, or lacks a part; see "
                "https://appriseit.com/services/. A program of your own takes --webhook"
            )
        for setting, option in (("socket_read_timeout", "rto="), ("socket_connect_timeout", "cto=")):
            if option not in url:
                setattr(self._plugin, setting, TIMEOUT_SECONDS)
        name = "-".join(re.findall("[a-z0-9]+", str(self._plugin.service_name).lower()))
        super().__init__(url, _NAMES.get(name, name))
        self._is_local_syslog, self._is_one_line = name == "syslog", name.endswith("syslog")
        self._reached: dict[str, set[str]] = {}  # the targets that have what others have not

    async def deliver(self, notifications: list[Notification]) -> None:
        """In a thread of its own: a slow receiver must hold up neither the store's threads nor the exit."""
        [notification], done = notifications, Future[None]()

        def send() -> None:
            if done.set_running_or_notify_cancel():
                try:
                    self._send(notification)
                    done.set_result(None)
                except Exception as error:
                    done.set_exception(error if isinstance(error, AwayError) else failure(repr(error)))

        threading.Thread(target=send, daemon=True).start()
        await asyncio.wrap_future(done)

    def _send(self, notification: Notification) -> None:
        if self._is_local_syslog and not SYSLOG_SOCKET.is_socket():  # the C library would not say so
            raise AwayError(f"there is no syslog at {SYSLOG_SOCKET}")
        plugin, news = self._plugin, notification.news
        message, form = message_of(notification, plugin.body_maxlen), plugin.resolve_format(NotifyFormat.TEXT)
        is_calm = isinstance(news, Notice) and (news.is_over or news.kind == "test")
        # One URL can name several targets. If one of them fails, the others must not get it again.
        key = f"{notification.queued} {news.source if isinstance(news, Notice) else news.case.id}"
        reached = self._reached.setdefault(key, set())
        plugin.is_delivered = lambda target, per_message=False: repr(target) in reached
        plugin.mark_delivered = lambda target, per_message=False: reached.add(repr(target))
        _complaints.set(complaints := list[str]())
        if not plugin.notify(
            title=message.title,
            body=" ".join(message.lines) if self._is_one_line else _body(message, form),
            body_format=form,
            notify_type=NotifyType.INFO if is_calm else NotifyType.WARNING,
            overflow="upstream",
        ):
            raise failure(" ".join(complaints))
        del self._reached[key]


def _body(message: Message, form: NotifyFormat) -> str:
    link, lines = message.link, message._replace(link="").lines
    if form == NotifyFormat.MARKDOWN:
        return "\n\n".join(lines + [f"[{link}]({link})"] * bool(link))
    if form == NotifyFormat.HTML:
        link = html.escape(link)
        return "<br>".join([*map(html.escape, lines), *[f'<a href="{link}">{link}</a>'] * bool(link)])
    return "\n".join(message.lines)


def _in_apprises_form(url: str) -> str:
    """Apprise knows the other chats' own URLs, but not Mattermost's. It would ignore a syslog's host."""
    parts = urlsplit(url)
    if parts.scheme == "syslog" and (parts.path.strip("/") or not _FACILITY.fullmatch(parts.netloc)):
        raise OddflowError(
            "syslog:// takes only a facility; for another host, use rsyslog://HOST:PORT/FACILITY"
        )
    if parts.scheme in ("http", "https") and re.search(MATTERMOST_PATH, parts.path):
        scheme, path = parts.scheme.replace("http", "mmost"), re.sub(MATTERMOST_PATH, r"/\1", parts.path)
        return parts._replace(scheme=scheme, path=path).geturl()
    return url
