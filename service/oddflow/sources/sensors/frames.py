"""A sensor's log in a data frame, or saved as Parquet."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from oddflow.data.errors import OddflowError, RecordError
from oddflow.events.events import Events
from oddflow.sources.ordering import SortedEvents
from oddflow.sources.sensors.arrow import ArrowRows
from oddflow.sources.sensors.collector import Collector
from oddflow.sources.sensors.headers import Header, table_of
from oddflow.sources.sensors.mappings import sensor_of
from oddflow.sources.sensors.rows import NO_CONNECTIONS, OTHER_EVENTS, plain_name
from oddflow.sources.tables.frames import arrow_table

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


def read_parquet(path: Path, collector: Collector) -> Iterator[Events]:
    with parquet_file(path) as file:
        yield from _read_batches(file.iter_batches(_BATCH_ROWS, use_threads=False), collector)


def read_frames(*frames: Any) -> SortedEvents:
    """Of pandas, Polars or Arrow tables with a sensor's columns."""

    def reject(row: int, error: RecordError) -> None:
        raise OddflowError(f"row {row - 1}: {error}")

    collector, found = Collector(("flows", "protocols"), reject), SortedEvents()
    for frame in frames:
        for events in _read_batches(arrow_table(frame).to_batches(_BATCH_ROWS), collector):
            found.add(events)
    if collector.skipped[OTHER_EVENTS] and not found:
        raise OddflowError(NO_CONNECTIONS)
    return found


def _read_batches(batches: Iterable[Any], collector: Collector) -> Iterator[Events]:
    """A row's number, from 1, stands for its line."""
    first = 1
    for batch in filter(len, batches):
        flat = pa.Table.from_batches([batch]).flatten().flatten().flatten()
        table = table_of(Header(tuple(flat.column_names)))
        arrays = {name: flat.column(at).chunk(0) for name, (at, _) in table.columns.items()}
        collector.add(
            table.sensor, ArrowRows(arrays, len(flat), partial(np.arange, first, first + len(flat)))
        )
        first += len(flat)
        yield collector.take()
