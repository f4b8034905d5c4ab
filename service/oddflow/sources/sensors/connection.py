"""Connections as either sensor reports them, and what their parsers share."""

import datetime
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from oddflow.data.errors import RecordError
from oddflow.data.kdd import LARGEST_COUNT
from oddflow.data.records import MAX_ID_LENGTH, MAX_NAME_LENGTH
from oddflow.sources.text import Chunk

LAST_PORT = 65535

Port = Annotated[int, Meta(ge=0, le=LAST_PORT)]
Amount = Annotated[float, Meta(ge=0, le=LARGEST_COUNT)]
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
Id = Annotated[str, Meta(max_length=MAX_ID_LENGTH)]


Column = NDArray[Any]


class Connections(NamedTuple):
    """A column for each field. Text is in arrays of objects, and an unknown number is NaN."""

    start: Column
    id: Column
    src_ip: Column
    src_port: Column  # for ICMP, the type
    dst_ip: Column
    dst_port: Column  # for ICMP, the code
    protocol: Column
    flag: Column
    duration: Column
    src_bytes: Column
    dst_bytes: Column
    label: Column
    source: Column

    @classmethod
    def of(cls, rows: Sequence[Sequence[Any]]) -> "Connections":
        return cls(*columns_of(rows, "dOOqOqOOdddOO"))

    @classmethod
    def joined(cls, parts: Sequence["Connections"]) -> "Connections":
        return cls(*map(np.concatenate, zip(*parts, strict=True))) if parts else cls.of([])

    @property
    def size(self) -> int:
        return len(self.start)

    def take(self, rows: Column | slice) -> "Connections":
        return Connections(*(column[rows] for column in self))

    def by_start(self) -> "Connections":
        """Connections that start together keep their order."""
        return self.take(np.argsort(self.start, kind="stable"))


Reject = Callable[[int, RecordError], None]  # takes the number of the line


class LogParser(ABC):
    def read(self, chunk: Chunk, reject: Reject) -> Connections:
        rows = []
        for number, line in chunk.lines():
            try:
                if row := self.parse(line):
                    rows.append(row)
            except RecordError as error:
                reject(number, error)
        return self.connections(rows)

    @abstractmethod
    def parse(self, line: str) -> Sequence[Any] | None:
        """The fields of one line, or None if it holds no connection."""

    def connections(self, rows: Sequence[Sequence[Any]]) -> Connections:
        return Connections.of(rows)


def columns_of(rows: Sequence[Sequence[Any]], types: str) -> list[Column]:
    """`types` has NumPy's letter for each column."""
    columns = zip(*rows, strict=True) if rows else [()] * len(types)
    return [np.array(column, kind) for column, kind in zip(columns, types, strict=True)]


def each(function: Callable[[Any], Any], column: Column, kind: str = "O") -> Column:
    """The function of every value, called once for each distinct one."""
    return np.fromiter(map(cache(function), column.tolist()), kind, len(column))


def label_of(text: str | None) -> str | None:
    return {"benign": "normal", "malicious": "attack"}.get(text.strip().lower()) if text else None


def epoch_seconds(moment: str) -> float:
    """ISO 8601; a time without an offset is UTC."""
    parsed = datetime.datetime.fromisoformat(moment)
    return (parsed if parsed.tzinfo else parsed.replace(tzinfo=datetime.UTC)).timestamp()


def header_bytes(address: str) -> int:
    """The IP header and the 8 bytes of a UDP or ICMP header."""
    return 48 if ":" in address else 28
