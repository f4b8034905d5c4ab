"""One partition's flows, from JetStream into its journal, each once.

The place in the stream is stored in the same transaction as the flows, so the broker keeps no consumer and
needs no acknowledgement. Whichever process holds the partition's lock in the database reads on from there.
"""

import asyncio
import datetime
import time
from dataclasses import replace

import msgspec
from nats.js.errors import APIError

from oddflow.data.errors import RecordError, StorageError
from oddflow.events.flows import Flows
from oddflow.runtime.background import RETRY_SECONDS, rest
from oddflow.runtime.flows.delivery import Delivery
from oddflow.runtime.logging import log
from oddflow.runtime.service import Service
from oddflow.runtime.state.lease import LeaseLostError
from oddflow.transports.broker.jetstream import WAIT_SECONDS, Broker
from oddflow.transports.broker.partitions import Partitions
from oddflow.transports.packing import check_flows, unpacking

POLL_SECONDS = 0.2
SURVEY_SECONDS = 5
UNREADABLE = "messages in JetStream that are not packed flows"
MISROUTED = "flows sent to the wrong partition: `watch` and `consume` differ in --home"


class _Place(msgspec.Struct):
    seq: int = 0
    time: datetime.datetime | None = None


class _Stored(_Place):
    data: bytes = b""


class _State(msgspec.Struct):
    first_seq: int
    first_ts: datetime.datetime
    subjects: dict[str, int] = {}


class _Answer(msgspec.Struct):
    message: _Stored | None = None
    state: _State | None = None
    error: dict[str, int | str] | None = None


class PartitionConsumer:
    def __init__(self, partitions: Partitions, index: int, service: Service, broker: Broker) -> None:
        self._partitions, self._index, self._service, self._broker = partitions, index, service, broker
        self._subject, self._stream = partitions.subject(index), ""
        self._strays = 0  # messages for another number of partitions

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
        saved = await flows.position(self._partitions.prefix)
        place = await self._survey(msgspec.json.decode(saved, type=_Place) if saved else _Place())
        log.info("consuming", subject=self._subject, after=place.seq)
        while flows.is_owner and not stopping.is_set():
            answer = await self._ask("MSG.GET", {"seq": place.seq + 1, "next_by_subj": self._subject})
            if stored := answer.message:
                place = _Place(stored.seq, stored.time)
                await flows.submit(
                    self._delivery(stored), (self._partitions.prefix, msgspec.json.encode(place))
                )
            elif time.monotonic() > surveyed_at + SURVEY_SECONDS:
                place, surveyed_at = await self._survey(place, is_caught_up=True), time.monotonic()
            else:
                await rest(POLL_SECONDS, stopping)

    def _delivery(self, stored: _Stored) -> Delivery:
        try:
            with unpacking():
                delivery = Delivery.from_bytes(stored.data)
                check_flows(delivery.flows)
        except RecordError as error:
            log.warning("a message was left out", sequence=stored.seq, cause=str(error))
            return Delivery(Flows.of([]), skipped={UNREADABLE: 1})
        if misrouted := int((self._partitions.owners(delivery.flows) != self._index).sum()):
            log.warning(MISROUTED, count=misrouted)
            return replace(delivery, skipped={MISROUTED: misrouted})
        return delivery

    async def _survey(self, place: _Place, is_caught_up: bool = False) -> _Place:
        """Says what is amiss with the stream, and returns the place to read on from."""
        partitions = self._partitions
        self._stream = await self._broker.stream_for(partitions.all_subjects, partitions.replicas)
        if not (state := (await self._ask("INFO", {"subjects_filter": partitions.all_subjects})).state):
            return place
        ours = set(map(partitions.subject, range(partitions.count)))
        strays = {subject: count for subject, count in state.subjects.items() if subject not in ours}
        if sum(strays.values()) > self._strays:
            log.warning("flows were published for another number of --partitions", subjects=sorted(strays))
        self._strays = sum(strays.values())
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
