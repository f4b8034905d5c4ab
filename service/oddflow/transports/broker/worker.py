"""A process that works for JetStream, and has no HTTP service."""

import asyncio
from collections.abc import Callable
from typing import Protocol

import uvloop

from oddflow.data.logging import configure_logging, log
from oddflow.runtime.preparing import prepare
from oddflow.runtime.service import Service
from oddflow.runtime.settings import Settings
from oddflow.runtime.stopping import until_signalled
from oddflow.transports.broker.connecting import Servers
from oddflow.transports.broker.exporting import export_metrics
from oddflow.transports.broker.jetstream import Broker


class Job(Protocol):
    async def run(self, stopping: asyncio.Event) -> None: ...


def work(
    job: Callable[[Service, Broker], Job],
    settings: Settings,
    servers: Servers,
    metrics: tuple[str, int] | None,
) -> None:
    async def run(service: Service) -> None:
        if metrics:
            export_metrics(service, *metrics)
        async with service.running(), until_signalled() as stopping, servers.connected(log.warning) as broker:
            await job(service, broker).run(stopping)

    configure_logging()
    uvloop.run(run(Service(prepare(settings)[0])))
