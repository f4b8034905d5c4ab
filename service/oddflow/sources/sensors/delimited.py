"""Logs in columns: Zeek's own, those under a plain header row, and AWS's default, which has none."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any

import numpy as np

from oddflow.data.errors import OddflowError, RecordError
from oddflow.sources.sensors.collector import Collector
from oddflow.sources.sensors.headers import HOLDS_ADDRESS, Header, HeaderMeaning, HeaderReader, table_of
from oddflow.sources.sensors.rows import OTHER_EVENTS, ListedRows, Rows
from oddflow.sources.sensors.values import AMOUNT, ID, SECONDS, TIME, UNSET
from oddflow.sources.text import FEW_LINES, Block, count_line_ends

_LONGEST_ROW = 1 << 20
_ROUNDED = re.compile(r"\d(?:[.,]\d{1,5})?E\+(?:09|1\d)")  # as a spreadsheet shows a long number
_SERIAL_DAY = re.compile(r"(?:3[6-9]|[45]\d)\d{3}(?:[.,]\d+)?")  # days since 1900, from 1998 to 2064
_TOP_LINES = 20
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[.,]\d{3})+")


class DelimitedParser:
    """Follows the headers, which may come again anywhere."""

    def __init__(self) -> None:
        self.headers = HeaderReader()

    def read(self, block: Block, collector: Collector) -> None:
        for header, stretch in self.headers.stretches(block):
            if header is None:
                _read_headless(stretch, collector)
            elif not header.is_footer:
                _read_stretch(header, stretch, collector)


def _read_headless(block: Block, collector: Collector) -> None:
    for number, line in block.lines():
        if HOLDS_ADDRESS.search(line[:1024]):
            collector.reject(number, RecordError("no #fields line or header row came before this row"))
        else:
            collector.skipped["lines above the header"] += 1


def _read_stretch(header: Header, block: Block, collector: Collector) -> None:
    """Arrow reads a long stretch whole. One that it refuses is split row by row."""
    table = table_of(header)
    if not table.gives & set(collector.wanted):
        if count := len(_row_lines(block)):
            if table.gives:
                collector.passed_over[min(table.gives)] += count
            else:
                collector.skipped[OTHER_EVENTS] += count
        return
    block = Block(block.first_line, header.evened(block.content))
    first_row = header.cells(next(block.lines(), (0, ""))[1][:1024]) if header.is_quoted else []
    _refuse_spreadsheet_times(first_row, table, block.first_line <= _TOP_LINES)
    rows: Rows | None = None
    is_long = len(block.content) > 1024 * FEW_LINES or count_line_ends(block.content) > FEW_LINES
    if is_long and header.delimiter != ";":  # there, Arrow would take a count of 5.000 for 5
        with suppress(ValueError):
            rows = _read_whole(header, table, block)
    collector.add(table.sensor, _split_rows(header, table, block, collector) if rows is None else rows)


def _refuse_spreadsheet_times(cells: Sequence[str], table: HeaderMeaning, is_first: bool) -> None:
    """Only a file's first row tells days from seconds: a sandbox's clock starts in 1970, and passes them."""
    for name, (at, kind) in table.columns.items():
        if kind is TIME and _ROUNDED.fullmatch(cell := "".join(cells[at : at + 1])):
            raise OddflowError(
                f"{name}: a spreadsheet has rounded the times, as in {cell}; use the original log, or "
                "format the column as a number before saving"
            )
        if kind is TIME and is_first and _SERIAL_DAY.fullmatch(cell):
            raise OddflowError(
                f"{name}: {cell} looks like a spreadsheet's days since 1900, which round the time and have "
                "no zone; use the original log, or format the column as yyyy-mm-dd hh:mm:ss.000 before saving"
            )


def _read_whole(header: Header, table: HeaderMeaning, block: Block) -> Rows:
    import pyarrow as pa
    from pyarrow import csv

    from oddflow.sources.sensors.arrow import CODED_TEXT, ArrowRows

    content, unset = block.content, [*UNSET, header.unset]
    first_row = header.cells(next(block.lines(), (0, ""))[1][:_LONGEST_ROW])
    types = {}
    for name, (at, kind) in table.columns.items():
        is_date = kind in (TIME, SECONDS) and ":" in "".join(first_row[at : at + 1])
        is_number = kind.of_numbers and not is_date
        types[name] = pa.float64() if is_number else pa.string() if kind is ID else CODED_TEXT
    names = {at: name for name, (at, _) in table.columns.items()}
    read = csv.read_csv(
        pa.py_buffer(content),
        csv.ReadOptions(
            column_names=[names.get(at, f"#{at}") for at in range(len(header.names))],
            use_threads=False,
            block_size=len(content) + 1,
        ),
        csv.ParseOptions(delimiter=header.delimiter, quote_char=header.is_quoted and '"'),
        csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=unset, strings_can_be_null=True
        ),
    )
    if header.is_quoted and b'"' in content and read.num_rows != len(_row_lines(block)):
        raise ValueError("a stray quote may have swallowed lines")
    arrays = {name: column.chunk(0) for name, column in zip(types, read.columns, strict=True) if len(column)}
    rows = ArrowRows(arrays, read.num_rows, lambda: _row_lines(block), table.constants)
    if not rows.has(*arrays).all():
        raise ValueError("a row of empty cells")
    return rows


def _split_rows(header: Header, table: HeaderMeaning, block: Block, collector: Collector) -> Rows:
    numbered = list(_well_formed(header, block, collector))
    nothing = dict.fromkeys((*UNSET, header.unset))

    def cells(name: str, rows: Sequence[Any]) -> list[Any] | None:
        if name not in table.columns:
            return None
        at, kind = table.columns[name]
        column = list(map(itemgetter(at), rows))
        if kind in (TIME, SECONDS) and header.delimiter != ",":
            column = [cell.replace(",", ".") for cell in column]  # a decimal comma
        elif kind is AMOUNT and header.is_quoted:
            mark = "." if header.delimiter == ";" else ","
            column = [cell.replace(mark, "") if _GROUPED.fullmatch(cell) else cell for cell in column]
        return list(map(nothing.get, column, column))

    lines = np.array([number for number, _ in numbered], int)
    return ListedRows([row for _, row in numbered], lines, cells, table.columns, table.constants)


def _well_formed(header: Header, block: Block, collector: Collector) -> Iterator[tuple[int, list[str]]]:
    width, filler = len(header.names), f'{header.delimiter}" \t\x1a'
    for number, line in block.chunk().lines():
        try:
            if len(line) > _LONGEST_ROW:
                raise RecordError(f"a row may be at most {_LONGEST_ROW >> 20} MiB")
            if line.strip(filler):
                cells = header.cells(line)
                if len(cells) < width or "".join(cells[width:]).strip():
                    raise RecordError(f"the row has {len(cells)} fields; its header has {width}")
                yield number, cells
        except (RecordError, csv.Error) as error:
            collector.reject(number, RecordError(str(error)))


def _row_lines(block: Block) -> Any:
    """The numbers of the lines that are not empty."""
    ends = np.flatnonzero(np.frombuffer(block.content, np.uint8) == ord("\n"))
    return block.first_line + np.flatnonzero(np.diff(ends, prepend=-1, append=len(block.content)) > 1)
