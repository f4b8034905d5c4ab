"""Every line of a log or a folder of logs, once: each file that has changed is read from its mark."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, suppress
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from oddflow.sources.following import rows
from oddflow.sources.following.files import LogFile, quiet_seconds
from oddflow.sources.following.listing import SETTLE_SECONDS, ListedFile, LogListing
from oddflow.sources.following.position import FileMark, Position
from oddflow.sources.following.reading import FileReader, NotFinishedError, Piece

_MOST_FALSE_STARTS = 3  # files that are written side by side never stop changing
_LOOK_BACK_FILES = 8
_MOST_HELD = 32
_UNREADABLE = FileMark()


class _FileState(NamedTuple):
    inode: int
    size: int
    changed: int
    is_last: bool


class _Visit(NamedTuple):
    state: _FileState | None  # of the file at that time; None if it must be looked at again in any case
    mark: FileMark
    is_damaged: bool = False


class LineFollower:
    """`lose` takes a reason to count and a message, for each thing that cannot be read."""

    def __init__(self, listing: LogListing, position: Position, lose: Callable[[str, str], None]) -> None:
        self._listing, self.position, self._lose = listing, position, lose
        self.is_waiting = False  # for a rotated file that is still being written
        self._visits: dict[Path, _Visit] = {}
        self._held: dict[str, LogFile] = {}  # each log's latest file, in case it is deleted
        self._unread: dict[Path, int] = {}
        self._times: dict[str, float] = {}  # how far each log has come
        self._false_starts = 0
        self._pieces: Generator[Piece, None, None] | None = None

    @property
    def behind(self) -> int:
        return sum(self._unread.values())

    def read(self) -> Piece | None:
        if not (self._pieces and (piece := next(self._pieces, None))):
            self._pieces = self._round()
            piece = next(self._pieces, None)
        return piece

    def look_back(self) -> Iterator[Piece]:
        """The last lines that were read before the position was saved."""
        for entry in reversed(self._listing.entries()[-_LOOK_BACK_FILES:]):
            with suppress(OSError), LogFile(entry) as file:
                reader = FileReader(file, self.position, self._lose)
                if reader.mark.offset and file.is_text and not reader.mark.is_history:
                    yield from reader.look_back()
                    return

    def close(self) -> None:
        if self._pieces:
            self._pieces.close()
        while self._held:
            self._held.popitem()[1].close()

    def _round(self) -> Generator[Piece, None, None]:
        """Over all the files that there are now. The log that is furthest behind in time goes first."""
        self.is_waiting, self._unread, entries = False, {}, self._entries()
        logs = {series: list(group) for series, group in groupby(entries, lambda entry: entry.series)}
        # Names sort after `conn` and `eve`, and are best known before the flows that they explain.
        in_order = enumerate(sorted({*logs, *self._held}, reverse=True))
        turns = [
            (self._times.get(each, 0), rank, each, self._log(each, logs.get(each, [])))
            for rank, each in in_order
        ]
        heapq.heapify(turns)
        try:
            for *_, turn in turns:
                next(turn)
            while turns:
                _, rank, series, turn = turns[0]
                for piece in islice(turn, 1):
                    if piece:
                        self._note_time(series, piece.text[piece.text.rfind(b"\n", 0, -1) + 1 :])
                        yield piece
                    heapq.heapreplace(turns, (self._times.get(series, 0), rank, series, turn))
                    break
                else:
                    heapq.heappop(turns)
        finally:
            for *_, turn in turns:
                turn.close()
        if entries and not self.is_waiting:
            self._account_for_vanished(entries)

    def _entries(self) -> list[ListedFile]:
        position, entries, old = self.position, [], defaultdict(set)
        for entry in self._listing.entries():
            if 0 < entry.stamp <= position.horizons.get(entry.series, 0):
                old[entry.series].add(entry.stamp)
            else:
                entries.append(entry)
        for series in position.horizons:
            if late := position.recount_forgotten(series, old[series]):
                message = f"{late:,} of its files came long after their time, and are left out"
                self._lose("files that came too late", f"{self._listing.path / series}: {message}")
        return entries

    def _log(self, series: str, entries: list[ListedFile]) -> Generator[Piece | None, None, None]:
        """Yields None once `behind` counts the log, and then to say that its time has moved."""
        states = _states(entries)
        changed = [
            (at, entry)
            for at, (entry, state) in enumerate(states.items())
            if not (visit := self._visits.get(entry.path)) or visit.state != state
        ]
        for _, entry in changed:
            visit = None if entry.is_compressed else self._visits.get(entry.path)
            self._unread[entry.path] = max(states[entry].size - (visit.mark.offset if visit else 0), 0)
        yield None
        try:
            held = self._held.get(series)
            if (
                held
                and held.status.st_ino not in (state.inode for state in states.values())
                and held.is_unchanged
            ):
                held.look()
                unread = [each for each in states if each.is_live or each.path not in self._visits]
                del self._held[series]  # so that nothing closes it meanwhile
                try:
                    yield from FileReader(held, self.position, self._lose).pieces(unread, not unread)
                finally:
                    self._hold(held)
            for at, entry in changed:
                if series not in self._times:
                    with suppress(OSError), LogFile(entry) as first:
                        self._note_time(series, first.head[rows.first_row(first.head) or slice(0)])
                    yield None
                if file := self._open(entry):
                    yield from self._visit(file, states, self._later(entry, states, at))
                del self._unread[entry.path]
                self.position.forget_old(series)
        except NotFinishedError:
            self.is_waiting = True

    def _open(self, entry: ListedFile) -> LogFile | None:
        before = self._visits.get(entry.path)
        try:
            # Unpacking an archive again for each block that is added to it would take quadratic time.
            if before and before.is_damaged and quiet_seconds(entry.path.stat()) < SETTLE_SECONDS:
                if before.mark.is_closed:
                    return None
                raise NotFinishedError
            return LogFile(entry)
        except FileNotFoundError:
            raise NotFinishedError from None
        except OSError as error:
            if not before or before.mark is not _UNREADABLE:
                self._lose("files that could not be opened", f"{entry.path}: {error.strerror}")
            self._visits[entry.path] = _Visit(None, _UNREADABLE)
            return None

    def _visit(
        self, file: LogFile, states: dict[ListedFile, _FileState], later: Iterator[ListedFile]
    ) -> Generator[Piece, None, None]:
        entry, state = file.entry, states[file.entry]
        with ExitStack() as stack:
            stack.enter_context(file)
            mark = self.position.mark_of(file.head, entry.is_live)
            if file.has_line and not (mark and mark.row):
                self._check_order(entry, states)
            reader = FileReader(file, self.position, self._lose)
            try:
                for piece in reader.pieces(later, state.is_last):
                    self._unread[entry.path] = file.bytes_after(reader.mark.offset)
                    yield piece
            finally:
                self._visits[entry.path] = _Visit(
                    state if reader.is_done else None, reader.mark, bool(file.damage)
                )
            if state.is_last and file.has_line and file.is_text and not entry.is_compressed:
                self._hold(file)
                stack.pop_all()

    def _hold(self, file: LogFile) -> None:
        if before := self._held.pop(file.entry.series, None):
            before.close()
        self._held[file.entry.series] = file
        if len(self._held) > _MOST_HELD:
            self._held.pop(next(iter(self._held))).close()

    def _later(
        self, entry: ListedFile, states: dict[ListedFile, _FileState], at: int
    ) -> Iterator[ListedFile]:
        if not states[entry].is_last:
            self._check_order(entry, states)
        yield from islice(states, at + 1, None)

    def _check_order(self, entry: ListedFile, states: dict[ListedFile, _FileState]) -> None:
        """A name that is used again may hold a newer file than it did when the round began."""
        if entry.is_undated and self._false_starts < _MOST_FALSE_STARTS:
            now = _states([each for each in self._entries() if each.series == entry.series])
            if any(states.get(each) != state for each, state in now.items() if each != entry):
                self._false_starts += 1
                raise NotFinishedError
        self._false_starts = 0

    def _note_time(self, series: str, line: bytes) -> None:
        if seconds := rows.time_of(line):
            self._times[series] = seconds

    def _account_for_vanished(self, entries: list[ListedFile]) -> None:
        self._visits = {each.path: self._visits[each.path] for each in entries if each.path in self._visits}
        present = {visit.mark for visit in self._visits.values()}
        going_on = {mark.series for mark in present if mark.offset}
        lost = [
            mark
            for mark in self.position.marks
            if not mark.is_closed and mark not in present and mark.series in going_on
        ]
        if lost and self._entries() == entries:  # else a file moved while it was looked for
            for mark in lost:
                mark.is_closed = True
                self._lose(
                    "files that vanished",
                    f"{self._listing.path / mark.series} was replaced and no rotated copy of it is left; "
                    f"if it had more than {mark.lines:,} lines, the rest could not be read",
                )
        self.position.forget_vanished(present)


def _states(entries: list[ListedFile]) -> dict[ListedFile, _FileState]:
    states = {}
    for entry in entries:
        with suppress(OSError):
            status = entry.path.stat()
            states[entry] = _FileState(
                status.st_ino, status.st_size, status.st_ctime_ns, entry is entries[-1]
            )
    return states
