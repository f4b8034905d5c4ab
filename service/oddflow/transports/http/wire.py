"""Responses and refusals, as every part of the server sends them."""

from collections.abc import Mapping, Sequence

import msgspec
from starlette.responses import Response
from starlette.types import Send

from oddflow.data.errors import (
    BusyError,
    LearningError,
    NotFoundError,
    OddflowError,
    StorageError,
    TooLargeError,
)
from oddflow.data.records import to_json
from oddflow.data.verdicts import Rejection
from oddflow.runtime.monitoring.counters import Counters, Refusal

JSON, NDJSON = b"application/json", b"application/x-ndjson"

Headers = dict[bytes, bytes]

_COUNTED_AS: dict[int, Refusal] = {
    **dict.fromkeys((408, 415, 422), "invalid"),
    **dict.fromkeys((401, 403), "unauthorised"),
    **dict.fromkeys((429, 503), "overloaded"),
    413: "too_large",
}
_RETRY = [(b"retry-after", b"1")]
_EXTRA_HEADERS = {401: [(b"www-authenticate", b"Bearer")], 429: _RETRY, 503: _RETRY}


class HttpError(OddflowError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Reply(msgspec.Struct, frozen=True, gc=False):
    body: bytes
    content_type: bytes = JSON
    status: int = 200
    headers: Sequence[tuple[bytes, bytes]] = ()

    async def send(self, send: Send) -> None:
        headers = [(b"content-type", self.content_type), (b"content-length", b"%d" % len(self.body))]
        await send(
            {"type": "http.response.start", "status": self.status, "headers": [*headers, *self.headers]}
        )
        await send({"type": "http.response.body", "body": self.body})


def json_response(
    content: msgspec.Struct, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(to_json(content), status, headers, "application/json")


def refusal(error: OddflowError, counters: Counters) -> Reply:
    """Count an error, and word the reply."""
    statuses = {TooLargeError: 413, NotFoundError: 404, StorageError: 503, BusyError: 503, LearningError: 503}
    status = error.status if isinstance(error, HttpError) else statuses.get(type(error), 422)
    if status in _COUNTED_AS and not isinstance(error, StorageError | LearningError):
        counters.rejected(_COUNTED_AS[status])
    return Reply(to_json(Rejection.of(error)), JSON, status, _EXTRA_HEADERS.get(status, ()))
