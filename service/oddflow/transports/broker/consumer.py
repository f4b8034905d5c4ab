"""Records from JetStream to verdicts in JetStream, exactly one for each.

A record is acknowledged only after its verdict is stored. If a consumer dies in between, another scores
the record again, and the verdict stream drops the second copy by its message id.
"""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations

from oddflow.data.batch import Batch
from oddflow.data.errors import AwayError, OddflowError
from oddflow.data.logging import log
from oddflow.data.records import MAX_RECORD_BYTES, to_json
from oddflow.data.verdicts import Rejection
from oddflow.runtime.service import Service
from oddflow.transports.broker.durable import Durable
from oddflow.transports.broker.jetstream import Broker, covers
from oddflow.transports.broker.pulling import Puller
from oddflow.transports.broker.wire import Message, Received

FETCH_RECORDS = 1000
_TURNS_TO_SEND = 4  # of the event loop, from a task's start until the client has written its frames
CHECK_SECONDS = 5  # between looks at the durable, and between log lines about bad records


@dataclass(frozen=True)
class Routing:
    records: str
    verdicts: str
    dead_letter: str
    durable: str
    replicas: int

    def __post_init__(self) -> None:
        if any(covers(*pair) for pair in permutations((self.records, self.verdicts, self.dead_letter), 2)):
            raise OddflowError("records, verdicts and dead letters each need a subject of their own")


class RecordConsumer:
    def __init__(self, routing: Routing, service: Service, broker: Broker) -> None:
        self._routing, self._service, self._broker = routing, service, broker
        self._id_endings: dict[str, bytes] = {}  # by subject
        self._dead, self._last_error, self._told_at = 0, "", -math.inf

    async def run(self, stopping: asyncio.Event) -> None:
        routing, broker = self._routing, self._broker
        outputs = routing.verdicts, routing.dead_letter
        durable = Durable(broker, routing.durable, routing.records, outputs, routing.replicas)
        await durable.ensure()
        for subject in outputs:
            # A stream drops a second message with the same id, even if its subject is another.
            is_shared = await broker.stream_for(subject, routing.replicas) == durable.stream
            self._id_endings[subject] = b".answer" if is_shared else b""
        log.info("consuming", subject=routing.records, model=self._service.engine.bundle.id)
        while not stopping.is_set():
            await self._consume(durable, stopping)

    async def _consume(self, durable: Durable, stopping: asyncio.Event) -> None:
        """Until it is stopped, or the subject has moved to another stream."""
        stream, checked_at = durable.stream, time.monotonic()
        storing = asyncio.create_task(asyncio.sleep(0))
        async with self._broker.client.inbox() as inbox:
            puller = Puller(self._broker, inbox, stream, durable.name, FETCH_RECORDS)
            while durable.stream == stream and not (stopping.is_set() and puller.is_idle):
                try:
                    messages = await puller.pull(wants_more=not stopping.is_set())
                except AwayError as error:
                    log.warning("the broker is away", cause=str(error))
                    messages = await asyncio.sleep(1, [])
                for _ in range(_TURNS_TO_SEND):  # so that the broker has work while these are scored
                    await asyncio.sleep(0)
                answers = self._answers(messages)
                await storing
                storing = asyncio.create_task(self._store(answers, messages))
                self._tell_of_dead_letters()
                if not stopping.is_set() and (not messages or time.monotonic() > checked_at + CHECK_SECONDS):
                    await durable.ensure()
                    checked_at = time.monotonic()
            await storing

    async def _store(self, answers: Sequence[Message], messages: Sequence[Received]) -> None:
        if messages:
            await self._broker.publish(answers)
            with suppress(AwayError), self._broker.translated("cannot acknowledge"):  # they then come again
                await self._broker.client.acknowledge(messages)

    def _answers(self, messages: Sequence[Received]) -> list[Message]:
        if not messages:
            return []
        schema, answers = self._service.engine.bundle.schema, []
        batch = Batch.of_json([message.body for message in messages], range(len(messages)), schema)
        for message, answer in zip(messages, self._service.answer(batch), strict=True):
            subject, body = self._routing.verdicts, answer
            if isinstance(answer, Rejection):
                subject, body = self._routing.dead_letter, _letter(message, answer)  # type: ignore[assignment]
                self._dead, self._last_error = self._dead + 1, answer.error
            # The time tells a stream from an earlier one of the same name.
            key = message.id or b"%b-%d-%d" % message.place
            answers.append(Message(subject, to_json(body), key + self._id_endings[subject]))
        return answers

    def _tell_of_dead_letters(self) -> None:
        if self._dead and time.monotonic() > self._told_at + CHECK_SECONDS:
            subject = self._routing.dead_letter
            log.warning(
                "records were refused", count=self._dead, subject=subject, last_error=self._last_error
            )
            self._dead, self._told_at = 0, time.monotonic()


def _letter(message: Received, refusal: Rejection) -> dict[str, object]:
    record = message.body[:MAX_RECORD_BYTES].decode(errors="replace")
    return {"error": refusal.error, "field": refusal.field, "sequence": message.place[1], "record": record}
