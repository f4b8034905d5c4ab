"""Flows shared out by home host over JetStream subjects: which flow goes where, and sending them."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from oddflow.data.arrays import Ints
from oddflow.events.flows import Flows
from oddflow.events.home import Home, hosts_of
from oddflow.runtime.flows.delivery import Delivery
from oddflow.sources.sensors.parser import Reading
from oddflow.transports.broker.jetstream import Broker
from oddflow.transports.broker.wire import Message
from oddflow.transports.watch import Sink

_HEADER_BYTES = 1024


@dataclass(frozen=True)
class Partitions:
    prefix: str
    count: int
    home: Home
    replicas: int = 0

    @property
    def all_subjects(self) -> str:
        return f"{self.prefix}.*"

    def subject(self, index: int) -> str:
        """It names the count, so that processes that disagree on it never share a subject."""
        return f"{self.prefix}.{index}-of-{self.count}"

    def owners(self, flows: Flows) -> Ints:
        directions = self.home.select(flows, Counter())[1]
        return Home.partitions(hosts_of(flows.src_ip, flows.dst_ip, directions), self.count)


class PartitionSink(Sink):
    """Each flow goes to one partition. Names go to all, since any host may call an address that they name."""

    takes_names = drops_repeats = True

    def __init__(self, broker: Broker, partitions: Partitions) -> None:
        self._broker, self._partitions = broker, partitions

    def parcels(self, reading: Reading) -> list[Message]:
        owners, messages = self._partitions.owners(reading.flows), []
        for index in range(self._partitions.count):
            subject = self._partitions.subject(index)
            for body in self._bodies(Delivery(reading.flows[owners == index], reading.names)):
                key = hashlib.sha256(subject.encode() + body).hexdigest()[:32]
                messages.append(Message(subject, body, key.encode()))
        return messages

    async def deliver(self, parcel: Message) -> None:
        await self._broker.publish([parcel])

    def to_bytes(self, parcel: Message) -> bytes:
        return msgspec.msgpack.encode(parcel)

    def from_bytes(self, content: bytes) -> Message:
        return msgspec.msgpack.decode(content, type=Message)

    def _bodies(self, delivery: Delivery) -> Iterator[bytes]:
        body, flows, names = delivery.to_bytes(), delivery.flows, delivery.names
        if len(body) + _HEADER_BYTES > self._broker.client.max_payload and len(delivery) > 1:
            in_names = min(len(names), len(delivery) // 2)
            in_flows = len(delivery) // 2 - in_names
            yield from self._bodies(Delivery(flows[:in_flows], names[:in_names]))
            yield from self._bodies(Delivery(flows[in_flows:], names[in_names:]))
        elif len(delivery):
            yield body
