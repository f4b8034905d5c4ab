"""One open file of a log. Offsets count its text: decompressed, and without leading NULs."""

import bz2
import gzip
import io
import lzma
import os
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from oddflow.sources.following.listing import ListedFile
from oddflow.sources.text import CHUNK_BYTES, MAX_LINE

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HEAD_BYTES = 4096
# These give every byte up to the place where a file is cut. Faster readers lose their last buffer.
_OPENERS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError)


def quiet_seconds(status: os.stat_result) -> float:
    return abs(time.time() - status.st_mtime)


class LogFile:
    """It stays readable after it has been renamed or deleted."""

    def __init__(self, entry: ListedFile) -> None:
        self.entry, self.path = entry, entry.path
        self._file = entry.path.open("rb", buffering=0)
        self._unpacked: io.BufferedIOBase | None = None
        self._rest, self._rest_at = b"", 0  # of `_unpacked`: read, and not yet asked for
        self.damage = ""  # why the last read could not reach the end
        self.look()

    def __enter__(self) -> "LogFile":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def look(self) -> None:
        """Take the size and the first bytes again."""
        self.status = os.fstat(self._file.fileno())
        # After a truncation, a writer that does not append goes on at its old offset, past a hole.
        self._origin = 0
        if not self.entry.is_compressed:
            with suppress(OSError):
                self._origin = os.lseek(self._file.fileno(), 0, os.SEEK_DATA)
        size = HEAD_BYTES
        while (block := self.block(0, size)).startswith(b"\0"):
            self._origin, size = self._origin + len(block) - len(block.lstrip(b"\0")), CHUNK_BYTES
        self.head = self.block(0, HEAD_BYTES)

    @property
    def has_line(self) -> bool:
        return b"\n" in self.head or len(self.head) == HEAD_BYTES

    @property
    def is_text(self) -> bool:
        return not (b"\0" in self.head[:64] or self.head.startswith(b"PAR1"))

    @property
    def is_unchanged(self) -> bool:
        """It was not truncated since `look`, even if it has grown again."""
        return self.entry.is_compressed or self.block(0, len(self.head)) == self.head

    @property
    def quiet_seconds(self) -> float:
        now = os.fstat(self._file.fileno())
        return quiet_seconds(now) if now.st_size == self.status.st_size else 0

    def bytes_after(self, offset: int) -> int:
        """On disk, of the size at the last `look`."""
        done = self._file.tell() if self.entry.is_compressed else self._origin + offset
        return max(self.status.st_size - done, 0)

    def lines(self, offset: int) -> tuple[bytes, bytes]:
        """Whole lines from there, and what follows. An overlong line is cut, for its parser to refuse."""
        size = CHUNK_BYTES
        while b"\n" not in (text := self.block(offset, size)) and len(text) == size:
            if size > MAX_LINE:
                return text, b""
            size *= 4
        end = text.rfind(b"\n") + 1
        return text[:end], text[end:]

    def block(self, offset: int, size: int) -> bytes:
        start = self._origin + offset
        if not self.entry.is_compressed:
            return os.pread(self._file.fileno(), size, start)
        if not self._unpacked or start < self._rest_at:
            self._file.seek(0)
            self._unpacked = _OPENERS[self.path.suffix](self._file)
            self._rest, self._rest_at, self.damage = b"", 0, ""
        parts, end = [self._rest], self._rest_at + len(self._rest)
        try:
            while end < start + size and not self.damage and (part := self._unpacked.read1(1 << 16)):
                if end <= start:
                    parts, self._rest_at = [], end
                parts.append(part)
                end += len(part)
        except _DAMAGE as error:
            self.damage = "cut short" if isinstance(error, EOFError) else f"damaged ({error})"
        skipped = min(start, end) - self._rest_at
        self._rest, self._rest_at = b"".join(parts)[skipped:], self._rest_at + skipped
        return self._rest[:size]
