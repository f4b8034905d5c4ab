"""Opening input and cutting it into chunks of whole lines."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, cast

from oddflow.data.errors import OddflowError

CHUNK_BYTES = 1 << 20
MAX_LINE = 32 << 20  # a JSON array may be all on one line
FEW_LINES = 128  # up to here, row by row is as quick, and spares a small file the import of Arrow
_GZIP = b"\x1f\x8b"
_CAPTURES = (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\n\r\r\n")


class Chunk(NamedTuple):
    first_line: int
    text: str

    def lines(self) -> Iterator[tuple[int, str]]:
        """The numbered lines that are not blank."""
        numbered = enumerate(self.text.split("\n"), self.first_line)
        return ((number, line) for number, line in numbered if line and not line.isspace())


def open_bytes(path: Path, stack: ExitStack) -> io.BufferedReader:
    """A file, or standard input for `-`, unzipped if need be."""
    stream = (
        cast(io.BufferedReader, sys.stdin.buffer)
        if str(path) == "-"
        else stack.enter_context(path.open("rb"))
    )
    if stream.peek(2).startswith(_GZIP):
        stream = cast(io.BufferedReader, stack.enter_context(gzip.GzipFile(fileobj=stream)))
    return stream


def file_chunks(path: Path) -> Iterator[Chunk]:
    with ExitStack() as stack:
        try:
            stream = open_bytes(path, stack)
            if stream.peek(4).startswith(_CAPTURES):
                raise OddflowError(
                    f"this is a packet capture; run `zeek -r {path}` first and use its conn.log"
                )
            # A pipe is scored as it arrives. A file is read in large pieces, which is faster.
            read = stream.read if path.is_file() else stream.read1
            yield from chunks(iter(lambda: read(CHUNK_BYTES), b""))
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise OddflowError(f"the gzip data is damaged or cut short ({error})") from None


def chunks(blocks: Iterator[bytes]) -> Iterator[Chunk]:
    """UTF-8 with any line ends. An overlong line is cut just past the limit, for its parser to refuse."""
    decoder = io.IncrementalNewlineDecoder(
        codecs.getincrementaldecoder("utf-8-sig")("replace"), translate=True
    )
    line, partial = 1, ""
    for block in blocks:
        whole, newline, rest = decoder.decode(block).rpartition("\n")
        if newline:
            yield Chunk(line, partial + whole)
            line, partial = line + whole.count("\n") + 1, ""
        partial = (partial + rest)[: MAX_LINE + 1]
    if partial := partial + decoder.decode(b"", final=True):
        yield Chunk(line, partial)
