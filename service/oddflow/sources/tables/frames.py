"""Python's own forms of records, mappings and data frames, and Parquet files, which hold frames."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

from oddflow.data.batch import Batch
from oddflow.data.errors import RecordError
from oddflow.data.fields import absent, find_fields
from oddflow.data.kdd import KDD
from oddflow.data.records import absence, convert_record, converter_like
from oddflow.data.schema import Schema


def batch_of_mappings(mappings: Iterable[Mapping[str, Any]], schema: Schema = KDD) -> Batch:
    listed = list(mappings)
    convert = converter_like(listed[0], schema) if listed else convert_record
    return _whole(Batch.parse(enumerate(listed), convert, schema))


def batch_of_table(frame: Any, schema: Schema = KDD) -> Batch:
    """In a pandas frame, NaN is a missing value."""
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


def _read(table: Any, schema: Schema, first: int) -> Batch:
    from oddflow.sources.tables.columns import batch_from_table

    names = table.column_names
    if schema.origin != "table" and names[: len(schema.names)] == list(map(str, range(len(schema.names)))):
        names = [*schema.names, "label"][: len(names)]  # it was read from a file without a header
    places = find_fields(tuple(names), schema)
    if lacking := absent(places, schema):
        raise absence(lacking)
    beside = {name: names.index(name) for name in ("context", "synthetic") if name in names}
    beside = {name: at for name, at in beside.items() if at not in places.values()}
    table = table.select([*places.values(), *beside.values()]).rename_columns([*places, *beside])
    if not beside:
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
