"""Many rows of a Zeek log to columns, through Arrow."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa

from oddflow.data.records import MAX_NAME_LENGTH
from oddflow.data.schema import LARGEST_COUNT
from oddflow.sources.sensors.parser import LAST_PORT, Column
from oddflow.sources.tables.columns import coded_texts, read_delimited, valid_numbers

_ARROW_TYPES = {"d": pa.float64(), "q": pa.int64(), "O": pa.string()}


def read_cells(
    text: str,
    separator: str,
    unset: str,
    names: Sequence[str],
    types: Mapping[str, str],
    always_set: Collection[str],
) -> dict[str, Column]:
    """Raises ValueError, without detail, unless every row is plainly valid."""
    arrow_types = {name: _ARROW_TYPES[kind] for name, kind in types.items()}
    table = read_delimited(
        text,
        names,
        arrow_types,
        separator,
        quote=False,
        include_missing_columns=True,
        null_values=[unset],
        strings_can_be_null=True,
    )
    if not table.num_rows or any(table[name].null_count for name in always_set):
        raise ValueError("no rows, or an unset field")
    columns = {}
    for name, kind in types.items():
        if kind == "O":
            texts, codes = coded_texts(table[name], MAX_NAME_LENGTH)
            if "" in texts:
                raise ValueError(name)
            columns[name] = np.array(texts, object)[codes]
        else:
            columns[name] = valid_numbers(table[name], LAST_PORT if kind == "q" else LARGEST_COUNT).astype(
                kind
            )
    return columns
