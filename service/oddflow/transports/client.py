"""Sending batches to a running service."""

import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import httpx
import msgspec

from oddflow.data.errors import AwayError, OddflowError
from oddflow.data.records import Record, to_json_lines
from oddflow.data.verdicts import Rejection, Verdict

BATCH_ROWS = 1000

Score = Callable[[Sequence[Record]], Awaitable[list[Verdict]]]

_verdicts = msgspec.json.Decoder(Verdict).decode_lines


@dataclass(frozen=True)
class Endpoint:
    url: str
    token: str | None = field(default=None, repr=False)
    authority: Path | None = None

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[Score]:
        headers = {"content-type": "application/x-ndjson"}
        if self.token:
            headers["authorization"] = f"Bearer {self.token.strip()}"
        if not self.url.startswith(("http://", "https://")):
            raise OddflowError("--url takes an http:// or https:// URL")
        verify = ssl.create_default_context(cafile=self.authority) if self.authority else True
        try:
            client = httpx.AsyncClient(base_url=self.url, headers=headers, verify=verify, timeout=60)
        except (httpx.InvalidURL, UnicodeError):
            raise OddflowError("--url or the token has characters that HTTP does not allow") from None
        async with client:
            yield partial(_score, client)


async def _score(client: httpx.AsyncClient, records: Sequence[Record]) -> list[Verdict]:
    where = client.base_url.netloc.decode()
    try:
        response = await client.post("v1/score/batch", content=to_json_lines(records))
    except httpx.LocalProtocolError:  # its message would show the token
        raise OddflowError("the token has characters that HTTP does not allow") from None
    except httpx.TransportError as error:
        kind = OddflowError if "CERTIFICATE_VERIFY_FAILED" in str(error) else AwayError
        raise kind(f"cannot reach the service at {where}: {error or type(error).__name__}") from None
    if response.is_server_error or response.status_code in (408, 429):
        raise AwayError(f"the service at {where} answered {response.status_code}")
    if response.status_code == 401:
        raise OddflowError(f"the service at {where} needs its token: set ODDFLOW_TOKEN or --token-file")
    try:
        verdicts = _verdicts(response.content)
    except msgspec.DecodeError:
        verdicts = []
    if len(verdicts) != len(records):
        raise OddflowError(f"the service at {where} refused: {_complaint(response)}")
    return verdicts


def _complaint(response: httpx.Response) -> str:
    for line in response.content.splitlines():
        try:
            return msgspec.json.decode(line, type=Rejection).error
        except msgspec.DecodeError:
            continue
    return f"status {response.status_code}; is this oddflow?"
