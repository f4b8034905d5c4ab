"""How far each file has been read.

A file is known by its first bytes, not by its name, inode or times. So it is found again after it has been
renamed, copied or compressed, whether or not anyone was watching, and in whatever order files turn up.
"""

import hashlib

import msgspec

from oddflow.data.errors import OddflowError
from oddflow.sources.following.files import HEAD_BYTES
from oddflow.sources.following.rows import first_row

# Of each log's dated files, this many are remembered one by one, and at least those of its last day.
DATED_FILES = 100
VANISHED_FILES = 20
_DAY = 86400
_DIGITS = 16


class FileMark(msgspec.Struct, eq=False, omit_defaults=True):
    fingerprint: str = ""  # of the file's first bytes, up to `offset`
    offset: int = 0
    lines: int = 0
    row: str = ""  # the fingerprint up to the end of the first row, which tells a shorter copy
    header_at: int = 0
    series: str = ""
    stamp: int = 0
    is_closed: bool = False  # its end was seen after the sensor had moved on
    is_history: bool = False  # it was rotated before the following began
    finished_size: int = 0  # of a compressed or binary file that was read to its end

    def advance(self, head: bytes, length: int, lines: int) -> None:
        """`head` is the file's first bytes."""
        if self.offset < HEAD_BYTES or not self.row:
            known = head[: self.offset + length]
            self.fingerprint, self.row = _fingerprint(known), _row_fingerprint(known)
        self.offset, self.lines = self.offset + length, self.lines + lines
        self.is_closed, self.finished_size = False, 0


class Position(msgspec.Struct, omit_defaults=True):
    marks: list[FileMark]
    horizons: dict[str, int] = {}  # for each log, the stamp up to which its files are done and forgotten
    forgotten: dict[str, tuple[int, int]] = {}  # for each log, a horizon and how many files lay behind it
    headers: dict[str, str] = {}  # for each log, Zeek's latest, since a truncated file has none
    reader: bytes = b""

    def mark_of(self, head: bytes, is_live: bool) -> FileMark | None:
        """The mark of the file that begins so. A rotated copy may be shorter than what was read."""
        row = _row_fingerprint(head)

        def fits(mark: FileMark) -> bool:
            if len(head) < min(mark.offset, HEAD_BYTES):
                return bool(mark.row) and not is_live
            return _fingerprint(head[: mark.offset]) == mark.fingerprint

        fitting = (mark for mark in self.marks if mark.row in (row, "") and fits(mark))
        return max(fitting, key=lambda mark: mark.offset, default=None)

    def forget_old(self, series: str) -> None:
        stamps = sorted(mark.stamp for mark in self.marks if mark.series == series and mark.stamp)
        if old := [stamp for stamp in stamps[:-DATED_FILES] if stamp < stamps[-1] - _DAY]:
            self.horizons[series] = old[-1]
            self.marks = [
                mark for mark in self.marks if not (mark.series == series and 0 < mark.stamp <= old[-1])
            ]

    def recount_forgotten(self, series: str, stamps: set[int]) -> int:
        """Takes the stamps that now lie behind the horizon, and returns how many of them are new there."""
        horizon, before = self.forgotten.get(series, (0, 0))
        self.forgotten[series] = self.horizons[series], len(stamps)
        return max(sum(stamp <= horizon for stamp in stamps) - before, 0)

    def forget_vanished(self, present: set[FileMark]) -> None:
        vanished = [mark for mark in self.marks if not mark.stamp and mark not in present]
        if forgotten := set(vanished[:-VANISHED_FILES]):
            self.marks = [mark for mark in self.marks if mark not in forgotten]


def decoded(saved: bytes) -> tuple[Position, bool]:
    """And whether it is from version 0.1, which saved only the mark of the file that it was reading."""
    try:
        if "marks" in msgspec.json.decode(saved, type=dict):
            return msgspec.json.decode(saved, type=Position), False
        mark = msgspec.json.decode(saved, type=FileMark)
    except (msgspec.DecodeError, UnicodeError):
        raise OddflowError("this is not a saved position; remove it to start over") from None
    mark.fingerprint = mark.fingerprint[:_DIGITS]
    return Position([mark] if mark.offset else []), True


def _fingerprint(start: bytes) -> str:
    return hashlib.sha256(start[:HEAD_BYTES]).hexdigest()[:_DIGITS]


def _row_fingerprint(start: bytes) -> str:
    row = first_row(start)
    return _fingerprint(start[: row.stop]) if row else ""
