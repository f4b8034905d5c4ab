"""Keeping a busy worker reachable.

uvloop accepts one connection in a turn of its loop. With thousands of clients a turn is long, and a probe
would wait a minute behind other newcomers.
"""

import asyncio
import socket
from contextlib import suppress
from functools import partial
from typing import Any

from oddflow.transports.http.protocol import ShortCutProtocol

_MANY_CONNECTIONS = 128  # below this, accepting one at a time spreads them over the workers


class AcceptingProtocol(ShortCutProtocol):
    def __init__(self, listening: socket.socket, **settings: Any) -> None:
        super().__init__(**settings)
        self._listening, self._settings = listening, settings

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        if len(self.connections) > _MANY_CONNECTIONS:
            self._listening.setblocking(False)
            with suppress(OSError):  # nobody else is waiting
                while True:
                    task = asyncio.create_task(self._adopt(self._listening.accept()[0]))
                    self.tasks.add(task)
                    task.add_done_callback(self.tasks.discard)

    async def _adopt(self, connection: socket.socket) -> None:
        factory = partial(AcceptingProtocol, self._listening, **self._settings)
        with suppress(OSError):  # it left, or its TLS handshake failed
            await self.loop.connect_accepted_socket(factory, connection, ssl=self.config.ssl)
