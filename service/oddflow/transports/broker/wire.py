"""nats-py's client, with a way to send and receive messages by the thousand.

nats-py spends several tasks, futures and objects on each message, which costs far more than a verdict.
It still connects, authenticates, and reconnects. This rests on a few of its private names, so
pyproject.toml admits only the versions that were tested.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

import msgspec
import nats
from msgspec.structs import astuple
from nats.aio.client import Client
from nats.protocol.parser import Parser

_MESSAGE_ID = re.compile(rb"\r\nNats-Msg-Id: *([^\r]+)")
_STATUS = re.compile(rb"NATS/1\.0 (\d{3}.*?)\r\n")


class Message(msgspec.Struct, gc=False):
    subject: str
    body: bytes
    id: bytes  # the stream drops a second message with the same one
    headers: bytes = b""  # others, each with its line's end


class Received(msgspec.Struct, gc=False):
    reply: bytes
    headers: bytes
    body: bytes

    @property
    def id(self) -> bytes | None:
        found = _MESSAGE_ID.search(self.headers)
        return found[1] if found else None

    @property
    def status(self) -> str:
        """Of a message from the server itself, such as `408 Request Timeout`."""
        found = _STATUS.match(self.headers)
        return found[1].decode() if found else ""

    @property
    def place(self) -> tuple[bytes, int, int]:
        """Of a stream's message: the stream, the sequence number there, and the second of its storing."""
        parts = self.reply.split(b".")
        at = 2 if len(parts) == 9 else 4  # newer servers put a domain and an account first
        return parts[at], int(parts[at + 3]), round(int(parts[at + 5]) / 1e9)


class Inbox:
    def __init__(self, subject: str) -> None:
        self.subject, self.arrival = subject.encode(), asyncio.Event()
        self.messages: list[Received] = []

    async def wait(self, seconds: float) -> bool:
        """For one more message."""
        self.arrival.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.arrival.wait()
        return self.arrival.is_set()


class _Sorter(Parser):
    """Puts the inboxes' messages straight into them, and passes every other frame on."""

    def __init__(self, client: Client, inboxes: dict[int, Inbox]) -> None:
        super().__init__(client)
        self._inboxes = inboxes

    def reset(self) -> None:
        super().reset()
        self._rest = b""

    async def parse(self, data: bytes = b"") -> None:
        data, at = self._rest + data, 0
        while (start := data.find(b"\r\n", at) + 2) > 1:
            words, end, inbox = data[at:start].split(), start, None
            if (has_headers := data.startswith(b"HMSG", at)) or data.startswith(b"MSG", at):
                end, inbox = start + int(words[-1]) + 2, self._inboxes.get(int(words[2]))
                if end > len(data):
                    break
            if inbox:
                body = start + int(words[-2]) if has_headers else start
                reply = words[3] if len(words) > 4 + has_headers else b""
                inbox.messages.append(Received(reply, data[start:body], data[body : end - 2]))
                inbox.arrival.set()
            else:
                await super().parse(data[at:end])
            at = end
        self._rest = data[at:]


class BulkClient(Client):
    def __init__(self) -> None:
        super().__init__()
        self._inboxes: dict[int, Inbox] = {}  # by the number of their subscription
        self._ps = _Sorter(self, self._inboxes)

    @asynccontextmanager
    async def inbox(self) -> AsyncIterator[Inbox]:
        """It gets what is sent to its subject with one more token."""
        inbox = Inbox(self.new_inbox())
        subscription = await self.subscribe(f"{inbox.subject.decode()}.*")
        self._inboxes[subscription._id] = inbox
        try:
            yield inbox
        finally:
            del self._inboxes[subscription._id]
            with suppress(nats.errors.Error):
                await subscription.unsubscribe()

    async def publish_all(self, messages: Iterable[Message], receipts: Inbox) -> None:
        frames = []
        largest = self.max_payload
        for subject, body, key, others in map(astuple, messages):
            headers = b"NATS/1.0\r\nNats-Msg-Id: %b\r\n%b\r\n" % (key, others)
            if (size := len(headers) + len(body)) > largest:
                raise nats.errors.MaxPayloadError
            frames.append(
                b"HPUB %b %b.r %d %d\r\n%b%b\r\n"
                % (subject.encode(), receipts.subject, len(headers), size, headers, body)
            )
        await self._send(frames)

    async def acknowledge(self, messages: Iterable[Received]) -> None:
        await self._send([b"PUB %b 0\r\n\r\n" % message.reply for message in messages])

    async def _send(self, frames: list[bytes]) -> None:
        if not self.is_connected:
            raise nats.errors.ConnectionReconnectingError
        await self._send_command(b"".join(frames))
        await self._flush_pending()
