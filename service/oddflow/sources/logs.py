"""Opening one input, finding out what it holds, and reading it if it is a sensor's."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import Literal, NamedTuple

from oddflow.data.errors import OddflowError
from oddflow.events.events import Events
from oddflow.sources.formats import Head, peek, recognise
from oddflow.sources.sensors import programs
from oddflow.sources.sensors.capture_end import cut_in
from oddflow.sources.sensors.collector import Collector
from oddflow.sources.sensors.parser import NOT_A_LOG, Form, LogParser, ParserState, form_in, may_be_mixed
from oddflow.sources.text import CHUNK_BYTES, Block, file_blocks, line_blocks

Binary = Literal["capture", "nfcapd", "parquet"]

_BLOCKS_AHEAD = 4  # in which a sensor's first event is looked for
_BINARIES: dict[Binary, re.Pattern[bytes]] = {
    "capture": re.compile(
        rb"[\xd4\x4d][\xc3\x3c]\xb2\xa1|\xa1\xb2[\xc3\x3c][\xd4\x4d]|\n\r\r\n.{4}[\x4d\x1a][\x3c\x2b]",
        re.DOTALL,
    ),
    "nfcapd": re.compile(rb"\x0c\xa5|\xa5\x0c"),
    "parquet": re.compile(rb"PAR1[\x00-\x1f]"),
}
_WORKBOOK = re.compile(
    rb"PK\x03\x04.{26}(?:\[Content_Types\]|_rels/|docProps/|xl/|mimetype)|\xd0\xcf\x11\xe0", re.DOTALL
)
_ARCHIVES = {
    "lz4": re.compile(rb"\x04\x22\x4d\x18"),
    "zip": re.compile(rb"PK[\x03\x05][\x04\x06]"),
    "tar": re.compile(rb".{257}ustar[\0 ]", re.DOTALL),
    "7z": re.compile(rb"7z\xbc\xaf"),
    "rar": re.compile(rb"Rar!\x1a"),
}


class Opened(NamedTuple):
    path: Path
    form: Form | Binary | Literal["records", "table"]  # a table is Parquet that is no sensor's
    head: Head
    lines: Iterator[Block]
    content: Iterator[bytes]  # of a file that is not text


def open_input(path: Path, block_bytes: int = CHUNK_BYTES, expects_table: bool = False) -> Opened | None:
    """None if it is empty."""
    blocks = file_blocks(path, block_bytes)
    start = next(blocks, b"")
    content = chain([start], blocks)
    if _WORKBOOK.match(start):
        raise OddflowError("this is a spreadsheet's workbook; save the sheet as CSV")
    if archive := next((name for name, sign in _ARCHIVES.items() if sign.match(start)), None):
        raise OddflowError(f"this is a {archive} archive; unpack it, and give the folder or the files in it")
    if binary := next((name for name, sign in _BINARIES.items() if sign.match(start)), None):
        is_table = binary == "parquet" and (expects_table or _holds_records(path))
        return Opened(path, "table" if is_table else binary, [], iter(()), content)
    head, lines = peek(line_blocks(content))
    if not head:
        return None
    form = recognise(head, expects_table)
    if form == "records" and not expects_table and may_be_mixed([line for _, line in head]):
        ahead = list(islice(lines, _BLOCKS_AHEAD if path.is_file() else 1))
        form, lines = next(filter(None, map(form_in, ahead)), form), chain(ahead, lines)
    return Opened(path, form, head, lines, iter(()))


def read_log(opened: Opened, collector: Collector) -> Iterator[Events]:
    """Piece by piece, in the order of the file."""
    match opened.form:
        case "records" | "table":
            raise OddflowError(NOT_A_LOG)
        case "columns" | "json":
            yield from _read_lines(opened.form, opened.lines, collector)
        case "parquet":
            from oddflow.sources.sensors.frames import read_parquet

            with plain_file(opened) as path:
                yield from read_parquet(path, collector)
        case _:
            with plain_file(opened) as path:
                printed = (
                    programs.capture_lines(path, "protocols" in collector.wanted)
                    if opened.form == "capture"
                    else programs.nfcapd_lines(path)
                )
                yield from _read_lines("columns", line_blocks(printed), collector)
                if opened.form == "capture" and (cut := cut_in(path)):
                    collector.reject(1, cut)


@contextmanager
def copied(content: Iterator[bytes]) -> Iterator[Path]:
    """A temporary file with this content."""
    with tempfile.NamedTemporaryFile() as file:
        file.writelines(content)
        file.flush()
        yield Path(file.name)


@contextmanager
def plain_file(opened: Opened) -> Iterator[Path]:
    """The file itself, unless it is compressed or a pipe."""
    with nullcontext(opened.path) if _is_plain(opened.path) else copied(opened.content) as path:
        yield path


def _read_lines(form: Form, lines: Iterator[Block], collector: Collector) -> Iterator[Events]:
    parser = LogParser(ParserState(form))
    for block in lines:
        parser.read(block, collector)
        yield collector.take()
    parser.finish(collector)


def _is_plain(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(16)
    return any(sign.match(start) for sign in _BINARIES.values())


def _holds_records(parquet: Path) -> bool:
    from oddflow.sources.sensors.frames import is_log

    return _is_plain(parquet) and not is_log(parquet)
