"""uvicorn's HTTP protocol, with a short cut for one record that arrives whole.

ASGI's task, messages and two writes cost several times as much as a verdict, and a client sends the same few
heads again and again, so each is read and checked once. Every other request, and every one that would be
refused, is handed to uvicorn as if nothing had happened.

This and `accepting` rest on uvicorn's internals, so pyproject.toml admits only the versions that were tested.
"""

from contextlib import suppress
from functools import lru_cache
from time import perf_counter
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from oddflow.data.errors import OddflowError
from oddflow.transports.http.gate import Gate
from oddflow.transports.http.scoring import detector_in
from oddflow.transports.http.wire import Headers, Reply

_RESPONSE = b"%bcontent-type: %b\r\ncontent-length: %d\r\n\r\n%b"
_LONGEST_HEAD = 4096


class _Head:
    """What httptools reads in a request's line and headers."""

    def __init__(self, text: bytes) -> None:
        self.url, self.is_kept_alive = b"", False
        self.headers: Headers = {}
        self._parser: Any = httptools.HttpRequestParser(self)
        with suppress(httptools.HttpParserUpgrade, httptools.HttpParserError):
            self._parser.feed_data(text)
            self.is_kept_alive = False  # unless it is the last empty line that ends the headers
            self._parser.feed_data(b"\r\n\r\n")
        del self._parser

    def on_url(self, url: bytes) -> None:
        self.url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value.rstrip(b" \t")

    def on_headers_complete(self) -> None:
        self.is_kept_alive = self._parser.get_http_version() == "1.1" and self._parser.should_keep_alive()


@lru_cache(maxsize=2048)
def _admitted(gate: Gate, text: bytes) -> tuple[int, str | None]:
    """The body's length and the detector, if the short cut suits this head. Otherwise the length is -1."""
    head = _Head(text)
    path, _, query = head.url.partition(b"?")
    if not (head.is_kept_alive and path == b"/v1/score" and b"transfer-encoding" not in head.headers):
        return -1, None
    try:
        gate.check_record_headers(head.headers)
    except OddflowError:
        return -1, None
    return int(head.headers.get(b"content-length", -1)), detector_in(query)


class ShortCutProtocol(HttpToolsProtocol):
    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._gate = cast(Gate, self.app)
        self._is_reading = False  # uvicorn's parser is within a request
        self._owed = False  # a reply to a request that took the short cut
        self._taken_at = 0.0  # when the last of those came

    def data_received(self, data: bytes) -> None:
        if self._owed:
            self._gate.scoring.judge_waiting()  # pipelined replies keep their order
        if self._takes_short_cut(data):
            return
        self._unset_keepalive_if_required()
        while data:
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                data = self._without_upgrade(data[upgrade.args[0] :])
            except httptools.HttpParserError:
                self.send_400_response("Invalid HTTP request received.")
                return

    def on_message_begin(self) -> None:
        self._is_reading = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self._is_reading = False
            super().on_message_complete()

    def timeout_keep_alive_handler(self) -> None:
        """The short cut leaves the timer running, which is cheaper than a new one for each request."""
        if (left := self._taken_at + self.timeout_keep_alive - perf_counter()) > 0:
            self.timeout_keep_alive_task = self.loop.call_later(left, self.timeout_keep_alive_handler)
        else:
            self.shutdown()

    def shutdown(self) -> None:
        if self._owed:
            self._gate.scoring.judge_waiting()
        super().shutdown()

    def _takes_short_cut(self, data: bytes) -> bool:
        is_busy = self._is_reading or (self.cycle and not self.cycle.response_complete)
        if is_busy or self.flow.write_paused or not data.startswith(b"POST /v1/score"):
            return False
        head, _, body = data.partition(b"\r\n\r\n")
        if not body or len(head) > _LONGEST_HEAD:
            return False
        length, detector = _admitted(self._gate, head)
        if length == len(body):
            self._taken_at = perf_counter()
            self._owed = self._gate.take(body, detector, self._reply)
        return self._owed

    def _without_upgrade(self, rest: bytes) -> bytes:
        """The parser drops the body of a request that offers another protocol, as `curl --http2` does.

        The offer is declined by parsing the request again without it.
        """
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":
            self.send_400_response("This is no proxy.")
            return b""
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn's own
        headers = b"".join(b"%b: %b\r\n" % each for each in self.headers if each[0] != b"upgrade")
        return b"%b %b HTTP/%b\r\n%b\r\n%b" % (method, self.url, version, headers, rest)

    def _reply(self, reply: Reply) -> None:
        self._owed, body = False, reply.body
        self._gate.counters.timed("score", perf_counter() - self._taken_at)
        if not self.transport.is_closing():
            self.transport.write(_RESPONSE % (STATUS_LINE[reply.status], reply.content_type, len(body), body))
            if not self.timeout_keep_alive_task:
                self.on_response_complete()
