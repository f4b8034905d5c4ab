"""The durable consumer that a group of `consume` processes shares."""

from collections.abc import Sequence
from contextlib import suppress

from nats.js.api import AckPolicy, ConsumerConfig, ConsumerInfo, DeliverPolicy
from nats.js.errors import NotFoundError

from oddflow.data.errors import OddflowError
from oddflow.transports.broker.jetstream import Broker, covers

ACK_SECONDS = 15  # an unacknowledged record then goes to another consumer


class Durable:
    def __init__(
        self, broker: Broker, name: str, subject: str, outputs: Sequence[str], replicas: int
    ) -> None:
        self._broker, self.name, self._subject = broker, name, subject
        self._outputs, self._replicas = outputs, replicas
        self.stream = ""
        self._done: tuple[object, int] | None = (
            None  # when the stream was made, and how far all is acknowledged
        )

    async def ensure(self) -> None:
        """Joins it, or makes it. If it has been deleted, it is made again from where it had come to."""
        self.stream = await self._broker.stream_for(self._subject, self._replicas)
        await self._broker.insist(f"cannot join the consumer {self.name}", self._ensure)

    async def _ensure(self) -> None:
        jetstream, info = self._broker.jetstream, None
        stream = await jetstream.stream_info(self.stream)
        done = self._done[1] if self._done and self._done[0] == stream.created else 0
        with suppress(NotFoundError):
            info = await jetstream.consumer_info(self.stream, self.name)
        if not info:
            if self._done:
                self._broker.tell(
                    f"the consumer {self.name} is gone; making it again from message {done + 1}"
                )
            config = ConsumerConfig(
                name=self.name,
                durable_name=self.name,
                filter_subject=self._subject,
                ack_wait=ACK_SECONDS,
                max_ack_pending=20_000,
                deliver_policy=DeliverPolicy.BY_START_SEQUENCE if done else DeliverPolicy.ALL,
                opt_start_seq=done + 1 if done else None,
            )
            info = await jetstream.add_consumer(self.stream, config)
        self._check(info, stream.config.subjects or [])
        self._done = stream.created, max(done, info.ack_floor.stream_seq if info.ack_floor else 0)

    def _check(self, info: ConsumerInfo, stream_subjects: Sequence[str]) -> None:
        config = info.config
        taken = (
            [config.filter_subject] if config.filter_subject else config.filter_subjects or stream_subjects
        )
        problem = None
        if config.deliver_subject or config.ack_policy == AckPolicy.NONE:
            problem = "is not a pull consumer that takes acknowledgements"
        elif not any(covers(each, self._subject) for each in taken) or any(
            covers(each, output) for each in taken for output in self._outputs
        ):
            problem = f"reads {', '.join(taken)}, not --subject {self._subject}"
        if problem:
            raise OddflowError(
                f"the consumer {self.name} of the stream {self.stream} {problem}; choose another --durable"
            )
