"""Sending records and events to a running service."""

import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
import msgspec

from oddflow.data.batch import Batch
from oddflow.data.errors import AwayError, OddflowError
from oddflow.data.records import to_json_lines
from oddflow.data.schema import Schema
from oddflow.data.verdicts import Rejection, Verdict
from oddflow.runtime.retrying import may_pass, patiently

BATCH_ROWS = 800
MOST_BYTES = 1_000_000  # nginx refuses a body over 1 MiB by default

_verdicts = msgspec.json.Decoder(Verdict).decode_lines


@dataclass(frozen=True)
class Endpoint:
    url: str
    token: str | None = field(default=None, repr=False)
    authority: Path | None = None

    @asynccontextmanager
    async def connected(
        self, tell: Callable[[str], None], patience: float = float("inf")
    ) -> AsyncIterator["Client"]:
        """`patience` is how many seconds the service may be away."""
        headers = {"authorization": f"Bearer {self.token.strip()}"} if self.token else {}
        if not self.url.startswith(("http://", "https://")):
            raise OddflowError("--url takes an http:// or https:// URL")
        verify = ssl.create_default_context(cafile=self.authority) if self.authority else True
        try:
            http = httpx.AsyncClient(base_url=self.url, headers=headers, verify=verify, timeout=60)
        except (httpx.InvalidURL, UnicodeError):
            raise OddflowError("--url or the token has characters that HTTP does not allow") from None
        async with http:
            yield Client(http, patiently(tell, patience))


class Client:
    def __init__(self, http: httpx.AsyncClient, retrying: Any) -> None:
        self._http, self._retrying, self._most_bytes = http, retrying, MOST_BYTES
        self._service = f"the service at {http.base_url.netloc.decode()}"

    async def score(self, batch: Batch) -> list[Verdict | Rejection]:
        """An answer for each row. Raises if the service can judge no record of this kind."""
        body = to_json_lines(batch.records())
        if len(body) <= self._most_bytes or len(batch) == 1:
            response = await self._retrying(self._post, body)
            if response.status_code != 413:
                return self._answers(response, len(batch))
            if len(batch) == 1:
                raise OddflowError(f"{self._service} finds even one record too large (status 413)")
            self._most_bytes = len(body) - 1
        half = len(batch) // 2
        return await self.score(batch[:half]) + await self.score(batch[half:])

    async def ship(self, body: bytes, is_catching_up: bool) -> bool:
        """Events, as `events.arrow` writes them. False if the body is too large for the way there."""
        from oddflow.events.arrow import MEDIA_TYPE

        headers, path = {"content-type": MEDIA_TYPE}, "v1/flows" + "?backlog" * is_catching_up
        response = await self._retrying(self._send, "POST", path, content=body, headers=headers)
        if response.status_code != 413 and "flows" not in self._json_of(response):
            raise OddflowError(f"{self._service} did not take the events; is this oddflow?")
        return bool(response.is_success)

    async def ask(self, method: str, path: str, **request: Any) -> Any:
        """The JSON answer of any other call. It is tried once."""
        return self._json_of(await self._send(method, path, **request))

    def _json_of(self, response: httpx.Response) -> Any:
        if response.is_success and response.headers.get("content-type") == "application/json":
            return response.json()
        cause = getattr(
            _answer(response.content), "error", f"status {response.status_code}; is this oddflow?"
        )
        raise OddflowError(f"{self._service} refused: {cause}")

    async def schema(self) -> Schema | None:
        """That of the service's bundle. None if it has none yet, or this token may not ask."""
        response = await self._retrying(self._send, "GET", "v1/model")
        try:
            return msgspec.convert(response.json()["schema"], Schema)
        except (KeyError, TypeError, ValueError):
            return None

    async def _post(self, body: bytes) -> httpx.Response:
        return await self._send(
            "POST", "v1/score/batch", content=body, headers={"content-type": "application/x-ndjson"}
        )

    async def _send(self, method: str, path: str, **request: Any) -> httpx.Response:
        try:
            response = await self._http.request(method, path, **request)
        except httpx.LocalProtocolError:  # its message would show the token
            raise OddflowError("the token has characters that HTTP does not allow") from None
        except httpx.TransportError as error:
            kind = OddflowError if "CERTIFICATE_VERIFY_FAILED" in str(error) else AwayError
            raise kind(f"cannot reach {self._service}: {str(error) or type(error).__name__}") from None
        if may_pass(response.status_code):
            refusal = _answer(response.content)
            cause = f": {refusal.error}" if isinstance(refusal, Rejection) else ""
            raise AwayError(f"{self._service} answered {response.status_code}{cause}")
        if response.status_code == 401:
            raise OddflowError(f"{self._service} needs its token: set ODDFLOW_TOKEN or --token-file")
        return response

    def _answers(self, response: httpx.Response, rows: int) -> list[Verdict | Rejection]:
        try:
            answers: list[Any] = _verdicts(response.content)
        except msgspec.DecodeError:
            answers = list(map(_answer, response.content.splitlines()))
        if (
            not response.is_success
            or len(answers) != rows
            or None in answers
            or all(map(_is_misfit, answers))
        ):
            causes = (each.error for each in answers if type(each) is Rejection)
            cause = next(causes, f"status {response.status_code}; is this oddflow?")
            raise OddflowError(f"{self._service} refused: {cause}")
        return answers


def _answer(line: bytes) -> Verdict | Rejection | None:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(line, type=Verdict)
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(line, type=Rejection)
    return None


def _is_misfit(answer: Verdict | Rejection) -> bool:
    return type(answer) is Rejection and answer.blames_the_bundle
