"""A sensor's log saved as Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from oddflow.data.errors import OddflowError
from oddflow.sources.sensors.arrow import ArrowRows
from oddflow.sources.sensors.harvest import Gathered, Harvest
from oddflow.sources.sensors.headers import Header, table_of
from oddflow.sources.sensors.mappings import sensor_of
from oddflow.sources.sensors.rows import plain_name

_BATCH_ROWS = 1 << 15


@contextmanager
def parquet_file(path: Path) -> Iterator[Any]:
    try:
        with parquet.ParquetFile(path) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise OddflowError(f"the Parquet file is damaged or cut short ({error})") from None


def is_log(path: Path) -> bool:
    with parquet_file(path) as file:
        names = {plain_name(column.path) for column in file.schema}
    return "protocoltype" not in names and bool(sensor_of(names))


def read_parquet(path: Path, harvest: Harvest) -> Iterator[Gathered]:
    """A row's number stands for its line."""
    with parquet_file(path) as file:
        first = 1
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            flat = pa.Table.from_batches([batch]).flatten().flatten().flatten()
            table, lines = (
                table_of(Header(tuple(flat.column_names))),
                partial(np.arange, first, first + len(flat)),
            )
            arrays = {name: flat.column(at).chunk(0) for name, (at, _) in table.columns.items()}
            harvest.add(table.sensor, ArrowRows(arrays, len(flat), lines))
            first += len(flat)
            yield harvest.take()
