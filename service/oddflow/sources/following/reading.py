"""Reading one file from its mark, and deciding what to make of its end."""

from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from oddflow.sources.following import rows
from oddflow.sources.following.files import HEAD_BYTES, LogFile
from oddflow.sources.following.listing import SETTLE_SECONDS, ListedFile
from oddflow.sources.following.position import FileMark, Position

ABANDONED_SECONDS = 60  # the same, for a file that no other has followed yet
LOOK_BACK_BYTES = 32 << 20
_HEADER_BYTES = 64 << 10


class Piece(NamedTuple):
    """Whole lines of a log; or, with no text, a whole file that is not text."""

    path: Path
    header: bytes  # the lines that say which column is which, unless the text begins with them
    text: bytes
    first_line: int


class NotFinishedError(Exception):
    """A rotation is under way, and what comes after it must wait."""


class FileReader:
    """The mark moves just before each piece is yielded."""

    def __init__(self, file: LogFile, position: Position, lose: Callable[[str, str], None]) -> None:
        self._file, self._position, self._lose = file, position, lose
        self.is_done = False  # nothing is left to do until the file changes
        self.mark = position.mark_of(file.head, file.entry.is_live) or FileMark()
        self.mark.series, self.mark.stamp = file.entry.series, file.entry.stamp or self.mark.stamp

    def pieces(self, later: Iterable[ListedFile], is_last: bool) -> Generator[Piece, None, None]:
        """`later` are the log's next files."""
        self.is_done = yield from self._pieces(later, is_last)

    def _pieces(self, later: Iterable[ListedFile], is_last: bool) -> Generator[Piece, None, bool]:
        file, mark = self._file, self.mark
        if mark.is_history or (mark.finished_size and mark.finished_size == file.status.st_size):
            return True
        if not file.is_text:
            return (yield from self._whole_file(is_last))
        header, tail = self._header(), b""
        while file.entry.is_compressed or file.bytes_after(mark.offset):
            text, tail = file.lines(mark.offset)
            if not file.is_unchanged:
                return False
            if not text:
                break
            piece, tail = self._piece(header, text), b""
            if (at := rows.last_zeek_header(text)) is not None:
                mark.header_at, header = mark.offset - len(text) + at, rows.zeek_header(text[at:]) or header
                self._position.headers[mark.series] = header.decode("latin-1")
            yield piece
            header = header or self._header()
        if file.damage or (file.entry.is_compressed and not file.status.st_size):
            return self._give_up()
        if tail.strip(b"\0") and not (yield from self._last_line(header, tail, later)):
            return False
        mark.is_closed = file.entry.is_compressed or not is_last
        if file.entry.is_compressed:
            mark.finished_size = file.status.st_size
        return True

    def look_back(self) -> Generator[Piece, None, None]:
        """The last lines before the mark."""
        header, offset = self._header(), max(self.mark.offset - LOOK_BACK_BYTES, 0)
        offset += self._file.lines(offset)[0].find(b"\n") + 1 if offset else 0
        while text := self._file.lines(offset)[0][: self.mark.offset - offset]:
            yield Piece(self._file.path, header, text.replace(b"\0", b""), 0)
            offset += len(text)

    def _header(self) -> bytes:
        start = self._file.block(self.mark.header_at, _HEADER_BYTES if self.mark.offset else HEAD_BYTES)
        if own := rows.zeek_header(start):
            return own if self.mark.offset else b""
        if rows.is_json(start) or start.startswith(b"#separator"):
            return b""
        inherited = self._position.headers.get(self.mark.series, "").encode("latin-1")
        return inherited or (rows.lines_above_rows(start) if self.mark.offset else b"")

    def _piece(self, header: bytes, text: bytes) -> Piece:
        # A crash can leave a run of NULs in front of a good row.
        piece = Piece(self._file.path, header, text.replace(b"\0", b"") or b"\n", self.mark.lines + 1)
        self._advance(text)
        return piece

    def _advance(self, text: bytes) -> None:
        mark, head = self.mark, self._file.head
        if not mark.offset:
            self._position.marks.append(mark)
        if mark.offset < HEAD_BYTES:  # the file may have grown since its head was taken
            head = (head[: mark.offset] + text[:HEAD_BYTES])[:HEAD_BYTES]
        mark.advance(head, len(text), text.count(b"\n"))

    def _last_line(
        self, header: bytes, tail: bytes, later: Iterable[ListedFile]
    ) -> Generator[Piece, None, bool]:
        """A line with no end. A truncation may have put its other half at the start of the next file."""
        is_followed = False
        for entry in later:
            with suppress(OSError), LogFile(entry) as file:
                following = FileReader(file, self._position, self._lose)
                if following.mark is self.mark or file.head.startswith(self._file.head):
                    if entry.is_live or file.block(self.mark.offset + len(tail), 1):
                        return False  # this one is a copy that is not complete
                elif is_followed := file.has_line:
                    text = file.lines(0)[0]
                    rest = text[: text.find(b"\n") + 1]
                    is_zeek = header.startswith(b"#")
                    if rest and not following.mark.offset and rows.are_halves(tail, rest, is_zeek):
                        following._advance(rest)
                        piece = self._piece(header, tail)
                        yield piece._replace(text=piece.text + rest)
                        return True
                    break
        if not is_followed:
            may_be_whole = rows.is_whole_json(tail) or not (tail.startswith(b"{") or header.startswith(b"#"))
            if not may_be_whole or self._file.quiet_seconds < ABANDONED_SECONDS:
                return False
        elif not self._file.entry.is_compressed and self._file.quiet_seconds < SETTLE_SECONDS:
            raise NotFinishedError
        yield self._piece(header, tail)
        return True

    def _whole_file(self, is_last: bool) -> Generator[Piece, None, bool]:
        file, mark = self._file, self.mark
        if is_last and "cap" in file.path.suffix and file.quiet_seconds < ABANDONED_SECONDS:
            return False  # a capture is written in place
        if file.quiet_seconds < SETTLE_SECONDS:
            raise NotFinishedError
        is_new = not mark.offset
        if is_new:
            self._advance(file.head)
        elif not file.entry.is_compressed and file.status.st_size > mark.finished_size:
            self._lose("files that grew after they were read", f"{file.path} grew after it was read whole")
        mark.is_closed, mark.finished_size = True, file.status.st_size
        if is_new:
            yield Piece(file.path, b"", b"", 1)
        return True

    def _give_up(self) -> bool:
        """On an archive that does not reach its end. If it grows after all, the rest is read then."""
        file, mark = self._file, self.mark
        if mark.is_closed:  # it was read from another copy
            return True
        if file.quiet_seconds < SETTLE_SECONDS:
            raise NotFinishedError
        self._lose(
            "damaged files",
            f"{file.path} is {file.damage or 'cut short'}: {mark.lines:,} lines were read, and the rest "
            "cannot be",
        )
        mark.is_closed, mark.finished_size = True, file.status.st_size
        return True
