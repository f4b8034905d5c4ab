"""The outermost ASGI app. Access, limits, timing and refusals are handled here, once, for every route."""

import asyncio
from time import perf_counter
from typing import Any

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oddflow.data.errors import OddflowError, TooLargeError
from oddflow.data.records import MAX_RECORD_BYTES
from oddflow.runtime.monitoring.counters import Route
from oddflow.runtime.service import Service
from oddflow.transports.http.access import Access
from oddflow.transports.http.scoring import MAX_BATCH_BYTES, Respond, ScoreRequests
from oddflow.transports.http.wire import Headers, HttpError, refusal

MAX_BATCH_BYTES_AT_ONCE = 2 * MAX_BATCH_BYTES
BACKLOG_FACTOR = 8  # a record that came whole costs less to score than to refuse, so more of them may wait
PATIENCE_SECONDS = 10  # a request slower than this gives up its place once another needs it

_PROBES = frozenset(("/healthz", "/readyz"))
_FLOW_ENCODINGS = (b"gzip", b"x-gzip", b"zstd", b"deflate")
_ROUTES: dict[str, Route] = {"/v1/score": "score", "/v1/score/batch": "batch", "/v1/flows": "flows"}


class Gate:
    def __init__(self, service: Service, routes: ASGIApp, access: Access, max_requests: int) -> None:
        self._routes, self._access, self._max_requests = routes, access, max_requests
        self.counters, self.scoring = service.counters, ScoreRequests(service)
        self._requests = 0
        self._batch_bytes: dict[Any, int] = {}  # by task
        self._reading: dict[Any, float] = {}  # the tasks that wait for a body, oldest first

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _PROBES:
            return await self._routes(scope, receive, send)
        path, headers = scope["path"], dict(scope["headers"])
        try:
            self._access.check(headers, path)
            if path.startswith("/v1"):
                await self._admit(scope, headers, receive, send)
            else:
                await self._routes(scope, receive, send)
        except OddflowError as error:
            await refusal(error, self.counters).send(send)
        except ClientDisconnect:
            pass

    def check_record_headers(self, headers: Headers) -> None:
        self._access.check(headers, "/v1/score")
        _check_encoding(headers)

    def take(self, body: bytes, detector: str | None, respond: Respond) -> bool:
        """Score one record without ASGI. False, with nothing changed, if it may have to be refused."""
        if self.scoring.backlog >= BACKLOG_FACTOR * self._max_requests:
            return False
        try:
            self.scoring.submit(body, detector, respond)
        except OddflowError:
            return False
        return True

    async def _admit(self, scope: Scope, headers: Headers, receive: Receive, send: Send) -> None:
        if self._requests >= self._max_requests:
            self._evict_slow()
            raise HttpError(503, f"busy: at most {self._max_requests} requests at once; try again")
        route = _ROUTES.get(scope["path"], "other") if scope["method"] == "POST" else "other"
        if route != "flows" or headers.get(b"content-encoding", b"").lower() not in _FLOW_ENCODINGS:
            _check_encoding(headers)
        task, started = asyncio.current_task(), perf_counter()
        self._requests += 1
        try:
            body = await self._read(task, headers, receive, route, started)
            if route == "score":
                reply = await self.scoring.one(body, scope["query_string"])
            elif route == "batch":
                reply = await self.scoring.batch(body, scope["query_string"], headers)
            else:
                return await self._routes(scope, _replaying(body, receive), send)
            await reply.send(send)
        finally:
            self._requests -= 1
            self._batch_bytes.pop(task, None)
            self.counters.timed(route, perf_counter() - started)

    async def _read(
        self, task: Any, headers: Headers, receive: Receive, route: Route, started: float
    ) -> bytes:
        parts, size, declared = [], 0, int(headers.get(b"content-length", 0))
        self._make_room(task, route, declared)
        self._reading[task] = started
        try:
            while True:
                message = await receive()
                if message["type"] != "http.request":
                    raise ClientDisconnect
                parts.append(message["body"])
                size += len(parts[-1])
                if size > declared:  # a chunked body declares no size
                    self._make_room(task, route, size)
                if not message["more_body"]:
                    return b"".join(parts)
        except asyncio.CancelledError:
            if task in self._reading:
                raise
            task.uncancel()
            raise HttpError(408, f"the body took more than {PATIENCE_SECONDS} seconds to arrive") from None
        finally:
            self._reading.pop(task, None)

    def _make_room(self, task: Any, route: Route, size: int) -> None:
        if route not in ("batch", "flows"):
            if size > MAX_RECORD_BYTES:
                raise TooLargeError(f"the body may be at most {MAX_RECORD_BYTES >> 10} KiB")
            return
        if size > MAX_BATCH_BYTES:
            raise TooLargeError(f"a batch may be at most {MAX_BATCH_BYTES >> 20} MiB")
        self._batch_bytes[task] = size
        if sum(self._batch_bytes.values()) > MAX_BATCH_BYTES_AT_ONCE:
            self._evict_slow()
            raise HttpError(
                429, f"busy: at most {MAX_BATCH_BYTES_AT_ONCE >> 20} MiB of batches at once; try again"
            )

    def _evict_slow(self) -> None:
        while self._reading:
            task, started = next(iter(self._reading.items()))
            if perf_counter() - started < PATIENCE_SECONDS or task is asyncio.current_task():
                return
            del self._reading[task]
            task.cancel()


def _check_encoding(headers: Headers) -> None:
    if headers.get(b"content-encoding", b"identity") != b"identity":
        raise HttpError(415, "send the body uncompressed; only /v1/flows takes gzip, zstd and deflate")


def _replaying(body: bytes, original: Receive) -> Receive:
    """After the body, a streaming response waits here for the client to leave."""
    waiting: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def receive() -> Message:
        return waiting.pop() if waiting else await original()

    return receive
