"""A connection that outlasts the broker's absences, and publishing that is safe to repeat."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import NamedTuple

import nats
from nats.aio.client import Client
from nats.js.api import ConsumerConfig, PubAck, StreamConfig
from nats.js.client import JetStreamContext
from nats.js.errors import APIError, NotFoundError

from oddflow.data.errors import AwayError, OddflowError
from oddflow.runtime.retrying import patiently

MESSAGE_ID = "Nats-Msg-Id"
WAIT_SECONDS = 3
ACK_SECONDS = 15  # an unacknowledged record then goes to another consumer
# For the streams that oddflow makes.
DUPLICATE_WINDOW_SECONDS = 600
RETENTION_SECONDS = 7 * 86400
_CLUSTER_REPLICAS = 3
_NO_PEERS_YET = 10005  # JetStream's code while a cluster is still forming


class Message(NamedTuple):
    subject: str
    body: bytes
    id: str  # the stream drops a second message with the same one


class Broker:
    def __init__(self, client: Client, tell: Callable[[str], None]) -> None:
        self._client, self._tell = client, tell
        self._jetstream = client.jetstream(timeout=WAIT_SECONDS)

    async def stream_for(self, subject: str, replicas: int = 0) -> str:
        """The stream that holds the subject. If there is none, it is made."""

        async def find_or_make() -> str:
            with _translated(f"cannot find or make a stream for {subject}"):
                with suppress(NotFoundError):
                    return str(await self._jetstream.find_stream_name_by_subject(subject))
                name = re.sub(r"\W", "_", subject).upper()
                copies = replicas or min(len(self._client.servers), _CLUSTER_REPLICAS)
                limits = {"duplicate_window": DUPLICATE_WINDOW_SECONDS, "max_age": RETENTION_SECONDS}
                await self._jetstream.add_stream(
                    StreamConfig(name=name, subjects=[subject], num_replicas=copies), **limits
                )
                return name

        return await patiently(self._tell)(find_or_make)

    async def subscribe(self, subject: str, stream: str, durable: str) -> JetStreamContext.PullSubscription:
        async def join() -> JetStreamContext.PullSubscription:
            with _translated(f"cannot join the consumer {durable}"):
                config = ConsumerConfig(ack_wait=ACK_SECONDS, max_ack_pending=20_000)
                return await self._jetstream.pull_subscribe(subject, durable, stream, config)

        return await patiently(self._tell)(join)

    async def publish(self, messages: Sequence[Message]) -> None:
        """Returns once the streams have stored every one."""

        async def attempt() -> None:
            receipts: list[asyncio.Future[PubAck]] = []
            try:
                with _translated("cannot publish", all_may_pass=True):
                    for subject, body, key in messages:
                        receipts.append(
                            await self._jetstream.publish_async(subject, body, headers={MESSAGE_ID: key})
                        )
                    await asyncio.wait_for(asyncio.gather(*receipts), WAIT_SECONDS)
            finally:
                for receipt in receipts:
                    receipt.cancel()

        await patiently(self._tell)(attempt)


@asynccontextmanager
async def connected(servers: str, tell: Callable[[str], None]) -> AsyncIterator[Broker]:
    async def report(error: Exception) -> None:
        tell(f"NATS: {error or type(error).__name__}")

    try:
        urls = [url if "://" in url else f"nats://{url}" for url in map(str.strip, servers.split(","))]
        client = await nats.connect(urls, error_cb=report, max_reconnect_attempts=-1, ping_interval=5)
    except (nats.errors.Error, ValueError) as error:
        raise OddflowError(f"cannot connect to NATS: {error}") from None
    try:
        yield Broker(client, tell)
    finally:
        with suppress(nats.errors.Error, OSError):
            await client.flush(WAIT_SECONDS)
        await client.close()


@contextmanager
def _translated(action: str, all_may_pass: bool = False) -> Iterator[None]:
    try:
        yield
    except (nats.errors.Error, TimeoutError) as error:
        is_refusal = isinstance(error, APIError) and error.code == 400 and error.err_code != _NO_PEERS_YET
        kind = OddflowError if is_refusal and not all_may_pass else AwayError
        raise kind(f"{action}: {str(error) or 'no answer'}") from None
