"""Events from JetStream into one partition's journal, each once.

Every partition reads them all, so that it knows what is rare on the site, and hunts for its own hosts.

The place in the stream is stored in the same transaction as the events, so the broker keeps no consumer and
needs no acknowledgement. Whichever process holds the partition's lock in the database reads on from there.
"""

import asyncio
import datetime
import time

import msgspec
from nats.js.errors import APIError

from oddflow.data.errors import RecordError, StorageError
from oddflow.data.logging import log
from oddflow.events import arrow
from oddflow.events.events import Events
from oddflow.runtime.background import RETRY_SECONDS, rest
from oddflow.runtime.service import Service
from oddflow.store.lease import LeaseLostError
from oddflow.transports.broker.jetstream import WAIT_SECONDS, Broker

POLL_SECONDS = 0.2
SURVEY_SECONDS = 5
CATCHING_UP = b"Oddflow-Catching-Up: true\r\n"  # a header: more follows at once, and may be earlier
UNREADABLE = "messages in JetStream that are not events"


class _Place(msgspec.Struct):
    seq: int = 0
    time: datetime.datetime | None = None


class _Stored(_Place):
    data: bytes = b""
    hdrs: bytes = b""


class _State(msgspec.Struct):
    first_seq: int
    first_ts: datetime.datetime


class _Answer(msgspec.Struct):
    message: _Stored | None = None
    state: _State | None = None
    error: dict[str, int | str] | None = None


def subject_of(prefix: str) -> str:
    return f"{prefix}.events"


class PartitionConsumer:
    def __init__(self, prefix: str, replicas: int, service: Service, broker: Broker) -> None:
        self._prefix, self._replicas, self._service, self._broker = prefix, replicas, service, broker
        self._subject, self._stream = subject_of(prefix), ""

    async def run(self, stopping: asyncio.Event) -> None:
        log.info("waiting for the partition", subject=self._subject)
        while not stopping.is_set():
            try:
                if self._service.flows.is_owner:
                    await self._read(stopping)
                await rest(POLL_SECONDS, stopping)
            except (StorageError, LeaseLostError):  # the stored place says what got through
                await rest(RETRY_SECONDS, stopping)

    async def _read(self, stopping: asyncio.Event) -> None:
        flows, surveyed_at = self._service.flows, time.monotonic()
        saved = await flows.position(self._prefix)
        place = await self._survey(msgspec.json.decode(saved, type=_Place) if saved else _Place())
        log.info("consuming", subject=self._subject, after=place.seq)
        while flows.is_owner and not stopping.is_set():
            answer = await self._ask("MSG.GET", {"seq": place.seq + 1, "next_by_subj": self._subject})
            if stored := answer.message:
                place = _Place(stored.seq, stored.time)
                position = self._prefix, msgspec.json.encode(place)
                await flows.submit(*self._events(stored), position, CATCHING_UP in stored.hdrs)
            elif time.monotonic() > surveyed_at + SURVEY_SECONDS:
                place, surveyed_at = await self._survey(place, is_caught_up=True), time.monotonic()
            else:
                await rest(POLL_SECONDS, stopping)

    def _events(self, stored: _Stored) -> tuple[Events, dict[str, int]]:
        try:
            return arrow.from_bytes(stored.data), {}
        except RecordError as error:
            log.warning("a message was left out", sequence=stored.seq, cause=str(error))
            return Events(), {UNREADABLE: 1}

    async def _survey(self, place: _Place, is_caught_up: bool = False) -> _Place:
        """Says what is amiss with the stream, and returns the place to read on from."""
        self._stream = await self._broker.stream_for(f"{self._prefix}.*", self._replicas)
        if not (state := (await self._ask("INFO", {})).state):
            return place
        if place.time and state.first_seq <= place.seq and state.first_ts > place.time:
            log.warning("the stream was made anew; reading it from its start", stream=self._stream)
            return _Place()
        if place.seq and state.first_seq > place.seq + 1 and not is_caught_up:
            log.warning("the stream dropped messages unread", at_most=state.first_seq - place.seq - 1)
        return place

    async def _ask(self, call: str, request: dict[str, object]) -> _Answer:
        """An empty answer if there is no such message or stream."""

        async def attempt() -> _Answer:
            subject = f"$JS.API.STREAM.{call}.{self._stream}"
            reply = await self._broker.client.request(subject, msgspec.json.encode(request), WAIT_SECONDS)
            answer = msgspec.json.decode(reply.data, type=_Answer)
            if answer.error and answer.error.get("code") != 404:
                APIError.from_error(answer.error)
            return answer

        return await self._broker.insist(f"cannot read the stream {self._stream}", attempt)
