"""The one Arrow schema of each kind of event, in which events are shipped, journalled and kept."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.data import addresses
from oddflow.data.arrays import Column
from oddflow.data.errors import RecordError
from oddflow.data.words import visible
from oddflow.events.events import KINDS, Events, OfKind
from oddflow.events.table import LAST_TIME, ColumnType, EventTable

MEDIA_TYPE = "application/vnd.oddflow.events+arrow"
_MICROSECONDS = 1e6
_ADDRESS = pa.struct([("high", pa.uint64()), ("low", pa.uint64())])
_ARROW_TYPES = {
    "time": pa.timestamp("us", "UTC"),
    "address": _ADDRESS,
    **dict.fromkeys(("id", "name", "word", "text"), pa.string()),
    "addresses": pa.list_(pa.string()),
}
_LAST = "last"
_LONGEST_TEXT = 4096  # bytes


def schema_of(types: Mapping[str, ColumnType]) -> Any:
    return pa.schema(
        {name: _ARROW_TYPES.get(each.form) or pa.from_numpy_dtype(each.dtype) for name, each in types.items()}
    )


def to_arrow(columns: Mapping[str, Column], types: Mapping[str, ColumnType]) -> Any:
    schema = schema_of(types)
    arrays = [_array(columns[name], each, schema.field(name).type) for name, each in types.items()]
    return pa.Table.from_arrays(arrays, schema=schema)


def column_of(chunks: Any, column_type: ColumnType) -> Column:
    array = chunks.combine_chunks() if isinstance(chunks, pa.ChunkedArray) else chunks
    match column_type.form:
        case "time":
            return np.asarray(values_of(array, np.int64) / _MICROSECONDS)
        case "address":
            return np.stack([values_of(half, np.uint64) for half in array.flatten()], axis=1)
        case "id":
            return np.array(array.cast(pa.binary()).to_pylist(), np.bytes_)
        case "name" | "word" | "text":
            coded = array.dictionary_encode()
            return column_type.column(list(map(visible, coded.dictionary.to_pylist())))[
                values_of(coded.indices, np.int32)
            ]
        case "addresses":
            return column_type.column(list(map(tuple, array.to_pylist())))
    return values_of(array, column_type.dtype).copy()


def from_arrow(kind: type[OfKind], table: Any) -> OfKind:
    """A column that an earlier release did not write is missing."""
    types = kind.types()
    return kind.filled(
        **{name: column_of(table[name], types[name]) for name in types if name in table.column_names}
    )


def values_of(array: Any, dtype: Any) -> Column:
    """Through its buffer: `to_numpy` would import pandas."""
    return np.frombuffer(
        array.buffers()[1] or b"", dtype, len(array), array.offset * np.dtype(dtype).itemsize
    )


def to_bytes(events: Events, compression: str | None = None) -> bytes:
    """An Arrow stream for each kind, in a MessagePack map."""
    streams: dict[str, Any] = {_LAST: b""} if events.is_last else {}
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    for table in events.tables:
        rows, sink = to_arrow(table.columns(), table.types()), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, rows.schema, options=options) as writer:
            writer.write_table(rows)
        streams[table.kind] = memoryview(sink.getvalue())
    return msgspec.msgpack.encode(streams)


def from_bytes(content: bytes) -> Events:
    """Raises RecordError. Compiled code trusts these columns, so whatever another process sent is checked."""
    try:
        streams = msgspec.msgpack.decode(content, type=dict[str, bytes])
        is_last = streams.pop(_LAST, None) is not None
        return Events(*(_checked(KINDS[kind], stream) for kind, stream in streams.items()), is_last=is_last)
    except (msgspec.DecodeError, pa.ArrowException, OSError, KeyError, ValueError, TypeError) as error:
        raise RecordError(f"these are not events as `oddflow watch` ships them: {str(error)[:200]}") from None


def _array(column: Column, column_type: ColumnType, arrow_type: Any) -> Any:
    match column_type.form:
        case "time":
            column = np.rint(column * _MICROSECONDS).astype(np.int64)
        case "address":
            halves = [_numbers(column[:, half], pa.uint64()) for half in range(2)]
            return pa.StructArray.from_arrays(halves, fields=list(_ADDRESS))
        case "id":
            return pa.array(column, pa.binary()).cast(arrow_type)
        case "name" | "word" | "text" | "addresses":
            return pa.array(column, arrow_type)
    return _numbers(column, arrow_type)


def _numbers(column: Column, arrow_type: Any) -> Any:
    return pa.Array.from_buffers(arrow_type, len(column), [None, pa.py_buffer(np.ascontiguousarray(column))])


def _checked(kind: type[EventTable], stream: bytes) -> EventTable:
    rows, types = (
        pa.ipc.open_stream(stream, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all(),
        kind.types(),
    )
    rows.validate(full=True)
    expected = schema_of(types)
    if not all(each in expected for each in rows.schema) or any(
        each.null_count for each in rows.flatten().columns
    ):
        raise ValueError(f"a column of {kind.kind} is unknown, has another type, or has gaps")
    for each in rows.columns:
        if each.type == pa.string() and (pc.max(pc.binary_length(each)).as_py() or 0) > _LONGEST_TEXT:
            raise ValueError("a text is too long")
    table = from_arrow(kind, rows)
    for name, column in table.columns().items():
        if not _is_valid(column, types[name]):
            raise ValueError(f"a value of {name} is out of range")
    return table


def _is_valid(column: Column, column_type: ColumnType) -> bool:
    match column_type.form:
        case "time":
            return bool(((column >= 0) & (column <= 2 * LAST_TIME)).all())
        case "number":
            return not ((column < 0) | np.isinf(column)).any()
        case "addresses":
            return all(map(addresses.pack, set(chain.from_iterable(column))))
    return not column_type.words or bool(np.isin(column, list(column_type.words)).all())
