"""A first pass over a table whose columns are not known: a bounded sample of its cells, as text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.data.errors import OddflowError, RecordError
from oddflow.data.fields import numbered_apart
from oddflow.data.records import decode_json
from oddflow.data.values import plain, text_of
from oddflow.sources.inputs import naming
from oddflow.sources.logs import copied, open_input, plain_file
from oddflow.sources.sensors.frames import parquet_file
from oddflow.sources.tables.columns import read_delimited
from oddflow.sources.tables.frames import arrow_table
from oddflow.sources.tables.layout import Layout, find_header, has_totals
from oddflow.sources.tables.reading import json_array_of, record_format
from oddflow.sources.text import Block, Chunk, file_blocks

SAMPLE_ROWS = 20_000
_PIECE_ROWS = 4096


class Survey(NamedTuple):
    cells: dict[str, list[str]]  # by column; the sampled rows keep their order
    rows: int  # in the whole table


def survey(pieces: Iterable[Any]) -> Survey:
    """Of Arrow tables. The first names the columns. A column that varies anywhere varies in the sample."""
    random, sample, keys, rows = np.random.default_rng(0), None, np.empty(0), 0
    constants: dict[str, Any] = {}
    for piece in filter(len, map(_as_text, pieces)):
        if sample is None:
            sample, constants = piece[:0], {name: piece[name][0] for name in piece.column_names}
        blank = pa.repeat("", len(piece))
        piece = pa.table(
            {name: piece[name] if name in piece.column_names else blank for name in sample.column_names}
        )
        own = random.random(len(piece))
        own[0] *= bool(rows)
        for name, value in list(constants.items()):
            if (other := pc.index(pc.not_equal(piece[name], value), True).as_py()) >= 0:
                own[other] = 0
                del constants[name]
        sample, keys, rows = pa.concat_tables([sample, piece]), np.concatenate([keys, own]), rows + len(piece)
        if len(keys) > 2 * SAMPLE_ROWS:
            kept = np.sort(np.argsort(keys)[:SAMPLE_ROWS])
            sample, keys = sample.take(kept), keys[kept]
    if sample is None:
        raise OddflowError("the table has no rows")
    return Survey(sample.to_pydict(), rows)


def pieces_of_files(paths: Iterable[Path]) -> Iterator[Any]:
    """Rows that cannot be read are passed over; the second pass reports them."""
    for path in paths:
        with naming(path):
            yield from _pieces_of_file(path)


def pieces_of_frame(frame: Any) -> Iterator[Any]:
    return map(pa.table, arrow_table(frame).to_batches(_PIECE_ROWS))


def pieces_of_mappings(mappings: Iterable[Any]) -> Iterator[Any]:
    rows = (row for row in mappings if isinstance(row, Mapping))
    while piece := list(islice(rows, _PIECE_ROWS)):
        names = dict.fromkeys(name for row in piece for name in row)
        yield pa.table({str(name): [_cell(row.get(name)) for row in piece] for name in names})


@contextmanager
def rereadable(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """The paths, with a copy in place of each pipe."""
    with ExitStack() as stack:
        yield [
            path if path.is_file() or path.is_dir() else stack.enter_context(copied(file_blocks(path)))
            for path in paths
        ]


def _pieces_of_file(path: Path) -> Iterator[Any]:
    if not (file := open_input(path, expects_table=True)):
        return
    head, chunks = file.head, map(Block.chunk, file.lines)
    if file.form == "table":
        with plain_file(file) as plain_path, parquet_file(plain_path) as parquet:
            yield from map(pa.table, parquet.iter_batches(_PIECE_ROWS, use_threads=False))
    elif file.form != "records":
        raise OddflowError("this holds packets or flows, not a table; train on it without --table")
    elif (form := record_format(head)) == "table":
        if head[0][1].startswith("#separator"):
            raise OddflowError("this is a Zeek log, not a table; train on it without --table")
        layout = find_header(head)
        yield from (_cells(layout.below_header(chunk), layout) for chunk in chunks)
    elif form == "json-document":
        yield from pieces_of_mappings(decode_json(json_array_of(chunks)))
    else:
        yield from pieces_of_mappings(_objects(line for chunk in chunks for _, line in chunk.lines()))


def _cells(chunk: Chunk, layout: Layout) -> Any:
    names = numbered_apart(layout.names)
    lines = [line for line in chunk.text.split("\n") if layout.is_row(line) and not has_totals(line)]
    if layout.quote not in chunk.text:
        with suppress(ValueError):
            return read_delimited(
                "\n".join(lines), names, dict.fromkeys(names, pa.string()), layout.delimiter, False
            )
    rows = []
    for line in lines:
        with suppress(RecordError):
            rows.append(layout.cells(line))
    columns = zip(*(row[: len(names)] for row in rows if len(row) >= len(names)), strict=True)
    return pa.table(dict(zip(names, columns, strict=False)))


def _objects(lines: Iterable[str]) -> Iterator[Any]:
    for line in lines:
        with suppress(RecordError):
            yield decode_json(line)


def _cell(value: Any) -> str:
    return text_of(value) if isinstance(value := plain(value), str | int | float) else ""


def _as_text(table: Any) -> Any:
    """What is nested counts as empty."""
    columns = [
        pa.repeat("", len(table))
        if pa.types.is_nested(column.type)
        else pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null(""))
        for column in table.columns
    ]
    return pa.table(columns, numbered_apart(table.column_names))
