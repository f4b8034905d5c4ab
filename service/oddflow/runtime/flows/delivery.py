"""What comes in at one time, and its form in the journal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from oddflow.events.flows import Flows, NameEvent

BAD_ROWS = "bad rows"


class Packed(NamedTuple):
    """An array, for MessagePack."""

    dtype: str
    shape: tuple[int, ...]
    content: bytes

    @classmethod
    def of(cls, array: NDArray[Any]) -> Self:
        return cls(array.dtype.str, array.shape, array.tobytes())

    def array(self) -> NDArray[Any]:
        return np.frombuffer(self.content, self.dtype).reshape(self.shape).copy()


def pack(flows: Flows) -> dict[str, Packed]:
    return {name: Packed.of(column) for name, column in flows.columns().items()}


def unpack(columns: Mapping[str, Packed]) -> Flows:
    return Flows(**{name: column.array() for name, column in columns.items()})


class _Entry(msgspec.Struct):
    flows: dict[str, Packed]
    names: list[NameEvent]
    scored: bool


@dataclass(frozen=True)
class Delivery:
    flows: Flows
    names: Sequence[NameEvent] = ()
    scored: bool = False  # they came as records, and have had their verdicts
    skipped: Mapping[str, int] = field(default_factory=dict)  # what the reader left out, by reason

    def __len__(self) -> int:
        return len(self.flows) + len(self.names)

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode(_Entry(pack(self.flows), list(self.names), self.scored))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        entry = msgspec.msgpack.decode(content, type=_Entry)
        return cls(unpack(entry.flows), entry.names, entry.scored)
