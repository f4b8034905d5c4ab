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
from oddflow.events.flows import Flows, NameEvent
from oddflow.sources.flow_order import NO_CONNECTIONS, FlowOrder
from oddflow.sources.sensors.arrow import ArrowRows
from oddflow.sources.sensors.collector import Collector, Gathered
from oddflow.sources.sensors.headers import Header, table_of
from oddflow.sources.sensors.mappings import sensor_of
from oddflow.sources.sensors.parser import Reading
from oddflow.sources.sensors.rows import OTHER_EVENTS, plain_name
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


def read_parquet(path: Path, collector: Collector) -> Iterator[Gathered]:
    with parquet_file(path) as file:
        yield from _read_batches(file.iter_batches(_BATCH_ROWS, use_threads=False), collector)


def read_frame(frame: Any) -> Reading:
    """A pandas, Polars or Arrow table with a sensor's columns. Flows and names come in order of time."""

    def reject(row: int, error: RecordError) -> None:
        raise OddflowError(f"row {row - 1}: {error}")

    collector, order = Collector(("flows", "names"), reject), FlowOrder()
    names: list[NameEvent] = []
    for gathered in _read_batches(arrow_table(frame).to_batches(_BATCH_ROWS), collector):
        order.add(gathered)
        names += (event for part in gathered.names for event in part.events())
    if collector.skipped[OTHER_EVENTS] and order.is_empty and not names:
        raise OddflowError(NO_CONNECTIONS)
    return Reading(Flows.joined(list(order)), sorted(names))


def _read_batches(batches: Iterable[Any], collector: Collector) -> Iterator[Gathered]:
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
