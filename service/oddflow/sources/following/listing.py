"""Which files belong to what is followed, and in which order."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from oddflow.sources.folders import COMPRESSED, EMPTY, GLANCE_BYTES, Walker, content_of, role_of
from oddflow.sources.following.names import DAY_FOLDER, HOLDING_FOLDER, name_of, place_of

SETTLE_SECONDS = 5  # a rotated file that has not changed for so long is taken as finished
_SECOND_COPY = re.compile(r"(^|/)(?:json_streaming_|json[_.-])?(conn|dns|ssl)(?:[._-]json)?\.(?:log|json)$")
_ROTATION_SECONDS = 86400


class ListedFile(NamedTuple):
    """Entries sort in the order of their history."""

    series: str  # the log of which this file is a part
    is_live: bool  # it has the name that the sensor writes to
    is_undated: bool
    stamp: int
    youth: int
    is_compressed: bool
    path: Path


class LogListing:
    """A folder stands for all the logs under it. A file stands for itself and its rotations."""

    def __init__(self, path: Path, protocols: bool, tell: Callable[[str], None]) -> None:
        self.path = _as_typed(path)
        self._tell_once, self._walker = cache(tell), Walker(self._fail)
        self._name = name_of(Path(path.name))
        self._roles = ("flows", "protocols") if protocols else ("flows",)
        self._known: dict[Path, ListedFile | None] = {}
        self._contents: dict[str, str] = {}  # what each log holds, once that is known
        self.is_folder = False

    def entries(self) -> list[ListedFile]:
        if not self.is_folder and os.path.isdir(self.path):  # noqa: PTH112  # Path's own can raise
            self.is_folder, self._known = True, {}
        files = self._walker.files_under(self.path) if self.is_folder else self._files_near()
        self._known = {
            path: self._known[path] if path in self._known else self._entry(path) for path in files
        }
        entries = sorted(filter(None, self._known.values()))
        return (
            self._without_second_copies(list(filter(self._is_wanted, entries))) if self.is_folder else entries
        )

    def starting_point(self, entries: list[ListedFile]) -> ListedFile | None:
        """Of a named log. If the name has no file, that is the latest with a date in the same place."""
        named = [each for each in entries if each.path == self.path]
        dated = [
            each
            for each in entries
            if each.stamp and each.path.parent == self.path.parent and each.path.suffix == self.path.suffix
        ]
        return max(named or dated, default=None)

    def _files_near(self) -> Iterator[Path]:
        """Wherever the rotations of a named log may be."""
        folder, children = self.path.parent, self._walker.children
        within = [each for each in children(folder).folders if HOLDING_FOLDER.fullmatch(each.name)]
        roots = {folder, folder.parent, *_linked_from(folder)}
        days = (each for root in roots for each in children(root).folders if DAY_FOLDER.fullmatch(each.name))
        return (file for place in {folder, *within, *days} for file in children(place).files)

    def _is_wanted(self, entry: ListedFile) -> bool:
        if not (content := self._contents.get(entry.series)):
            content = role_of(entry.path) or content_of(entry.path, has_named_logs=True)
            if content in self._roles or (content != EMPTY and _has_begun(entry.path)):
                self._contents[entry.series] = content
        return content in self._roles

    def _fail(self, folder: Path, error: OSError) -> None:
        if not folder.is_relative_to(self.path):
            return
        if isinstance(error, PermissionError):
            self._tell_once(f"{folder}: {error.strerror}")
        elif folder.is_symlink():
            self._tell_once(f"{folder} is a link to {folder.readlink()}: {error.strerror}")

    def _without_second_copies(self, entries: list[ListedFile]) -> list[ListedFile]:
        """Zeek can write each log a second time, in JSON. That is left out while the first goes on."""
        latest = {entry.series: entry for entry in entries}
        firsts = {series: _SECOND_COPY.sub(r"\1\2.log", series) for series in latest}
        ends = {
            series: _time_of(latest[first]) + _ROTATION_SECONDS
            for series, first in firsts.items()
            if first != series and first in latest
        }
        for series in ends:
            self._tell_once(f"{self.path / series} is left out, as a second copy of the log beside it")
        return [each for each in entries if each.series not in ends or _time_of(each) > ends[each.series]]

    def _entry(self, path: Path) -> ListedFile | None:
        if self.is_folder:
            relative = path.relative_to(self.path)
            name = name_of(relative)
            series, is_live = str(place_of(relative.parent) / name.log), not name.is_rotated
        else:
            is_beside = path.parent == self.path.parent
            name = name_of(Path(path.name) if is_beside else Path(path.parent.name, path.name))
            if self._name.undated not in (name.undated, name.log) or (
                path.name == self.path.name and not is_beside
            ):
                return None
            series, is_live = "", path == self.path and not name.stamp
        is_compressed = path.suffix in COMPRESSED
        is_live = is_live and not is_compressed
        return ListedFile(series, is_live, not name.stamp, name.stamp, -name.age, is_compressed, path)


def _time_of(entry: ListedFile) -> float:
    with suppress(OSError):
        return entry.stamp or entry.path.stat().st_mtime
    return time.time()


def _has_begun(path: Path) -> bool:
    """Enough of it is there to tell what it holds."""
    with suppress(OSError):
        status = path.stat()
        return status.st_size >= GLANCE_BYTES or time.time() - status.st_mtime > SETTLE_SECONDS
    return False


def _as_typed(path: Path) -> Path:
    """Absolute, through the links by which the shell came to the working folder."""
    with suppress(KeyError, OSError):
        if (
            (shell := Path(os.environ["PWD"])).is_absolute()
            and shell.samefile(".")
            and ".." not in path.parts
        ):
            return shell / path
    return path.absolute()


def _linked_from(folder: Path) -> Iterator[Path]:
    """zeekctl's live logs are in PREFIX/spool/NODE, and its archives beside the link PREFIX/logs/current."""
    with suppress(OSError):
        logs = folder.resolve().parent.parent / "logs"
        if (logs / "current").samefile(folder) and not logs.samefile(folder.parent):
            yield logs
