"""Records from JetStream to verdicts in JetStream, exactly one for each.

A record is acknowledged only after its verdict is stored. If a consumer dies in between, another scores
the record again, and the verdict stream drops the second copy by its message id.
"""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import nats
import uvloop
from nats.aio.msg import Msg
from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.registry import Collector

from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError
from oddflow.data.records import MAX_RECORD_BYTES, parse_record, to_json
from oddflow.data.verdicts import Rejection
from oddflow.runtime.logging import configure_logging, log
from oddflow.runtime.monitoring.metrics import Snapshot
from oddflow.runtime.service import Service, prepare
from oddflow.runtime.settings import Settings
from oddflow.runtime.stopping import until_signalled
from oddflow.transports.broker.jetstream import MESSAGE_ID, Message, connected

FETCH_RECORDS = 500


@dataclass(frozen=True)
class Routing:
    servers: str = field(repr=False)
    records: str
    verdicts: str
    dead_letter: str
    durable: str
    replicas: int


def run(settings: Settings, routing: Routing, metrics: tuple[str, int] | None) -> None:
    if len({routing.records, routing.verdicts, routing.dead_letter}) < 3:
        raise OddflowError("records, verdicts and dead letters each need a subject of their own")
    configure_logging()
    prepare(settings)
    uvloop.run(_consume(Service(settings), routing, metrics))


async def _consume(service: Service, routing: Routing, metrics: tuple[str, int] | None) -> None:
    if metrics:
        registry = CollectorRegistry()
        registry.register(_OnLoop(service))
        start_http_server(metrics[1], metrics[0], registry)
    async with (
        service.running(),
        until_signalled() as stopping,
        connected(routing.servers, log.warning) as broker,
    ):
        stream = await broker.stream_for(routing.records, routing.replicas)
        for subject in (routing.verdicts, routing.dead_letter):
            await broker.stream_for(subject, routing.replicas)
        subscription = await broker.subscribe(routing.records, stream, routing.durable)
        log.info("consuming", subject=routing.records, model=service.engine.bundle.id)
        while not stopping.is_set():
            try:
                messages = await subscription.fetch(FETCH_RECORDS, timeout=1)
                await broker.publish(_answers(service, messages, routing))
                for message in messages:
                    await message.ack()
            except TimeoutError:
                continue
            except nats.errors.Error as error:  # what was not acknowledged comes again
                log.warning("the broker is away", cause=str(error))
                await asyncio.sleep(1)


def _answers(service: Service, messages: Sequence[Msg], routing: Routing) -> list[Message]:
    batch = Batch.parse(
        ((message.metadata.sequence.stream, message.data) for message in messages),
        parse_record,
        service.engine.bundle.schema,
    )
    answers = []
    for message, answer in zip(messages, service.answer(batch), strict=True):
        if isinstance(answer, Rejection):
            record = message.data[:MAX_RECORD_BYTES].decode(errors="replace")
            letter = {
                "error": answer.error,
                "field": answer.field,
                "sequence": message.metadata.sequence.stream,
                "record": record,
            }
            answers.append(Message(routing.dead_letter, to_json(letter), _identity(message)))
        else:
            answers.append(Message(routing.verdicts, to_json(answer), _identity(message)))
    return answers


def _identity(message: Msg) -> str:
    if given := (message.headers or {}).get(MESSAGE_ID):
        return given
    stored = message.metadata  # the time tells a stream from an earlier one of the same name
    return f"{stored.stream}-{stored.sequence.stream}-{stored.timestamp.timestamp():.0f}"


class _OnLoop(Collector):
    """The exporter has its own thread, and the engine belongs to the event loop."""

    def __init__(self, service: Service) -> None:
        self._service, self._loop = service, asyncio.get_running_loop()

    def collect(self) -> Iterable[Metric]:
        return asyncio.run_coroutine_threadsafe(self._snapshot(), self._loop).result(5)

    async def _snapshot(self) -> list[Metric]:
        incidents = await self._service.casework.totals()
        self._service.note_gauges()
        return list(Snapshot(self._service.engine, self._service.counters, incidents).collect())
