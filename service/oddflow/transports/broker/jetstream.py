"""Finding or making streams, and publishing that is safe to repeat."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

import msgspec
import nats
from nats.js.api import StreamConfig
from nats.js.errors import APIError, NotFoundError

from oddflow.data.errors import AwayError, OddflowError
from oddflow.runtime.retrying import patiently
from oddflow.transports.broker.wire import BulkClient, Message, Received

WAIT_SECONDS = 3
# For the streams that oddflow makes.
DUPLICATE_WINDOW_SECONDS = 600
RETENTION_SECONDS = 7 * 86400
_CLUSTER_REPLICAS = 3
_TOO_FEW_PEERS = (10005, 10023)  # JetStream's codes, also while a cluster is still forming
_NO_CLUSTER = 10074

Result = TypeVar("Result")


class Broker:
    def __init__(self, client: BulkClient, named_servers: int, tell: Callable[[str], None]) -> None:
        self.client, self.tell, self._named_servers = client, tell, named_servers
        self.jetstream = client.jetstream(timeout=WAIT_SECONDS)
        self._replicas: dict[str, int] = {}  # as asked for, by subject

    async def insist(self, action: str, attempt: Callable[[], Awaitable[Result]]) -> Result:
        """Until it works, or the broker refuses it."""

        async def once() -> Result:
            with self.translated(action):
                return await attempt()

        return await patiently(self.tell)(once)

    @contextmanager
    def translated(self, action: str) -> Iterator[None]:
        try:
            yield
        except (nats.errors.Error, TimeoutError) as error:
            if self.client.is_closed:
                raise OddflowError(f"NATS closed the connection: {self.client.last_error}") from None
            is_refusal = isinstance(error, nats.errors.MaxPayloadError) or (
                isinstance(error, APIError)
                and (
                    error.err_code == _NO_CLUSTER
                    or (error.code == 400 and error.err_code not in _TOO_FEW_PEERS)
                )
            )
            raise (OddflowError if is_refusal else AwayError)(
                f"{action}: {str(error) or 'no answer'}"
            ) from None

    async def stream_for(self, subject: str, replicas: int = 0) -> str:
        """The stream that holds the subject. If there is none, it is made."""
        if not re.fullmatch(r"[^\s.]+(\.[^\s.]+)*", subject):
            raise OddflowError(f"{subject!r} is not a NATS subject")
        self._replicas[subject] = replicas
        return await self.insist(f"cannot find or make a stream for {subject}", lambda: self._stream(subject))

    async def publish(self, messages: Sequence[Message]) -> None:
        """Returns once the streams have stored every one."""

        async def attempt() -> None:
            async with self.client.inbox() as receipts:
                await self.client.publish_all(messages, receipts)
                while len(receipts.messages) < len(messages):
                    if not await receipts.wait(WAIT_SECONDS):
                        raise TimeoutError
            if refusal := next(filter(None, map(_refusal, receipts.messages)), None):
                for subject in self._replicas:  # a stream may have been deleted
                    await self._stream(subject)
                raise AwayError(f"cannot publish: {refusal}")

        await self.insist("cannot publish", attempt)

    async def _stream(self, subject: str) -> str:
        with suppress(NotFoundError):
            return str(await self.jetstream.find_stream_name_by_subject(subject))
        name, asked = re.sub(r"\W+", "_", subject).strip("_").upper(), self._replicas[subject]
        # The client knows a server once for each of its names and addresses, so this is only a ceiling.
        copies = asked or min(len(self.client.servers), _CLUSTER_REPLICAS)
        while True:
            config = StreamConfig(name=name, subjects=[subject], num_replicas=copies)
            try:
                await self.jetstream.add_stream(
                    config, duplicate_window=DUPLICATE_WINDOW_SECONDS, max_age=RETENTION_SECONDS
                )
            except APIError as error:
                least = {_NO_CLUSTER: 1, **dict.fromkeys(_TOO_FEW_PEERS, self._named_servers)}
                if asked or copies <= least.get(error.err_code or 0, copies):
                    raise
                copies -= 1
            else:
                self.tell(f"made the stream {name}; replicas: {copies}")
                return name


def covers(pattern: str, subject: str) -> bool:
    """Whether a subject with wildcards takes in another."""
    tokens = ({"*": r"[^.>]+", ">": ".+"}.get(token, re.escape(token)) for token in pattern.split("."))
    return bool(re.fullmatch(r"\.".join(tokens), subject))


def _refusal(receipt: Received) -> str | None:
    if not receipt.body:
        return "no stream holds the subject"
    if b'"error"' in receipt.body and (error := msgspec.json.decode(receipt.body).get("error")):
        return str(error.get("description"))
    return None
