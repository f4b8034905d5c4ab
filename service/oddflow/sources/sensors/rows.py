"""What a mapping declares, and the rows that it reads, whichever form they came in."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import repeat
from operator import is_not
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from oddflow.data.arrays import Column, Ints, Mask
from oddflow.events.table import EventTable
from oddflow.sources.sensors.values import TRUTH, WORD, Kind, Problems, read_column, tested

Product = Literal["flows", "protocols"]  # one-way records count as flows
Row = dict[str, Column]  # a column for each field of a layout

NO_CONNECTIONS = "found no connections; they are in Zeek's conn.log and in Suricata's flow events"
OTHER_EVENTS = "events of other kinds"
LOG_NAME = "_path"
_ZEEK_ENDPOINT = re.compile(r"(?:id.{0,3}?)?((?:orig|resp)[_ ][hp])")  # the dot in id.orig_h is configurable


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """One spelling for `src_addr`, `SrcAddr` and `src-addr`. Dots stand for nesting, and stay."""
    name = name.strip().lower()
    if endpoint := _ZEEK_ENDPOINT.fullmatch(name):
        name = f"id.{endpoint[1]}"
    if name == "_path":  # Zeek's name for the log, which is not the `path` of a share
        return LOG_NAME
    return re.sub(r"[^\w.]|_", "", name)


class Field:
    """Where a value may stand; the first of its names that is set gives it.

    Every row must have one that is `required`. One `in_header` may be unset, but a table needs its column.
    """

    def __init__(self, kind: Kind, *spellings: str, required: bool = False, in_header: bool = False) -> None:
        self.in_header = required or in_header
        self.kind, self.spellings, self.required = kind, spellings, required
        self.names = tuple(map(plain_name, spellings))


LABEL = Field(TRUTH, "label", "class")


class RowSort(NamedTuple):
    """One sort of row, such as Zeek's connections."""

    gives: Product
    fields: Mapping[str, Field]
    build: Callable[[Row], EventTable]
    sign: str | None = None  # a table without this column has no such rows
    # Faults that take more than one field to see: the field to name, the problem, and the rows that have it.
    check: Callable[[Row], Iterable[tuple[str, str, Mask]]] = lambda _: ()


class Sensor(NamedTuple):
    title: str
    recognise: Callable[[Set[str]], bool]  # from the plain names of a header or an event
    anchor: tuple[str, ...]  # every row worth reading has one of these
    layouts: tuple[RowSort, ...]
    # Which rows have which layout, or why they are skipped; the first match counts. None: all have the first.
    sort: Callable[["Rows"], Iterable[tuple[RowSort | str, Mask | bool]]] | None = None
    sorted_by: tuple[str, ...] = ()  # what `sort` looks at, beyond the layouts' fields

    def fields(self) -> list[Field]:
        own = [field for layout in self.layouts for field in layout.fields.values()]
        return [*own, Field(WORD, *self.sorted_by)]


class Rows(ABC):
    header: Collection[str] = ()  # the plain names of a table's columns; events have none
    constants: Mapping[str, str] = {}  # what a header says of all its rows

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Ints) -> Self: ...

    @abstractmethod
    def line(self, row: int) -> int: ...

    @abstractmethod
    def is_set(self, name: str) -> Mask | bool: ...

    @abstractmethod
    def read(self, field: Field) -> tuple[Column, Problems]: ...

    def has(self, *spellings: str) -> Mask:
        found = np.zeros(len(self), bool)
        for name in map(plain_name, spellings):
            found |= self.is_set(name)
        return found

    def says(self, spellings: Sequence[str], test: Callable[[str], bool]) -> Mask:
        """Tests the field's text in lower case, which is empty where it is unset."""
        field = Field(kind := tested(test), *spellings)
        if constant := next(filter(None, map(self.constants.get, field.names)), None):
            return np.full(len(self), kind.read(constant))
        return self.read(field)[0]

    def absent(self, field: Field) -> tuple[Column, Problems]:
        problems = dict.fromkeys(range(len(self)), "is absent") if field.required else {}
        return field.kind.gather([field.kind.missing]).repeat(len(self), axis=0), problems


@dataclass
class ListedRows(Rows):
    """Python objects, one for each row."""

    items: Sequence[Any]
    lines: Ints
    cells: Callable[[str, Sequence[Any]], list[Any] | None]  # a column by name; None if there is none
    header: Collection[str] = ()
    constants: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.items)

    def take(self, rows: Ints) -> Self:
        items = list(map(self.items.__getitem__, rows.tolist()))
        return type(self)(items, self.lines[rows], self.cells, self.header, self.constants)

    def line(self, row: int) -> int:
        return int(self.lines[row])

    def is_set(self, name: str) -> Mask | bool:
        cells = self.cells(name, self.items)
        return cells is not None and np.fromiter(map(is_not, cells, repeat(None)), bool, len(cells))

    def read(self, field: Field) -> tuple[Column, Problems]:
        cells = first_set(self.cells(name, self.items) for name in field.names)
        return self.absent(field) if cells is None else read_column(field.kind, cells, field.required)


def first_set(columns: Iterable[list[Any] | None]) -> list[Any] | None:
    """Row by row. None if there is no cell that is set."""
    cells: list[Any] | None = None
    for column in columns:
        if column and (column[0] is not None or column.count(None) < len(column)):
            pairs = zip(cells or (), column, strict=False)
            cells = [other if cell is None else cell for cell, other in pairs] if cells else column
    return cells
