"""A log, or a folder of logs, as events, for as long as it grows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from oddflow.data.errors import OddflowError
from oddflow.events.events import Events
from oddflow.sources.following.lines import LineFollower
from oddflow.sources.following.listing import LogListing
from oddflow.sources.following.position import Position, decoded
from oddflow.sources.following.reading import Piece
from oddflow.sources.following.starting import catch_up, mark_history
from oddflow.sources.inputs import naming
from oddflow.sources.sensors.reader import SensorReader


class Follower:
    """For one thread at a time. What cannot be read is told and counted, and the rest goes on."""

    def __init__(
        self,
        path: Path,
        saved: bytes | None,
        tell: Callable[[str], None],
        protocols: bool = True,
        saved_at: float = 0,
        others: Sequence[bytes] = (),
    ) -> None:
        """`saved` is from `to_bytes`, as are `others`, the positions of other paths.

        Only a position from version 0.1 needs its time, `saved_at`.
        """
        self._listing, self._tell, self._reader = (
            LogListing(path, protocols, tell),
            tell,
            SensorReader(protocols),
        )
        position, is_first = decoded(saved) if saved else (Position([]), True)
        elsewhere = {each: decoded(each)[0] for each in others}
        entries = self._listing.entries() if others else []
        self.caught_up_with = [each for each in others if catch_up(position, entries, elsewhere[each])]
        if is_first:
            mark_history(position, self._listing, saved_at)
        readers = [*(elsewhere[each].reader for each in self.caught_up_with), position.reader]
        self._unsent = Events.joined(map(self._reader.restore, filter(None, readers)))
        self._lines = LineFollower(self._listing, position, self._lose)
        self._source: tuple[Path, bytes] | None = None  # the file and header that the reader has
        self._is_proven = any(not mark.is_history for mark in position.marks)
        self.bad_rows = 0
        self.losses: Counter[str] = Counter()  # of files, by reason

    @property
    def skipped(self) -> Counter[str]:
        return self._reader.skipped + self.losses

    @property
    def has_files(self) -> bool:
        return bool(self._listing.entries())

    @property
    def behind(self) -> int:
        """Bytes on disk that are known and not yet read."""
        return self._lines.behind

    @property
    def is_waiting(self) -> bool:
        """A rotated file is still being written, so more will come even if the sensor has stopped."""
        return self._lines.is_waiting

    @property
    def is_catching_up(self) -> bool:
        """More will follow at once. Logs are read in turns, so one may be hours ahead of another."""
        return bool(self.behind) and not self.is_waiting

    def read(self) -> Events | None:
        """About a mebibyte of text, or one file that is not text. None if there is nothing new just now."""
        if unsent := self._unsent:
            self._unsent = Events()
            return unsent
        if not (piece := self._lines.read()):
            return None
        try:
            events = self._read_lines(piece) if piece.text else self._read_whole(piece)
        except (OddflowError, OSError) as error:
            lines, self._source = piece.text.count(b"\n"), None
            if lines > 1 and not (self._is_proven or self._listing.is_folder):
                raise OddflowError(f"{piece.path}: {error}") from None
            if piece.text:
                self.bad_rows += lines or 1
                self._tell(
                    f"{piece.path}: left out {lines or 1:,} lines from line {piece.first_line}: {error}"
                )
            else:
                self._lose("damaged files", str(error))
            return Events()
        self._is_proven |= bool(len(events))
        return events

    def look_back(self) -> Iterator[Events]:
        """The last events before the saved position, for whatever must be warm when reading goes on."""
        reader = SensorReader(protocols=False)
        with suppress(OddflowError):  # it was told when these were first read
            for at, piece in enumerate(self._lines.look_back()):
                yield reader.read(piece.text if at else piece.header + piece.text)

    def to_bytes(self) -> bytes:
        """The position after all that `read` has returned."""
        if not self._unsent:
            self._lines.position.reader = self._reader.to_bytes()
        return msgspec.json.encode(self._lines.position)

    def close(self) -> None:
        self._lines.close()

    def _read_lines(self, piece: Piece) -> Events:
        text, first_line = piece.text, piece.first_line
        if self._source != (piece.path, piece.header) or first_line == 1:
            self._source = piece.path, piece.header
            self._reader.begin_file()
            text, first_line = piece.header + text, first_line - piece.header.count(b"\n")
        return self._reader.read(text, partial(self._reject, piece), first_line)

    def _read_whole(self, piece: Piece) -> Events:
        with naming(piece.path):
            return Events.joined(self._reader.read_file(piece.path, partial(self._reject, piece)))

    def _reject(self, piece: Piece, line: int, error: Exception) -> None:
        if line >= piece.first_line:
            self.bad_rows += 1
            self._tell(f"{piece.path}: line {line}: {error}")

    def _lose(self, reason: str, message: str) -> None:
        self.losses[reason] += 1
        self._tell(message)
