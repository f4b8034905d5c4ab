"""Python's own forms of records, mappings and data frames, and Parquet files, which hold frames."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np

from oddflow.data.batch import Batch
from oddflow.data.errors import RecordError
from oddflow.data.fields import absence, absent, find_fields, renames_label
from oddflow.data.kdd import KDD
from oddflow.data.records import Strict, convert_record, interpret
from oddflow.data.schema import Schema

_BESIDE = ("context", "synthetic")  # frames with these are read row by row


def batch_of_mappings(mappings: Iterable[Mapping[str, Any]], schema: Schema = KDD) -> Batch:
    listed = list(mappings)
    if listed and renames_label(listed[0], schema):
        return _whole(Batch.parse(enumerate(listed), interpret, schema))
    with suppress(RecordError):
        return Batch.of(list(map(Strict(schema).convert, listed)), (), schema)
    return _whole(Batch.parse(enumerate(listed), convert_record, schema))  # it says which record


def batch_of_table(frame: Any, schema: Schema = KDD) -> Batch:
    """In a pandas frame, NaN is a missing value."""
    if hasattr(frame, "iloc"):
        with suppress(ValueError, TypeError):
            return _read_pandas(frame, schema)
    return _whole(_read(arrow_table(frame), schema, 0))


def batches_of_parquet(file: Any, schema: Schema = KDD) -> Iterator[Batch]:
    """The records of a `ParquetFile`. A row's number stands for its line."""
    import pyarrow as pa

    first = 1
    for rows in file.iter_batches(8192, use_threads=False):
        yield _read(pa.table(rows), schema, first)
        first += len(rows)


def arrow_table(frame: Any) -> Any:
    import pyarrow as pa

    try:
        return pa.table(frame)
    except (pa.ArrowException, ValueError):
        if not hasattr(frame, "iloc"):
            raise
    # pandas allows a name twice, and a column that mixes numbers and text.
    columns = [column.astype("string") if column.dtype == object else column for _, column in frame.items()]
    return pa.table(list(map(pa.array, columns)), list(map(str, frame.columns)))


def _read_pandas(frame: Any, schema: Schema) -> Batch:
    """Converting a frame to Arrow costs a millisecond whatever its size, so only its texts go that way."""
    import pyarrow as pa

    from oddflow.sources.tables.columns import batch_of_columns

    places = dict(_places(tuple(map(str, frame.columns.tolist())), schema))
    numbers = frame.take([places.pop(name) for name in schema.numeric_names], axis=1).to_numpy()
    if (
        numbers.dtype.kind not in "fiu"
        or frame.index.names != [None]
        or not places.keys().isdisjoint(_BESIDE)
    ):
        raise ValueError("not a plain frame")
    texts = {name: pa.array(frame.iloc[:, at]) for name, at in places.items()}
    return batch_of_columns(np.array(numbers, np.float64, order="C"), None, texts, schema)


@lru_cache(maxsize=16)
def _places(names: tuple[str, ...], schema: Schema) -> Mapping[str, int]:
    if schema.origin != "table" and names[: len(schema.names)] == tuple(map(str, range(len(schema.names)))):
        names = (*schema.names, "label")[: len(names)]  # it was read from a file without a header
    places = find_fields(names, schema)
    if lacking := absent(places, schema):
        raise absence(lacking)
    beside = {name: at for at, name in enumerate(names) if name in _BESIDE and at not in places.values()}
    return {**places, **beside}


def _read(table: Any, schema: Schema, first: int) -> Batch:
    from oddflow.sources.tables.columns import batch_from_table

    places = _places(tuple(table.column_names), schema)
    table = table.select(list(places.values())).rename_columns(list(places))
    if places.keys().isdisjoint(_BESIDE):
        with suppress(ValueError, TypeError):
            return batch_from_table(table, schema)
    rows = chain.from_iterable(part.to_pylist() for part in table.to_batches(4096))
    return Batch.parse(enumerate(rows, first), convert_record, schema)  # slower, and names the field at fault


def _whole(batch: Batch) -> Batch:
    if batch.bad_rows:
        _, index, error = batch.bad_rows[0]
        refusal = RecordError(f"record {index}: {error}")
        refusal.field = error.field
        raise refusal
    return batch
