"""uvicorn's HTTP protocol, with a short cut for one record that arrives whole.

ASGI's task, messages and two writes cost several times as much as a verdict. Every other request, and
every one that would be refused, is handed to uvicorn as if nothing had happened.

This and `accepting` rest on uvicorn's internals, so pyproject.toml admits only the versions that were tested.
"""

from typing import cast

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from oddflow.transports.http.gate import Gate
from oddflow.transports.http.wire import Reply

_RESPONSE = b"%bcontent-type: %b\r\ncontent-length: %d\r\n\r\n%b"


class ShortCutProtocol(HttpToolsProtocol):
    _held: bytes | None = None  # the body so far, of a request that uvicorn has not been told of
    _owed = False  # a reply to a request that took the short cut

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while data:
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                data = self._without_upgrade(data[upgrade.args[0] :])
            except httptools.HttpParserError:
                self._held = None
                self.send_400_response("Invalid HTTP request received.")
                return
        if self._held is not None:
            self._hand_over()

    def on_headers_complete(self) -> None:
        if self._owed:
            self._settle()  # pipelined replies keep their order
        if self.parser.should_upgrade():
            return
        if (
            self.url.partition(b"?")[0] == b"/v1/score"
            and self.parser.get_method() == b"POST"
            and self.parser.get_http_version() == "1.1"
            and self.parser.should_keep_alive()
            and (self.cycle is None or self.cycle.response_complete)
            and not self.flow.write_paused
        ):
            self._held = b""
        else:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if self._held is None:
            super().on_body(body)
        else:
            self._held += body

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        if self._held is not None:
            query = self.url.partition(b"?")[2]
            if cast(Gate, self.app).take(dict(self.headers), query, self._held, self._reply):
                self._held, self._owed = None, True
                return
            self._hand_over()
        super().on_message_complete()

    def shutdown(self) -> None:
        if self._owed:
            self._settle()
        super().shutdown()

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

    def _hand_over(self) -> None:
        body, self._held = self._held, None
        super().on_headers_complete()
        if body:
            super().on_body(body)

    def _settle(self) -> None:
        cast(Gate, self.app).scoring.judge_waiting()

    def _reply(self, reply: Reply) -> None:
        self._owed = False
        if not self.transport.is_closing():
            body, content_type, status, _ = reply
            self.transport.write(_RESPONSE % (STATUS_LINE[status], content_type, len(body), body))
            self.on_response_complete()
