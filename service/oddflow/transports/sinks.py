"""Where `watch` sends a log: its events to a service or to partitions, or its records to `consume`."""

import hashlib
import math
import os
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from oddflow.data.errors import OddflowError
from oddflow.data.records import to_json_lines
from oddflow.events import arrow
from oddflow.events.events import Events
from oddflow.events.flows import Flows
from oddflow.events.home import Home
from oddflow.events.one_way import OneWayRecords
from oddflow.events.stitching import Stitcher
from oddflow.features.derive import Deriver
from oddflow.sources.following.follower import Follower
from oddflow.transports.client import BATCH_ROWS, MOST_BYTES, Endpoint
from oddflow.transports.watch import Sink

if TYPE_CHECKING:
    from oddflow.transports.broker.connecting import Servers
    from oddflow.transports.broker.jetstream import Broker

_HEADER_BYTES = 1024  # of a broker's message


class EventSink(Sink):
    """A parcel's digest is its key, by which a second delivery is known."""

    def __init__(self, send: Callable[[bytes, bool], Awaitable[bool]], most_bytes: int, home: Home) -> None:
        self._send, self._most_bytes, self._home = send, most_bytes, home

    def parcels(self, events: Events) -> list[bytes]:
        marked = events.but(Flows, self._home.mark(events[Flows]))
        return self._fitting(marked) + [arrow.to_bytes(Events(is_last=True))] * events.is_last

    async def deliver(self, parcel: bytes) -> list[bytes]:
        if await self._send(parcel, self.is_catching_up):
            return []
        if len(events := arrow.from_bytes(parcel)) < 2:
            raise OddflowError(
                "the service, or a proxy before it, finds even one event too large (status 413)"
            )
        self._most_bytes = len(parcel) - 1
        return self._fitting(events)

    def _fitting(self, events: Events) -> list[bytes]:
        if not events:
            return []
        if len(body := arrow.to_bytes(events)) <= self._most_bytes or len(events) == 1:
            return [body]
        return [parcel for half in events.split() for parcel in self._fitting(half)]


class RecordSink(Sink):
    """Each read is put in order by itself. A row that comes later than that is scored where it stands."""

    takes_protocols = False

    def __init__(self, broker: "Broker", subject: str) -> None:
        self._broker, self._subject = broker, subject
        self._stitcher, self._deriver = Stitcher(Counter()), Deriver()

    def resume(self, follower: Follower, saved: list[bytes]) -> None:
        self._stitcher.restore(saved)
        for events in follower.look_back():
            self._deriver.numbers(events[Flows].by_start())

    def saved(self) -> list[bytes]:
        return self._stitcher.saved()

    def parcels(self, events: Events) -> list[bytes]:
        stitched = self._stitcher.add(
            events[OneWayRecords].by_start(), math.inf if events.is_last else time.time()
        )
        flows = Flows.joined([events[Flows], stitched]).by_start()
        return [to_json_lines(self._deriver.derive(piece).records()) for piece in flows.pieces(BATCH_ROWS)]

    async def deliver(self, parcel: bytes) -> list[bytes]:
        from oddflow.transports.broker.wire import Message

        await self._broker.publish([Message(self._subject, line, _key(line)) for line in parcel.splitlines()])
        return []


@asynccontextmanager
async def to_service(endpoint: Endpoint, home: Home, tell: Callable[[str], None]) -> AsyncIterator[Sink]:
    async with endpoint.connected(tell) as client:
        yield EventSink(client.ship, MOST_BYTES, home)


@asynccontextmanager
async def to_partitions(
    servers: "Servers", prefix: str, home: Home, tell: Callable[[str], None]
) -> AsyncIterator[Sink]:
    from oddflow.transports.broker.partitions import CATCHING_UP, subject_of
    from oddflow.transports.broker.wire import Message

    async def publish(body: bytes, is_catching_up: bool) -> bool:
        is_end = body == arrow.to_bytes(Events(is_last=True))  # which is the same each time
        key = _key(os.urandom(16) if is_end else body)
        await broker.publish([Message(subject_of(prefix), body, key, CATCHING_UP * is_catching_up)])
        return True

    async with servers.connected(tell) as broker:
        await broker.stream_for(f"{prefix}.*")
        yield EventSink(publish, broker.client.max_payload - _HEADER_BYTES, home)


@asynccontextmanager
async def to_consumers(servers: "Servers", subject: str, tell: Callable[[str], None]) -> AsyncIterator[Sink]:
    async with servers.connected(tell) as broker:
        await broker.stream_for(subject)
        yield RecordSink(broker, subject)


def _key(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest()[:32].encode()
