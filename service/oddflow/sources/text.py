"""Opening input and cutting it into whole lines."""

import codecs
import io
import lzma
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from oddflow.data.errors import OddflowError

CHUNK_BYTES = 1 << 20
MAX_LINE = 32 << 20  # a JSON array may be all on one line
FEW_LINES = 128  # up to here, row by row is as quick, and spares a small file the import of Arrow
# Truncating a log under its writer leaves a hole, which reads as NULs. UTF-16 keeps its own.
_HOLES = re.compile(rb"^\0+|\0{4,}", re.MULTILINE)


class Chunk(NamedTuple):
    first_line: int
    text: str

    def lines(self) -> Iterator[tuple[int, str]]:
        """The numbered lines that are not blank."""
        numbered = enumerate(self.text.split("\n"), self.first_line)
        return ((number, line) for number, line in numbered if line and not line.isspace())


class Block(NamedTuple):
    """Whole lines, not yet decoded."""

    first_line: int
    content: bytes

    def chunk(self) -> Chunk:
        return Chunk(self.first_line, self.content.decode(errors="replace"))

    def lines(self) -> Iterator[tuple[int, str]]:
        """The numbered lines that are not blank, each decoded only when it is reached."""
        for number, line in enumerate(io.BytesIO(self.content), self.first_line):
            if not line.isspace():
                yield number, line.removesuffix(b"\n").decode(errors="replace")


def open_bytes(path: Path, stack: ExitStack) -> io.BufferedReader:
    """A file, or standard input for `-`, decompressed if need be."""
    from xopen import xopen

    # Given a descriptor, xopen goes by the content; a download often keeps a `.gz` that is no longer true.
    file = sys.stdin if str(path) == "-" else stack.enter_context(path.open("rb"))
    nameless = stack.enter_context(open(file.fileno(), "rb", closefd=False))  # noqa: SIM115
    return cast(io.BufferedReader, stack.enter_context(xopen(nameless, "rb", threads=0)))


@contextmanager
def decompressing() -> Iterator[None]:
    """Each compression library has errors of its own."""
    try:
        yield
    except Exception as error:
        is_damage = isinstance(error, EOFError | zlib.error | lzma.LZMAError)
        is_damage |= type(error).__name__ in ("ZstdError", "IsalError", "error")
        if is_damage or (isinstance(error, OSError) and error.errno is None):
            raise OddflowError(f"the compressed data is damaged or cut short ({error})") from None
        raise


def file_blocks(path: Path, size: int = CHUNK_BYTES) -> Iterator[bytes]:
    """A pipe is passed on as it arrives. A file is read in large pieces, which is faster."""
    with ExitStack() as stack, decompressing():
        stream = open_bytes(path, stack)
        read = stream.read if path.is_file() else stream.read1
        yield from iter(lambda: read(size), b"")


def file_chunks(path: Path) -> Iterator[Chunk]:
    return chunks(file_blocks(path))


def chunks(blocks: Iterable[bytes]) -> Iterator[Chunk]:
    return map(Block.chunk, line_blocks(blocks))


def line_blocks(blocks: Iterable[bytes]) -> Iterator[Block]:
    """Any line ends. An overlong line is cut soon past the limit, for its parser to refuse."""
    line, partial, after_return = 1, bytearray(), False
    for raw in blocks:
        block = plain_lines(raw.removeprefix(b"\n") if after_return else raw)
        after_return = raw.endswith(b"\r")
        if (cut := block.rfind(b"\n")) >= 0:
            content = b"".join((partial, memoryview(block)[:cut]))
            yield Block(line, content.removeprefix(codecs.BOM_UTF8))
            line, partial = line + count_line_ends(block), bytearray()
        if len(partial) <= MAX_LINE:
            partial += block[cut + 1 :]
    if partial:
        yield Block(line, bytes(partial).removeprefix(codecs.BOM_UTF8))


def plain_lines(content: bytes) -> bytes:
    """With Unix's line ends, and without holes."""
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return _HOLES.sub(b"", content) if b"\0" in content else content


def count_line_ends(content: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))  # ten times bytes.count
