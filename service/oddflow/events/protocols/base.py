"""What every kind of protocol event declares."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

from oddflow.data.arrays import Column
from oddflow.events.table import EventTable, Ids

EARLY_SECONDS = 2  # a handshake, and a clock, may name a peer this long after its flow began


class Log(NamedTuple):
    """Where one sensor writes a kind of event. Times, ids and ends are where it always has them."""

    name: str  # of Zeek's file, or Suricata's event type
    fields: Mapping[str, tuple[str, ...]]  # each column's spellings; a row without the first is no such event
    only: Mapping[str, tuple[str, ...]] = {}  # a field, and the values that it must have


@dataclass(slots=True)
class ProtocolEvents(EventTable):
    """What went on inside connections. `id` is that of the connection, where the sensor gives it."""

    logs: ClassVar[Mapping[Literal["zeek", "suricata", "ecs"], Log]]

    id: Ids

    @classmethod
    def from_log(cls, columns: dict[str, Column]) -> Self:
        """A field of `logs` that is no column comes here as words."""
        return cls.filled(**columns)

    def namings(self) -> tuple[Column, Column] | None:
        """If these events give names to addresses: each one's name, and its tuple of addresses."""
        return None
