"""Where `watch` sends a log: to a service, or to JetStream."""

import hashlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from oddflow.data.records import to_json
from oddflow.data.verdicts import Rejection
from oddflow.features.derive import Deriver
from oddflow.sources.following import Follower
from oddflow.sources.sensors.parser import Reading
from oddflow.transports.client import BATCH_ROWS, PACKED_ROWS, Client, Endpoint
from oddflow.transports.packing import Derived, alert_lines
from oddflow.transports.watch import Sink

if TYPE_CHECKING:
    from oddflow.transports.broker.connecting import Servers
    from oddflow.transports.broker.jetstream import Broker
    from oddflow.transports.broker.partitions import Partitions


class _RecordSink(Sink):
    """Each read is in start order. A row that comes later than that is scored where it stands."""

    def __init__(self) -> None:
        self._deriver = Deriver()

    def warm_up(self, follower: Follower) -> None:
        for flows in filter(len, follower.look_back()):
            self._deriver.numbers(flows)

    def parcels(self, reading: Reading) -> list[Derived]:
        flows = reading.flows
        return Derived(flows, self._deriver.numbers(flows)).pieces(self._rows()) if len(flows) else []

    def to_bytes(self, parcel: Derived) -> bytes:
        return parcel.to_bytes()

    def from_bytes(self, content: bytes) -> Derived:
        return Derived.from_bytes(content)

    def _rows(self) -> int:
        return BATCH_ROWS


class _ServiceSink(_RecordSink):
    def __init__(self, client: Client, emit: Callable[[bytes], None], tell: Callable[[str], None]) -> None:
        super().__init__()
        self._client, self._emit, self._tell = client, emit, tell

    async def deliver(self, parcel: Derived) -> None:
        if (alerts := await self._client.alerts_among(parcel)) is None:
            answers = await self._client.score(batch := parcel.batch())
            for answer, name, context in zip(answers, batch.ids, batch.contexts, strict=True):
                if isinstance(answer, Rejection):
                    self.refused += 1
                    self._tell(f"the service refused {name or context}: {answer.error}")
            alerts = alert_lines(answers, batch.contexts)
        self._emit(alerts)

    def _rows(self) -> int:
        return PACKED_ROWS if self._client.takes_packed else BATCH_ROWS


class _BrokerSink(_RecordSink):
    def __init__(self, broker: "Broker", subject: str) -> None:
        super().__init__()
        self._broker, self._subject = broker, subject

    async def deliver(self, parcel: Derived) -> None:
        from oddflow.transports.broker.wire import Message

        records = parcel.batch().records()
        # The id leaves out the features, so that a connection sent again after a restart is dropped.
        ids = (hashlib.sha256(to_json([each.id, each.context])).hexdigest()[:32].encode() for each in records)
        await self._broker.publish(
            [Message(self._subject, to_json(each), key) for each, key in zip(records, ids, strict=True)]
        )


@asynccontextmanager
async def to_service(
    endpoint: Endpoint, emit: Callable[[bytes], None], tell: Callable[[str], None]
) -> AsyncIterator[Sink]:
    async with endpoint.connected(tell) as client:
        yield _ServiceSink(client, emit, tell)


@asynccontextmanager
async def to_broker(servers: "Servers", subject: str, tell: Callable[[str], None]) -> AsyncIterator[Sink]:
    async with servers.connected(tell) as broker:
        await broker.stream_for(subject)
        yield _BrokerSink(broker, subject)


@asynccontextmanager
async def to_partitions(
    servers: "Servers", partitions: "Partitions", tell: Callable[[str], None]
) -> AsyncIterator[Sink]:
    from oddflow.transports.broker.partitions import PartitionSink

    async with servers.connected(tell) as broker:
        await broker.stream_for(partitions.all_subjects)
        yield PartitionSink(broker, partitions)
