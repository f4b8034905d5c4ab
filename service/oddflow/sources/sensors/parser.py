"""Connections as either sensor reports them, and what their parsers share."""

import datetime
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from oddflow.data.addresses import pack
from oddflow.data.errors import RecordError
from oddflow.data.flows import ICMP, TCP, UDP, Flows, NameEvent
from oddflow.data.records import MAX_ID_LENGTH, MAX_NAME_LENGTH
from oddflow.data.schema import LARGEST_COUNT
from oddflow.data.truth import ATTACK, NORMAL, UNLABELLED
from oddflow.sources.text import Chunk

LAST_PORT = 65535

Port = Annotated[int, Meta(ge=0, le=LAST_PORT)]
Amount = Annotated[float, Meta(ge=0, le=LARGEST_COUNT)]
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
Id = Annotated[str, Meta(max_length=MAX_ID_LENGTH)]


Column = NDArray[Any]


Reject = Callable[[int, RecordError], None]  # takes the number of the line
PROTOCOLS = {"tcp": TCP, "udp": UDP, "icmp": ICMP, "ipv6-icmp": ICMP}


class Reading(NamedTuple):
    flows: Flows
    names: list[NameEvent]


class LogParser(ABC):
    def __init__(self) -> None:
        self.skipped: Counter[str] = Counter()

    def read(self, chunk: Chunk, reject: Reject) -> Reading:
        rows, names = [], []
        for number, line in chunk.lines():
            try:
                if isinstance(row := self.parse(line), NameEvent):
                    names.append(row)
                elif row:
                    rows.append(row)
            except RecordError as error:
                reject(number, error)
        return Reading(self.flows(rows), names)

    @abstractmethod
    def parse(self, line: str) -> Sequence[Any] | None:
        """The fields of one line, or None if it holds no connection."""

    def flows(self, rows: Sequence[Any]) -> Flows:
        return Flows.of(rows)


def address(text: str, field: str) -> str:
    try:
        pack(text)
    except ValueError as error:
        raise RecordError(str(error), field) from None
    return text


def columns_of(rows: Sequence[Sequence[Any]], types: str) -> list[Column]:
    """`types` has NumPy's letter for each column."""
    columns = zip(*rows, strict=True) if rows else [()] * len(types)
    return [np.array(column, kind) for column, kind in zip(columns, types, strict=True)]


def each(function: Callable[[Any], Any], column: Column, kind: str = "O") -> Column:
    """The function of every value, called once for each distinct one."""
    return np.fromiter(map(cache(function), column.tolist()), kind, len(column))


def log_truth(text: str | None) -> int:
    return {"benign": NORMAL, "malicious": ATTACK}.get((text or "").strip().lower(), UNLABELLED)


def epoch_seconds(moment: str) -> float:
    """ISO 8601; a time without an offset is UTC."""
    parsed = datetime.datetime.fromisoformat(moment)
    return (parsed if parsed.tzinfo else parsed.replace(tzinfo=datetime.UTC)).timestamp()


def header_bytes(address: str) -> int:
    """The IP header and the 8 bytes of a UDP or ICMP header."""
    return 48 if ":" in address else 28
