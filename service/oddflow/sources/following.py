"""Reading a log as it grows, through rotation and truncation, from a position that can be saved.

A log is known by its first bytes, not by its name or inode. So it is found again after it has been
renamed, copied or compressed, whether or not anyone was watching at the time.
"""

import hashlib
import io
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from oddflow.sources.text import CHUNK_BYTES, MAX_LINE, open_bytes

FINGERPRINT_BYTES = 4096
ARCHIVE_DAYS = 31  # how many of Zeek's dated folders are searched
LOOK_BACK_BYTES = 32 << 20  # read again on a restart, to refill the feature windows


class Position(msgspec.Struct, frozen=True):
    fingerprint: str = ""  # of the file's first bytes, up to `offset`
    offset: int = 0
    lines: int = 0


class Piece(NamedTuple):
    """Whole lines of a log. `end` is the position after them, or None if they were handled before."""

    path: Path
    text: bytes
    begins_file: bool
    end: Position | None


class Follower:
    def __init__(self, path: Path, position: Position, tell: Callable[[str], None]) -> None:
        self._path, self._position, self._tell = path, position, tell
        self._resuming = position.offset > 0

    def __iter__(self) -> Iterator[Piece | None]:
        """Never ends. None says that there is nothing new just now."""
        was_drained = False
        while True:
            if is_rotated := self._position.offset and not self._holds_position(self._path):
                yield from self._read_rotated(was_drained)
            if not (file := _open_unless_empty(self._path)):
                yield None  # the position stays in the last file, from which any later one can be found
                continue
            if is_rotated:
                self._position, self._resuming = Position(), False
            with file:
                yield from self._look_back(self._path, file)
                while is_intact := self._is_intact(file):
                    was_replaced = self._was_replaced(file)
                    yield from self._read(self._path, file, was_replaced)
                    if was_replaced:
                        break
                    yield None
            was_drained = is_intact

    def _read(self, path: Path, file: io.BufferedReader, is_finished: bool) -> Iterator[Piece]:
        """To the end. An unfinished last line waits, unless no more will be written."""
        while is_finished or self._is_intact(file):
            offset, lines = self._position.offset, self._position.lines
            file.seek(offset)
            text = file.read(CHUNK_BYTES) + file.readline(MAX_LINE)
            if not is_finished and len(text) < MAX_LINE:
                text = text[: text.rfind(b"\n") + 1]
            if not text:
                return
            end, fingerprint = offset + len(text), self._position.fingerprint
            if offset < FINGERPRINT_BYTES:
                file.seek(0)
                fingerprint = _fingerprint(file.read(offset) + text)
            self._position = Position(fingerprint, end, lines + text.count(b"\n"))
            yield Piece(path, text, offset == 0, self._position)

    def _look_back(self, path: Path, file: io.BufferedReader) -> Iterator[Piece]:
        """The header and the last lines before a saved position."""
        if self._resuming:
            self._resuming, end = False, self._position.offset
            file.seek(0)
            yield Piece(path, _lines_before(file, end, 64 << 10), True, None)
            if file.tell() < end - LOOK_BACK_BYTES:
                file.seek(end - LOOK_BACK_BYTES)
                file.readline()
            while text := _lines_before(file, end, CHUNK_BYTES):
                yield Piece(path, text, False, None)

    def _read_rotated(self, was_drained: bool) -> Iterator[Piece]:
        """Finish the file that the position is in, then any that were rotated after it."""
        archives = self._archives()
        found = next(
            (at for at in reversed(range(len(archives))) if self._holds_position(archives[at])), None
        )
        if found is None and not was_drained:
            self._tell(
                f"{self._path} was replaced and no rotated copy is beside it; if it had more than "
                f"{self._position.lines:,} lines, the rest could not be read"
            )
            self._position = Position()
        for at, path in enumerate(archives[found:] if found is not None else ()):
            with ExitStack() as stack:
                file = open_bytes(path, stack)
                if at and not file.peek(1):
                    continue
                self._position = Position() if at else self._position
                yield from self._look_back(path, file)
                yield from self._read(path, file, True)

    def _archives(self) -> list[Path]:
        """Oldest first: logrotate's and Suricata's beside the log, and Zeek's in dated folders."""
        folder, (stem, _, kind) = self._path.absolute().parent, self._path.name.partition(".")
        stamp, kind = r"(?:[._-]\d[\d:_.-]*)", re.escape(kind and f".{kind}")
        name = re.compile(rf"{re.escape(stem)}(?:{stamp}{kind}|{kind}{stamp}|{kind}\.old)(?:\.gz)?")
        days, times = (
            sorted(folder.parent.glob("[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"))[-ARCHIVE_DAYS:],
            {},
        )
        for path in (path for each in {folder, *days} for path in each.glob("*")):
            if name.fullmatch(path.name):
                with suppress(OSError):  # it has just been compressed
                    times[path] = path.stat().st_mtime_ns
        # While both exist, the compressed copy is incomplete.
        return sorted(
            (path for path in times if path.suffix != ".gz" or path.with_suffix("") not in times),
            key=times.__getitem__,
        )

    def _holds_position(self, path: Path) -> bool:
        with suppress(FileNotFoundError, EOFError, zlib.error), ExitStack() as stack:
            file = open_bytes(path, stack)
            is_long_enough = path.suffix == ".gz" or path.stat().st_size >= self._position.offset
            return is_long_enough and self._matches(file.read(FINGERPRINT_BYTES))
        return False

    def _is_intact(self, file: io.BufferedReader) -> bool:
        """Not truncated, even if it has since grown past the position again."""
        is_long_enough = os.fstat(file.fileno()).st_size >= self._position.offset
        return is_long_enough and self._matches(os.pread(file.fileno(), FINGERPRINT_BYTES, 0))

    def _matches(self, start: bytes) -> bool:
        return (
            not self._position.offset
            or _fingerprint(start[: self._position.offset]) == self._position.fingerprint
        )

    def _was_replaced(self, file: io.BufferedReader) -> bool:
        """A sensor writes to a renamed file until it reopens its log, so wait for the new one to fill."""
        with suppress(FileNotFoundError):
            now = self._path.stat()
            return now.st_size > 0 and not os.path.samestat(now, os.fstat(file.fileno()))
        return False


def _open_unless_empty(path: Path) -> io.BufferedReader | None:
    with suppress(FileNotFoundError):
        return path.open("rb") if path.stat().st_size else None
    return None


def _fingerprint(start: bytes) -> str:
    return hashlib.sha256(start[:FINGERPRINT_BYTES]).hexdigest()


def _lines_before(file: io.BufferedReader, end: int, size: int) -> bytes:
    text = file.read(max(min(size, end - file.tell()), 0))
    return text + file.readline(max(end - file.tell(), 0))
