"""Pulling a consumer's messages, with the next batch on its way while one is worked on."""

import re
import time

import msgspec

from oddflow.data.errors import AwayError
from oddflow.transports.broker.jetstream import WAIT_SECONDS, Broker
from oddflow.transports.broker.wire import Inbox, Received

PULL_SECONDS = 1
_LULL_SECONDS = 0.003  # what has come is handed on once nothing more comes for so long


class Puller:
    def __init__(self, broker: Broker, inbox: Inbox, stream: str, consumer: str, most: int) -> None:
        self._broker, self._inbox, self._most = broker, inbox, most
        self._subject = f"$JS.API.CONSUMER.MSG.NEXT.{stream}.{consumer}"
        self._owed, self._overdue_at = 0, 0.0  # of the request that is out

    @property
    def is_idle(self) -> bool:
        return not (self._inbox.messages or (self._owed and time.monotonic() < self._overdue_at))

    async def pull(self, wants_more: bool = True) -> list[Received]:
        """Empty after about a second without messages. Raises AwayError."""
        if self.is_idle and wants_more:
            await self._ask()
        inbox = self._inbox
        if not inbox.messages:
            await inbox.wait(self._overdue_at - time.monotonic())
        while len(inbox.messages) < self._owed and await inbox.wait(_LULL_SECONDS):
            pass
        received, inbox.messages = inbox.messages, []
        messages = [each for each in received if each.reply.startswith(b"$JS.ACK.")]
        self._owed = 0 if len(messages) < len(received) else max(self._owed - len(messages), 0)
        if not messages and received and not (status := received[-1].status).startswith(("404", "408")):
            if limit := re.search(r"MaxRequestBatch of (\d+)", status):
                self._most = int(limit[1])
            else:
                raise AwayError(f"cannot ask for messages: {status}")
        if messages and wants_more and not self._owed:
            await self._ask()
        return messages

    async def _ask(self) -> None:
        request = msgspec.json.encode({"batch": self._most, "expires": PULL_SECONDS * 10**9})
        self._owed, self._overdue_at = self._most, time.monotonic() + PULL_SECONDS + WAIT_SECONDS
        with self._broker.translated("cannot ask for messages"):
            await self._broker.client.publish(self._subject, request, f"{self._inbox.subject.decode()}.m")
