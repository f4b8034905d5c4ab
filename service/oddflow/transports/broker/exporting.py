"""The metrics of a worker that has no HTTP service."""

import asyncio
from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.registry import Collector

from oddflow.runtime.monitoring.metrics import snapshot
from oddflow.runtime.service import Service


def export_metrics(service: Service, host: str, port: int) -> None:
    registry = CollectorRegistry()
    registry.register(_OnLoop(service))
    start_http_server(port, host, registry)


class _OnLoop(Collector):
    """The exporter has its own thread, and the engine belongs to the event loop."""

    def __init__(self, service: Service) -> None:
        self._service, self._loop = service, asyncio.get_running_loop()

    def collect(self) -> Iterable[Metric]:
        return asyncio.run_coroutine_threadsafe(self._snapshot(), self._loop).result(5)

    async def _snapshot(self) -> list[Metric]:
        return list((await snapshot(self._service)).collect())
