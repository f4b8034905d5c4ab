"""A log, or a folder of logs, as flows and names, for as long as it grows."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from oddflow.data.errors import OddflowError
from oddflow.events.flows import Flows
from oddflow.sources.following.lines import LineFollower
from oddflow.sources.following.listing import Listing
from oddflow.sources.following.position import Position, decoded
from oddflow.sources.following.reading import Piece
from oddflow.sources.following.starting import first_position
from oddflow.sources.inputs import naming
from oddflow.sources.sensors.parser import Reading
from oddflow.sources.sensors.reader import SensorReader

SILENCE_SECONDS = 1200  # after which one-way records stop waiting for their other half


class Follower:
    """For one thread at a time. What cannot be read is told and counted, and the rest goes on."""

    def __init__(
        self,
        path: Path,
        saved: bytes | None,
        tell: Callable[[str], None],
        names: bool = True,
        saved_at: float = 0,
    ) -> None:
        """`saved` is from `to_bytes`. Only a position from version 0.1 needs its time, `saved_at`."""
        self._listing, self._tell, self._reader = Listing(path, names, tell), tell, SensorReader(names)
        position = decoded(saved) if saved else None
        if not isinstance(position, Position):
            position = first_position(self._listing, position, saved_at)
        if position.reader:
            self._reader.restore(position.reader)
        self._lines = LineFollower(self._listing, position, self._lose)
        self._source: tuple[Path, bytes] | None = None  # the file and header that the reader has
        self._is_proven = any(not mark.is_history for mark in position.marks)
        self._read_at = time.monotonic()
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

    def read(self) -> Reading | None:
        """About a mebibyte of text, or one file that is not text. None if there is nothing new just now."""
        if not (piece := self._lines.read()):
            is_abandoned = self._reader.waiting and time.monotonic() > self._read_at + SILENCE_SECONDS
            return Reading(self.flush(), []) if is_abandoned else None
        self._read_at = time.monotonic()
        try:
            reading = self._read_lines(piece) if piece.text else self._read_whole(piece)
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
            return Reading(Flows.of([]), [])
        self._is_proven |= bool(len(reading.flows))
        return reading

    def flush(self) -> Flows:
        """The one-way records that still wait for their other half."""
        return self._reader.flush()

    def look_back(self) -> Iterator[Flows]:
        """The last flows before the saved position, for whatever must be warm when reading goes on."""
        reader = SensorReader(names=False)
        with suppress(OddflowError):  # it was told when these were first read
            for at, piece in enumerate(self._lines.look_back()):
                yield reader.read(piece.text if at else piece.header + piece.text).flows

    def to_bytes(self) -> bytes:
        """The position after all that `read` has returned."""
        self._lines.position.reader = self._reader.to_bytes()
        return msgspec.json.encode(self._lines.position)

    def close(self) -> None:
        self._lines.close()

    def _read_lines(self, piece: Piece) -> Reading:
        text, first_line = piece.text, piece.first_line
        if self._source != (piece.path, piece.header) or first_line == 1:
            self._source = piece.path, piece.header
            self._reader.begin_file()
            text, first_line = piece.header + text, first_line - piece.header.count(b"\n")
        return self._reader.read(text, partial(self._reject, piece), first_line)

    def _read_whole(self, piece: Piece) -> Reading:
        with naming(piece.path):
            readings = list(self._reader.read_file(piece.path, partial(self._reject, piece)))
        flows = Flows.joined([each.flows for each in readings]).by_start()
        return Reading(flows, [name for each in readings for name in each.names])

    def _reject(self, piece: Piece, line: int, error: Exception) -> None:
        if line >= piece.first_line:
            self.bad_rows += 1
            self._tell(f"{piece.path}: line {line}: {error}")

    def _lose(self, reason: str, message: str) -> None:
        self.losses[reason] += 1
        self._tell(message)
