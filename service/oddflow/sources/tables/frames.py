"""Python's own forms of records: mappings and data frames."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from oddflow.data.batch import Batch
from oddflow.data.errors import RecordError
from oddflow.data.kdd import KDD
from oddflow.data.records import convert_record
from oddflow.data.schema import Schema


def batch_of_mappings(mappings: Iterable[Mapping[str, Any]], schema: Schema = KDD) -> Batch:
    batch = Batch.parse(enumerate(mappings), convert_record, schema)
    if batch.bad_rows:
        _, index, error = batch.bad_rows[0]
        refusal = RecordError(f"record {index}: {error}")
        refusal.field = error.field
        raise refusal
    return batch


def batch_of_table(frame: Any, schema: Schema = KDD) -> Batch:
    """In a pandas frame, NaN is a missing value."""
    import pyarrow as pa

    from oddflow.sources.tables.columns import batch_from_table

    try:
        table = pa.table(frame)
    except pa.ArrowException as error:
        raise RecordError(f"a column mixes types: {error}") from None
    if not {"context", "synthetic"} & set(table.column_names):
        with suppress(KeyError, ValueError, TypeError):
            return batch_from_table(table, schema)
    rows = (row for part in table.to_batches(4096) for row in part.to_pylist())
    return batch_of_mappings(rows, schema)  # slower, and names the field at fault
