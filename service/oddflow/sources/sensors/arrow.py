"""Rows in an Arrow table."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.data.arrays import Column, Ints, Mask
from oddflow.data.records import MAX_ID_LENGTH
from oddflow.events.arrow import values_of
from oddflow.sources.sensors.rows import Field, Rows, first_set
from oddflow.sources.sensors.values import ID, Problems, read_coded, read_column, read_numbers

CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
_TICKS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


@dataclass
class ArrowRows(Rows):
    arrays: Mapping[str, Any]  # by plain name
    count: int
    lines: Callable[[], Ints]  # worked out only if a row is bad
    constants: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.header = self.arrays.keys()
        self._lines: Ints | None = None

    def __len__(self) -> int:
        return self.count

    def take(self, rows: Ints) -> Self:
        places = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows.astype(np.int64))])
        arrays = {name: array.take(places) for name, array in self.arrays.items()}
        return replace(self, arrays=arrays, count=len(rows), lines=lambda: self.lines()[rows])

    def line(self, row: int) -> int:
        self._lines = self.lines() if self._lines is None else self._lines
        return int(self._lines[row])

    def is_set(self, name: str) -> Mask | bool:
        return name in self.arrays and _is_set(self.arrays[name])

    def read(self, field: Field) -> tuple[Column, Problems]:
        arrays = [self.arrays[name] for name in field.names if name in self.arrays]
        arrays = [array for array in arrays if array.null_count < len(array)]
        if not arrays:
            return self.absent(field)
        with suppress(ValueError, NotImplementedError):
            if len(arrays) == 1 or not arrays[0].null_count:
                return _read_whole(field, arrays[0])
            return _read_whole(field, pc.coalesce(*(array.cast(pa.string()) for array in arrays)))
        return read_column(field.kind, first_set(map(_cells, arrays)) or [], field.required)


def _read_whole(field: Field, array: Any) -> tuple[Column, Problems]:
    """Raises ValueError if the cells must be read one by one."""
    if field.kind is ID:
        return _fixed_width(array), {}
    if field.kind.of_numbers and (numbers := _numbers(array)) is not None:
        return read_numbers(field.kind, numbers, array.null_count, field.required), {}
    coded = array if array.type == CODED_TEXT else array.cast(pa.string()).dictionary_encode()
    distinct, codes = coded.dictionary.to_pylist(), values_of(coded.indices, np.int32)
    if coded.null_count:
        distinct, codes = [*distinct, None], np.where(_is_set(coded), codes, len(distinct))
    return read_coded(field.kind, distinct, codes, field.required)


def _numbers(array: Any) -> Column | None:
    """Times and durations come in seconds, and what is unset as NaN."""
    if pa.types.is_timestamp(array.type) or pa.types.is_duration(array.type):
        whole, ticks = np.divmod(values_of(array, np.int64), int(_TICKS_A_SECOND[array.type.unit]))
        numbers = whole + ticks / _TICKS_A_SECOND[array.type.unit]
    elif pa.types.is_floating(array.type) or pa.types.is_integer(array.type):
        numbers = values_of(
            array if array.type == pa.float64() else array.cast(pa.float64(), False), np.float64
        )
    else:
        return None
    return np.where(_is_set(array), numbers, np.nan)


def _fixed_width(array: Any) -> Column:
    if array.null_count or array.type != pa.string():
        raise ValueError
    array = pc.ascii_trim_whitespace(array)
    offsets = np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)
    if not 0 < (width := int(np.diff(offsets).max())) <= MAX_ID_LENGTH:
        raise ValueError
    padded = pc.ascii_rpad(array, width, "\0")
    return np.frombuffer(padded.buffers()[2], np.dtype((np.bytes_, width)), len(array)).copy()


def _cells(array: Any) -> list[Any]:
    if pa.types.is_temporal(array.type) and (numbers := _numbers(array)) is not None:
        return [None if np.isnan(number) else number for number in numbers.tolist()]
    return list(array.to_pylist())


def _is_set(array: Any) -> Mask | bool:
    if array.null_count in (0, len(array)):
        return not array.null_count
    bits = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)
