"""Events of one kind, as one array for each field. A field's annotation says what it holds."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from itertools import count
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

from oddflow.data import addresses
from oddflow.data.addresses import Addresses
from oddflow.data.arrays import Column, Ints, Mask
from oddflow.data.incidents import moment


class ColumnType(NamedTuple):
    form: Literal["time", "number", "code", "address", "id", "name", "word", "text", "addresses"]
    dtype: Any
    missing: Any  # stands for what a sensor does not give
    words: Mapping[int, Any] | None = None  # what each code means, if they are all known

    def column(self, values: Sequence[Any]) -> Column:
        """From plain values. Raises ValueError if an address is none."""
        match self.form:
            case "address":
                return addresses.from_texts(values)
            case "id":
                return np.array([text.encode() for text in values], np.bytes_)
        return np.fromiter(values, self.dtype, len(values))

    def values(self, column: Column) -> list[Any]:
        """As people read them."""
        match self.form:
            case "address":
                return [None if each == self.missing else each for each in addresses.to_texts(column)]
            case "id":
                return [each.decode(errors="replace") or None for each in column.tolist()]
            case "time":
                return list(map(moment, column.tolist()))
            case "name" | "word" | "text":
                return [each or None for each in column.tolist()]
        return list(map(self.words.get, column.tolist())) if self.words else list(column.tolist())


Times = Annotated[NDArray[np.float64], ColumnType("time", np.float64, 0)]  # seconds since 1970
Amounts = Annotated[NDArray[np.float64], ColumnType("number", np.float64, np.nan)]
Ports = Annotated[NDArray[np.uint16], ColumnType("code", np.uint16, 0)]
Hosts = Annotated[Addresses, ColumnType("address", np.uint64, "::")]
Ids = Annotated[NDArray[np.bytes_], ColumnType("id", np.bytes_, "")]  # UTF-8
NAME, TRAITS = ColumnType("name", object, ""), ColumnType("code", np.uint32, 0)
Names = Annotated[Column, NAME]  # of domains, in lower case
Words = Annotated[Column, ColumnType("word", object, "")]  # in lower case
Texts = Annotated[Column, ColumnType("text", object, "")]
AddressLists = Annotated[Column, ColumnType("addresses", object, ())]  # tuples of texts

LAST_TIME = 1e11  # in the year 5138


@dataclass(slots=True)
class EventTable:
    """The source is the side that opened the connection."""

    kind: ClassVar[str]
    lead_seconds: ClassVar[float] = 0  # how much earlier than its time an event takes its place in the order
    # Columns that the hunter adds when the events are kept. `traits` has a bit for each way in which one was
    # counted.
    annotations: ClassVar[Mapping[str, ColumnType]] = {"traits": TRAITS}

    start: Times
    src_ip: Hosts
    src_port: Ports  # for ICMP, the type
    dst_ip: Hosts
    dst_port: Ports  # for ICMP, the code

    @classmethod
    def types(cls) -> dict[str, ColumnType]:
        return _types(cast(Any, cls))

    @classmethod
    def filled(cls, **given: Any) -> Self:
        """A column that is not given is missing, and a single number stands for every row."""
        count, columns = len(given["start"]), {}
        for name, column_type in cls.types().items():
            column = given.get(name, column_type.missing)
            is_whole = isinstance(column, np.ndarray)
            columns[name] = column if is_whole else column_type.column([column]).repeat(count, axis=0)
        return cls(**columns)

    @classmethod
    def of(cls, rows: Sequence[Any]) -> Self:
        """From named tuples of plain values."""
        given = dict(zip(rows[0]._fields, zip(*rows, strict=True), strict=True)) if rows else {"start": ()}
        return cls.filled(**{name: cls.types()[name].column(values) for name, values in given.items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if not parts:
            return cls.of([])
        return cls(*map(np.concatenate, zip(*(part.columns().values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Ints | Mask | slice) -> Self:
        columns = self.columns().values()
        if isinstance(rows, slice):
            return type(self)(*(column[rows] for column in columns))
        chosen: Any = np.flatnonzero(rows) if np.asarray(rows).dtype == bool else rows
        return type(self)(*(column.take(chosen, axis=0) for column in columns))  # quicker than indexing

    def columns(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.types()}

    def by_start(self) -> Self:
        """Rows that start together keep their order."""
        is_sorted = (self.start[1:] >= self.start[:-1]).all()
        return self if is_sorted else self[np.argsort(self.start, kind="stable")]

    def pieces(self, size: int) -> Iterator[Self]:
        return (self[at : at + size] for at in range(0, len(self), size))


@cache
def _types(kind: Any) -> dict[str, ColumnType]:
    return {each.name: cast(Any, each.type).__metadata__[0] for each in fields(kind)}


def mapped(function: Callable[[Any], Any], column: Column, dtype: Any = object) -> Column:
    """It is called once for each distinct value."""
    places: dict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(places.__getitem__, column.tolist()), np.intp, len(column))
    return np.fromiter(map(function, places), dtype, len(places))[codes]
