"""Streaming records through a running service, at a chosen rate."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable

from oddflow.data.batch import Batch
from oddflow.data.truth import ATTACK, NORMAL, truths
from oddflow.runtime.retrying import patiently
from oddflow.transports.client import BATCH_ROWS, Endpoint

PATIENCE_SECONDS = 10
_BATCHES_A_SECOND = 10


async def replay(
    batches: Iterable[Batch], endpoint: Endpoint, rate: float | None, tell: Callable[[str], None]
) -> str:
    """Returns a summary."""
    size = min(math.ceil(rate / _BATCHES_A_SECOND), BATCH_ROWS) if rate else BATCH_ROWS
    outcomes: Counter[tuple[int, bool]] = Counter()
    retrying, started = patiently(tell, PATIENCE_SECONDS), time.monotonic()
    async with endpoint.connected() as score:
        for piece in (piece for batch in batches for piece in batch.pieces(size)):
            if not outcomes:
                started = time.monotonic()
            verdicts = await retrying(score, piece.records())  # type: ignore[var-annotated]
            outcomes.update(
                zip(truths(piece.labels).tolist(), (each.anomaly for each in verdicts), strict=True)
            )
            if rate:
                await asyncio.sleep(started + outcomes.total() / rate - time.monotonic())
    alerts = sum(count for (_, anomaly), count in outcomes.items() if anomaly)
    summary = f"sent {outcomes.total():,} records in {time.monotonic() - started:.1f} s: {alerts:,} alerts"
    for name, truth in (("false positives", NORMAL), ("detection", ATTACK)):
        if total := outcomes[truth, True] + outcomes[truth, False]:
            summary += f"; {name} {outcomes[truth, True] / total:.2%} of {total:,}"
    return summary
