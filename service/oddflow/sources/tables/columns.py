"""An Arrow table of records to a batch, at the speed of whole columns."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, cast

import numpy as np
import pyarrow as pa
from pyarrow import csv

from oddflow.data.arrays import Floats, Ints, kernel
from oddflow.data.batch import Batch
from oddflow.data.fields import check_categories
from oddflow.data.records import MAX_ID_LENGTH, MAX_NAME_LENGTH
from oddflow.data.schema import ORIGIN_OF, Categories, Schema
from oddflow.data.values import EMPTY


def read_delimited(
    text: str,
    names: Sequence[str],
    types: Mapping[str, Any],
    delimiter: str,
    quote: str | bool,
    **conversion: Any,
) -> Any:
    """The columns that `types` names, read in one block on this thread."""
    content = text.encode()
    return csv.read_csv(
        pa.py_buffer(content),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
        csv.ParseOptions(delimiter=delimiter, quote_char=quote),
        csv.ConvertOptions(column_types=types, include_columns=list(types), **conversion),
        memory_pool=pa.system_memory_pool(),
    )


def batch_from_table(table: Any, schema: Schema) -> Batch:
    """Raises ValueError, without detail, unless every row is valid: `convert_record` words the errors."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    numbers, nulls = np.empty((len(schema.numeric), table.num_rows)), 0
    for at, column in enumerate(map(columns.pop, schema.numeric_names)):
        if not any(
            test(column.type) for test in (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)
        ):
            raise ValueError("not numbers")
        numbers[at], nulls = column.to_numpy(), nulls + column.null_count
    return batch_of_columns(np.ascontiguousarray(numbers.T), nulls, columns, schema)


def batch_of_columns(numbers: Floats, nulls: int | None, texts: Mapping[str, Any], schema: Schema) -> Batch:
    """`nulls` is how many of the NaNs are missing values; None, all. `texts` are the other Arrow columns."""
    missing = _count_missing(numbers, _limits(schema))
    if missing < 0 or (nulls is not None and missing > nulls and schema.origin != "table"):
        raise ValueError("out of range")
    categories = [texts[name] for name in schema.category_names]
    batch = Batch.of_columns(numbers, *_kinds(categories, len(numbers), schema), schema=schema)
    if "id" in texts:
        batch.ids = _texts(texts["id"], MAX_ID_LENGTH)
    if "label" in texts:
        batch.labels = _texts(texts["label"], MAX_NAME_LENGTH)
    if "synthetic" in texts:
        batch.synthetic = [
            str(each).lower() == "true" for each in _texts(texts["synthetic"], MAX_NAME_LENGTH)
        ]
    if "source" in texts:
        batch.sources = [name or schema.default_source for name in _texts(texts["source"], MAX_NAME_LENGTH)]
        if not set(batch.sources) <= set(ORIGIN_OF):
            raise ValueError("source")
    return batch


@lru_cache(maxsize=16)
def _limits(schema: Schema) -> Floats:
    return np.array([(feature.minimum, feature.maximum) for feature in schema.numeric])


def _kinds(columns: Sequence[Any], rows: int, schema: Schema) -> tuple[list[Categories], Ints]:
    coded = [_coded(column, MAX_NAME_LENGTH) for column in columns]
    kind_of = np.zeros(rows, np.int64)
    for values, codes in coded:
        kind_of = kind_of * len(values) + codes
        if kind_of.max(initial=0) > 2**31:  # or the next product could overflow
            kind_of = np.unique(kind_of, return_inverse=True)[1]
    _, firsts, kind_of = np.unique(kind_of, return_index=True, return_inverse=True)
    empty = EMPTY if schema.origin == "table" else ""
    chosen = [[values[code] or empty for code in codes[firsts].tolist()] for values, codes in coded]
    kinds = list(zip(*chosen, strict=True)) or [()]
    for kind in kinds if rows else ():
        check_categories(kind, schema)
    return kinds if rows else [], kind_of


def _texts(column: Any, longest: int) -> list[str | None]:
    names, codes = _coded(column, longest)
    return cast(list[str | None], np.array(names, object)[codes].tolist())


def _coded(column: Any, longest: int) -> tuple[list[Any], Ints]:
    """The distinct texts, and each row's index into them."""
    if pa.types.is_integer(column.type) or pa.types.is_binary(column.type):
        column = column.cast(pa.string())
    coded = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if not pa.types.is_dictionary(coded.type):
        coded = coded.dictionary_encode(null_encoding="encode")
    names = coded.dictionary.to_numpy(zero_copy_only=False).tolist()
    if (
        not set(map(type, names)) <= {str, type(None)}
        or max(map(len, filter(None, names)), default=0) > longest
    ):
        raise ValueError("not a short text")
    return [(name or "").strip() or None for name in names], coded.indices.to_numpy()


@kernel
def _count_missing(numbers: Floats, limits: Floats) -> int:
    """-1 if a number is out of range, or a row has none. Where any sign is allowed, Infinity becomes NaN."""
    missing = 0
    for row in numbers:
        before = missing
        for column, value in enumerate(row):
            if not limits[column, 0] <= value <= limits[column, 1]:
                if not (np.isnan(value) or (np.isinf(value) and limits[column, 0] < 0)):
                    return -1
                row[column] = np.nan
                missing += 1
        if missing - before == len(row):
            return -1
    return missing
