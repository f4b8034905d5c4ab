"""The serving bundle's part in the pipeline."""

import asyncio
from collections.abc import Callable

from oddflow.data.arrays import Floats
from oddflow.engine import Engine
from oddflow.events.flows import Flows
from oddflow.features.derive import records_of
from oddflow.runtime.learning.models import Models


class EngineScoring:
    """The pipeline calls it from its thread. The engine belongs to the event loop, and so runs there."""

    def __init__(self, models: Models, engine: Callable[[], Engine]) -> None:
        self._models, self._engine, self._loop = models, engine, asyncio.get_running_loop()
        self.is_new = True  # false while flows that were counted before a restart are read again

    @property
    def is_ready(self) -> bool:
        return bool(self._models.serving and self._models.serving.accepts("zeek"))

    def p_values(self, flows: Flows, numbers: Floats) -> Floats:
        batch = records_of(flows, numbers)

        async def score() -> Floats:
            return self._engine().p_values(batch, self.is_new) if self.is_ready else flows.p_value

        return asyncio.run_coroutine_threadsafe(score(), self._loop).result()
