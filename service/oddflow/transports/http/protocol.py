"""uvicorn's HTTP protocol, with a short cut for one record that arrives whole.

ASGI's task, messages and two writes cost several times as much as a verdict. Every other request, and
every one that would be refused, is handed to uvicorn as if nothing had happened.
"""

from typing import cast

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from oddflow.transports.http.gate import Gate
from oddflow.transports.http.wire import Reply

_RESPONSE = b"%bcontent-type: %b\r\ncontent-length: %d\r\n\r\n%b"


class ShortCutProtocol(HttpToolsProtocol):
    _held: bytes | None = None  # the body so far, of a request that uvicorn has not been told of
    _owed = False  # a reply to a request that took the short cut

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._held is not None:
            self._hand_over()

    def on_headers_complete(self) -> None:
        if self._owed:
            self._settle()  # pipelined replies keep their order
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
