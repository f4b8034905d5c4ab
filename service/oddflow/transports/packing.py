"""Flows in binary columns, as one oddflow process sends them to another. What arrives is checked."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

import msgspec
import numpy as np

from oddflow.data.arrays import Floats
from oddflow.data.batch import Batch
from oddflow.data.errors import RecordError
from oddflow.data.kdd import LOGS
from oddflow.data.records import MAX_ID_LENGTH, Context, to_json_lines
from oddflow.data.schema import SENSORS
from oddflow.data.truth import ATTACK, NORMAL, UNLABELLED
from oddflow.data.verdicts import Rejection, Verdict
from oddflow.events.flows import HOME, STATES, UNMARKED, Flows
from oddflow.runtime.flows.delivery import Packed, pack, unpack

PACKED = "application/vnd.oddflow.derived-1+msgpack"  # a service names it in Accept-Post
MOST_PACKED_ROWS = 10_000
_LONGEST_ID_BYTES = 4 * MAX_ID_LENGTH
_LEAST, _MOST = np.array([(feature.minimum, feature.maximum) for feature in LOGS.numeric]).T


class Derived(NamedTuple):
    """Flows with their numeric features. As JSON records they take five times as long to send and read."""

    flows: Flows
    numbers: Floats

    def pieces(self, size: int) -> list["Derived"]:
        parts = (slice(at, at + size) for at in range(0, len(self.flows), size))
        return [Derived(self.flows[rows], self.numbers[rows]) for rows in parts]

    def batch(self) -> Batch:
        from oddflow.features.derive import records_of

        return records_of(*self)

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode((pack(self.flows), Packed.of(self.numbers)))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Unchecked."""
        with unpacking():
            columns, numbers = msgspec.msgpack.decode(content, type=tuple[dict[str, Packed], Packed])
            return cls(unpack(columns), numbers.array())

    def check(self) -> None:
        flows, numbers = self
        with unpacking():
            check_flows(flows)
            if numbers.dtype != np.float64 or numbers.shape != (len(flows), len(_MOST)):
                raise ValueError("the features have another type or shape")
            if not 0 < len(flows) <= MOST_PACKED_ROWS or ((numbers < _LEAST) | (numbers > _MOST)).any():
                raise ValueError("a feature, or the number of rows, is out of range")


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


def alert_lines(answers: Iterable[Verdict | Rejection], contexts: Iterable[Context | None]) -> bytes:
    """What `watch` prints, and all that a service answers to packed flows."""
    alerts = []
    for answer, context in zip(answers, contexts, strict=True):
        if type(answer) is Verdict and answer.anomaly:
            answer.context = context
            alerts.append(answer)
    return to_json_lines(alerts)
