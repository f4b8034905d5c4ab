"""nats-py's client, with a way to send and receive messages by the thousand.

nats-py spends several tasks, futures and objects on each message, which costs far more than a verdict.
It still connects, authenticates, reconnects and parses. This rests on a few of its private names, so
pyproject.toml admits only the versions that were tested.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

import nats
from nats.aio.client import Client

_MESSAGE_ID = re.compile(rb"\r\nNats-Msg-Id: *([^\r]+)")
_STATUS = re.compile(rb"NATS/1\.0 (\d{3}.*?)\r\n")


class Message(NamedTuple):
    subject: str
    body: bytes
    id: bytes  # the stream drops a second message with the same one


class Received(NamedTuple):
    subject: bytes
    reply: bytes
    body: bytes
    headers: bytes | None

    @property
    def id(self) -> bytes | None:
        found = _MESSAGE_ID.search(self.headers) if self.headers else None
        return found[1] if found else None

    @property
    def status(self) -> str:
        """Of a message from the server itself, such as `408 Request Timeout`."""
        found = _STATUS.match(self.headers) if self.headers else None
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


class BulkClient(Client):
    def __init__(self) -> None:
        super().__init__()
        self._inboxes: dict[int, Inbox] = {}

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
        for subject, body, key in messages:
            headers = b"NATS/1.0\r\nNats-Msg-Id: %b\r\n\r\n" % key
            if (size := len(headers) + len(body)) > self.max_payload:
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

    async def _process_msg(self, sid: int, subject: bytes, reply: bytes, data: bytes, headers: bytes) -> None:
        if inbox := self._inboxes.get(sid):
            inbox.messages.append(Received(subject, reply, data, headers))
            inbox.arrival.set()
        else:
            await super()._process_msg(sid, subject, reply, data, headers)
