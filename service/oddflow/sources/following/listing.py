"""Which files belong to what is followed, and in which order."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from oddflow.sources.folders import holds_flows, role_of
from oddflow.sources.following.names import COMPRESSED, DAY_FOLDER, HOLDING_FOLDER, name_of, place_of

_CLOCK_GRAIN_SECONDS = 2  # a folder can change twice within one tick of its file system's clock
_SECOND_COPY = re.compile(r"(^|/)(?:json_streaming_|json[_.-])?(conn|dns|ssl)(?:[._-]json)?\.(?:log|json)$")
_ROTATION_SECONDS = 86400


class Entry(NamedTuple):
    """Entries sort in the order of their history."""

    series: str  # the log of which this file is a part
    is_live: bool  # it has the name that the sensor writes to
    is_undated: bool
    stamp: int
    youth: int
    is_compressed: bool
    path: Path


class _Contents(NamedTuple):
    changed: tuple[int, int] | None  # None if it is too fresh to be trusted
    entries: list[Entry]
    folders: list[Path]


class Listing:
    """A folder stands for all the logs under it. A file stands for itself and its rotations."""

    def __init__(self, path: Path, names: bool, tell: Callable[[str], None]) -> None:
        self.path = _as_typed(path)
        self._tell_once = cache(tell)
        self._name = name_of(Path(path.name))
        self._roles = ("flows", "names") if names else ("flows",)
        self._known: dict[Path, _Contents] = {}
        self._holds_flows: dict[str, bool | None] = {}  # of each log whose name does not say
        self._is_undecided = False  # of a file in the folder that is being listed
        self.is_folder = False

    def entries(self) -> list[Entry]:
        if not self.is_folder and os.path.isdir(self.path):  # noqa: PTH112  # Path's own can raise
            self.is_folder, self._known = True, {}
        folders = self._walk(self.path, set()) if self.is_folder else self._places_of_rotations()
        entries = sorted(entry for folder in folders for entry in self._contents(folder).entries)
        return self._without_second_copies(entries) if self.is_folder else entries

    def starting_point(self, entries: list[Entry]) -> Entry | None:
        """Of a named log. If the name has no file, that is the latest with a date in the same place."""
        named = [each for each in entries if each.path == self.path]
        dated = [
            each
            for each in entries
            if each.stamp and each.path.parent == self.path.parent and each.path.suffix == self.path.suffix
        ]
        return max(named or dated, default=None)

    def _without_second_copies(self, entries: list[Entry]) -> list[Entry]:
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

    def _role_by_content(self, series: str, path: Path) -> str | None:
        if self._holds_flows.get(series) is None:
            self._holds_flows[series] = holds_flows(path)
        self._is_undecided |= self._holds_flows[series] is None
        return "flows" if self._holds_flows[series] else None

    def _walk(self, folder: Path, seen: set[tuple[int, int]]) -> Iterator[Path]:
        """Follows links, such as Zeek's `current`."""
        try:
            status = folder.stat()
        except OSError as error:
            if folder.is_symlink():
                self._tell_once(f"{folder} is a link to {folder.readlink()}: {error.strerror}")
            return
        if (identity := (status.st_dev, status.st_ino)) not in seen:
            seen.add(identity)
            yield folder
            for each in self._contents(folder).folders:
                yield from self._walk(each, seen)

    def _places_of_rotations(self) -> set[Path]:
        folder = self.path.parent
        within = [each for each in self._contents(folder).folders if HOLDING_FOLDER.fullmatch(each.name)]
        roots = {folder, folder.parent, *_linked_from(folder)}
        days = (each for root in roots for each in self._contents(root).folders)
        return {folder, *within, *(each for each in days if DAY_FOLDER.fullmatch(each.name))}

    def _contents(self, folder: Path) -> _Contents:
        try:
            status = folder.stat()
            changed = status.st_ino, status.st_ctime_ns
            if not (known := self._known.get(folder)) or known.changed != changed:
                is_fresh = time.time() - status.st_ctime < _CLOCK_GRAIN_SECONDS
                with os.scandir(folder) as found:
                    children = [each for each in found if not each.name.startswith(".")]
                self._is_undecided = False
                entries = [self._entry(Path(each)) for each in children if each.is_file()]
                folders = sorted(Path(each) for each in children if not each.is_file())
                is_settled = not (is_fresh or self._is_undecided) and all(
                    each.is_dir() or each.is_file() for each in children
                )
                known = _Contents(changed if is_settled else None, list(filter(None, entries)), folders)
                self._known[folder] = known
            return known
        except OSError as error:
            if isinstance(error, PermissionError) and folder.is_relative_to(self.path):
                self._tell_once(f"{folder}: {error.strerror}")
            self._known.pop(folder, None)
            return _Contents(None, [], [])

    def _entry(self, path: Path) -> Entry | None:
        if self.is_folder:
            relative = path.relative_to(self.path)
            name = name_of(relative)
            series, is_live = str(place_of(relative.parent) / name.log), not name.is_rotated
            if (role_of(path) or self._role_by_content(series, path)) not in self._roles:
                return None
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
        return Entry(series, is_live, not name.stamp, name.stamp, -name.age, is_compressed, path)


def _time_of(entry: Entry) -> float:
    with suppress(OSError):
        return entry.stamp or entry.path.stat().st_mtime
    return time.time()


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
