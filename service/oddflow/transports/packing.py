"""Flows in binary columns, as one oddflow process sends them to another. What arrives is checked."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import numpy as np

from oddflow.data.errors import RecordError
from oddflow.data.flows import HOME, SENSORS, STATES, UNMARKED, Flows
from oddflow.data.records import MAX_ID_LENGTH
from oddflow.data.truth import ATTACK, NORMAL, UNLABELLED

_LONGEST_ID_BYTES = 4 * MAX_ID_LENGTH


@contextmanager
def unpacking() -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, ValueError, TypeError, SyntaxError, OverflowError) as error:
        raise RecordError(f"these are not flows as `oddflow watch` packs them: {error}") from None


def check_flows(flows: Flows) -> None:
    """Raises ValueError. Compiled code trusts these columns, and would read past the end of a table."""
    for (name, column), model in zip(flows.columns().items(), Flows.of([]).columns().values(), strict=True):
        is_id = name == "id" and column.dtype.kind == "S" and column.itemsize <= _LONGEST_ID_BYTES
        if not (is_id or column.dtype == model.dtype) or column.shape != (len(flows), *model.shape[1:]):
            raise ValueError(f"{name} has another type or length")
    amounts = flows.duration, flows.src_bytes, flows.dst_bytes, flows.src_packets, flows.dst_packets
    if not (
        np.isfinite(flows.start).all()
        and not any(((column < 0) | np.isinf(column)).any() for column in amounts)
        and (flows.state < len(STATES)).all()
        and (flows.sensor < len(SENSORS)).all()
        and np.isin(flows.truth, (NORMAL, ATTACK, UNLABELLED)).all()
        and all(((mark >= UNMARKED) & (mark <= HOME)).all() for mark in (flows.src_mark, flows.dst_mark))
    ):
        raise ValueError("a value is out of range")
    b" ".join(flows.id.tolist()).decode()
