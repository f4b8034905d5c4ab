"""A connection that outlasts the broker's absences, but does not wait for a wrong password to come right."""

import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import nats

from oddflow.data.errors import OddflowError
from oddflow.transports.broker.jetstream import WAIT_SECONDS, Broker
from oddflow.transports.broker.wire import BulkClient

_HINTS = {
    "authorization violation": "give user:password@ or token@ in the URL, or a credentials file with --creds",
    "certificate_verify_failed": "name its certificate authority with --ca-file",
    "secure connection required": "the server does not speak TLS",
}


@dataclass(frozen=True)
class Servers:
    urls: str = field(repr=False)  # separated by commas
    authority: Path | None = None
    credentials: Path | None = None

    @asynccontextmanager
    async def connected(self, tell: Callable[[str], None]) -> AsyncIterator[Broker]:
        client, has_connected = BulkClient(), False

        async def report(error: Exception) -> None:
            cause = str(error) or type(error).__name__
            hint = next((hint for sign, hint in _HINTS.items() if sign in cause.lower()), None)
            if hint and not has_connected:
                raise OddflowError(f"cannot connect to NATS: {cause}; {hint}")
            tell(f"NATS: {cause}")

        if self.credentials and b"BEGIN NATS USER JWT" not in self.credentials.read_bytes():
            raise OddflowError(f"{self.credentials} is not a NATS credentials file")
        urls = [url if "://" in url else f"nats://{url}" for url in map(str.strip, self.urls.split(","))]
        try:
            await client.connect(
                urls,
                error_cb=report,
                max_reconnect_attempts=-1,
                ping_interval=5,
                tls=ssl.create_default_context(cafile=self.authority) if self.authority else None,
                user_credentials=str(self.credentials) if self.credentials else None,
            )
        except (nats.errors.Error, ValueError) as error:
            raise OddflowError(f"cannot connect to NATS: {error}") from None
        has_connected = True
        try:
            yield Broker(client, len(urls), tell)
        finally:
            with suppress(nats.errors.Error, OSError):
                await client.flush(WAIT_SECONDS)
            await client.close()
