"""What every kind of protocol event declares."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from oddflow.data.arrays import Column, Mask
from oddflow.events.table import ColumnType, EventTable, Ids

EARLY_SECONDS = 2  # a handshake, and a clock, may name a peer this long after its flow began

Outcomes = Annotated[NDArray[np.int8], ColumnType("code", np.int8, -1, {-1: None, 0: False, 1: True})]


class Log(NamedTuple):
    """Where one sensor writes a kind of event.

    Times, ids and ends are where it always has them, unless `fields` say otherwise.
    """

    name: str  # of Zeek's file, or Suricata's event type
    fields: Mapping[str, tuple[str, ...]]  # each column's spellings
    only: Mapping[str, tuple[str, ...]] = {}  # a field, and the values that it must have
    signs: tuple[str, ...] = ()  # a row is such an event if it has the first field, or one of these
    other_names: tuple[str, ...] = ()


@dataclass(slots=True)
class ProtocolEvents(EventTable):
    """What went on inside connections. `id` is that of the connection, where the sensor gives it."""

    logs: ClassVar[Mapping[Literal["zeek", "suricata", "ecs"], Log]]
    told_by: ClassVar[tuple[str, ...]]  # the columns of text that tell apart two events of one moment
    has_ends: ClassVar[bool] = True  # if not, its log need not say between whom it happened
    helps: ClassVar[str] = ""  # what cannot be seen without it

    id: Ids

    @classmethod
    def from_log(cls, columns: dict[str, Column]) -> Self:
        """A field of `logs` that is no column comes here as words."""
        return cls.filled(**columns)


def turn_round(columns: dict[str, Column], rows: Mask) -> None:
    """For events that were logged from the server's side."""
    for one, other in (("src_ip", "dst_ip"), ("src_port", "dst_port")):
        columns[one][rows], columns[other][rows] = columns[other][rows], columns[one][rows]


def outcomes(words: Column) -> Column:
    """From the words in which sensors write true and false."""
    is_true = (words == "t") | (words == "true") | (words == "success")
    return np.where(words == "", -1, is_true).astype(np.int8)
