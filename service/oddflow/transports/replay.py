"""Streaming records through a running service, at a chosen rate."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable

from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError
from oddflow.data.truth import ATTACK, NORMAL, truths
from oddflow.data.verdicts import Rejection
from oddflow.sources.inputs import Inputs
from oddflow.transports.client import BATCH_ROWS, Endpoint

PATIENCE_SECONDS = 10
_BATCHES_A_SECOND = 10


async def replay(
    batches: Iterable[Batch], endpoint: Endpoint, rate: float | None, tell: Callable[[str], None]
) -> str:
    """Returns a summary."""
    size = min(math.ceil(rate / _BATCHES_A_SECOND), BATCH_ROWS) if rate else BATCH_ROWS
    outcomes: Counter[tuple[int, bool]] = Counter()
    refused, started = 0, time.monotonic()
    async with endpoint.connected(tell, PATIENCE_SECONDS) as client:
        if isinstance(batches, Inputs):  # a table's file is read by the columns of the service's bundle
            batches.schema = await client.schema() or batches.schema
        for piece in (piece for batch in batches for piece in batch.pieces(size)):
            if not outcomes:
                started = time.monotonic()
            answers = await client.score(piece)
            for truth, answer in zip(truths(piece.labels).tolist(), answers, strict=True):
                if isinstance(answer, Rejection):
                    refused += 1
                    tell(f"the service refused record {outcomes.total() + refused:,}: {answer.error}")
                else:
                    outcomes[truth, answer.anomaly] += 1
            if rate:
                await asyncio.sleep(started + outcomes.total() / rate - time.monotonic())
    alerts = sum(count for (_, anomaly), count in outcomes.items() if anomaly)
    summary = f"sent {outcomes.total():,} records in {time.monotonic() - started:.1f} s: {alerts:,} alerts"
    for name, truth in (("false positives", NORMAL), ("detection", ATTACK)):
        if total := outcomes[truth, True] + outcomes[truth, False]:
            summary += f"; {name} {outcomes[truth, True] / total:.2%} of {total:,}"
    if refused:
        raise OddflowError(f"{summary}; refused: {refused:,}")
    return summary
