"""An Arrow table of records to a batch, at the speed of whole columns."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import pyarrow as pa
from pyarrow import csv

from oddflow.data.arrays import Floats, Ints, kernel
from oddflow.data.batch import Batch
from oddflow.data.records import MAX_ID_LENGTH, MAX_NAME_LENGTH, check_categories
from oddflow.data.schema import ORIGIN_OF, Categories, Feature, Schema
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
    numbers = np.empty((len(schema.numeric), table.num_rows))
    for at, feature in enumerate(schema.numeric):
        numbers[at] = _numbers(table[feature.name], feature)
    if np.isnan(numbers[0]).any() and np.isnan(numbers).all(axis=0).any():
        raise ValueError("perhaps an empty row")
    kinds, kind_of = _kinds(table, schema)
    batch = Batch.of_columns(np.ascontiguousarray(numbers.T), kinds, kind_of, schema=schema)
    if "id" in table.column_names:
        batch.ids = _texts(table["id"], MAX_ID_LENGTH)
    if "label" in table.column_names:
        batch.labels = _texts(table["label"], MAX_NAME_LENGTH)
    if "source" in table.column_names:
        batch.sources = [name or schema.default_source for name in _texts(table["source"], MAX_NAME_LENGTH)]
        if not set(batch.sources) <= set(ORIGIN_OF):
            raise ValueError("source")
    return batch


def valid_numbers(column: Any, maximum: float) -> Floats:
    """Nulls become NaN."""
    values = np.array(column.to_numpy(), np.float64)
    if _count_within(values, maximum) + column.null_count != len(column):
        raise ValueError("out of range")
    return values


def coded_texts(column: Any, longest: int) -> tuple[list[Any], Ints]:
    """The distinct texts, and each row's index into them."""
    coded = column.combine_chunks()
    if not pa.types.is_dictionary(coded.type):
        coded = coded.dictionary_encode(null_encoding="encode")
    names = coded.dictionary.to_numpy(zero_copy_only=False).tolist()
    if (
        not set(map(type, names)) <= {str, type(None)}
        or max(map(len, filter(None, names)), default=0) > longest
    ):
        raise ValueError("not a short text")
    return names, coded.indices.to_numpy()


def _numbers(column: Any, feature: Feature) -> Floats:
    if not (
        pa.types.is_floating(column.type) or pa.types.is_integer(column.type) or column.type == pa.bool_()
    ):
        raise ValueError("not numbers")
    if feature.kind != "number":
        return valid_numbers(column, feature.maximum)
    values = np.array(column.to_numpy(), np.float64)
    values[np.isinf(values)] = np.nan
    if (abs(values) > feature.maximum).any():
        raise ValueError("out of range")
    return values


def _kinds(table: Any, schema: Schema) -> tuple[list[Categories], Ints]:
    kinds: list[Categories] = [()]
    kind_of = np.zeros(table.num_rows, np.int64)
    for name in schema.category_names:
        values, codes = _coded(table[name], MAX_NAME_LENGTH)
        values = [value or (EMPTY if schema.origin == "table" else "") for value in values]
        pairs, kind_of = np.unique(kind_of * len(values) + codes, return_inverse=True)
        kinds = [(*kinds[pair // len(values)], values[pair % len(values)]) for pair in pairs.tolist()]
    for kind in kinds:
        check_categories(kind, schema)
    return kinds, kind_of


def _texts(column: Any, longest: int) -> list[str | None]:
    names, codes = _coded(column, longest)
    return cast(list[str | None], np.array(names, object)[codes].tolist())


def _coded(column: Any, longest: int) -> tuple[list[Any], Ints]:
    if pa.types.is_integer(column.type) or pa.types.is_binary(column.type):
        column = column.cast(pa.string())
    names, codes = coded_texts(column, longest)
    return [(name or "").strip() or None for name in names], codes


@kernel
def _count_within(values: Floats, maximum: float) -> int:
    within = 0
    for value in values:
        within += (value >= 0) & (value <= maximum)
    return int(within)
