"""Logs in JSON. Events with keys seen before are decoded straight to their fields, the rest one by one."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import suppress
from functools import cache, lru_cache
from itertools import chain, islice, repeat
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from oddflow.data.arrays import Ints
from oddflow.data.errors import RecordError
from oddflow.sources.sensors.collector import Collector
from oddflow.sources.sensors.documents import is_document, split_document
from oddflow.sources.sensors.envelopes import DEEPEST_KEY, Event, Path, decode, events_in
from oddflow.sources.sensors.mappings import SENSORS
from oddflow.sources.sensors.rows import ListedRows, Sensor, first_set, plain_name
from oddflow.sources.text import Block

_LINES_TRIED = 16  # to learn the spelling
_AT_ONCE = 4096
_MOST_KEYS = 1024
_PLAIN_KEY = re.compile(r'[^"\\\x00-\x1f]{0,128}')  # msgspec can match no other
_UNDECODED = (msgspec.DecodeError, RecursionError, UnicodeError)


class _Spelling(NamedTuple):
    """A decoder that picks a sensor's fields out of a line.

    It fails on a key that it does not know, since that may be a field in another spelling.
    """

    sensor: Sensor
    decode: Callable[[Any], Any]
    getters: dict[str, list[Callable[[Any], Any]]]  # by plain name
    place: Path  # where the event is
    paths: frozenset[Path]  # the keys that it knows, from there

    def knowing(self, texts: Iterable[bytes | str]) -> "_Spelling":
        """One that also knows the keys of these lines."""
        paths, parents = set(self.paths), _names(SENSORS.index(self.sensor))[1]
        for event in filter(None, map(_first_event, texts)):
            if event.sensor is self.sensor and event.place == self.place:
                paths.update(_paths(event.original, parents))
        if paths == self.paths or len(paths) > _MOST_KEYS:
            return self
        return _compiled(SENSORS.index(self.sensor), self.place, frozenset(paths))

    def decode_all(self, texts: Sequence[bytes | str]) -> tuple[list[Any], list[int]]:
        """And which lines it failed on. They come out empty."""
        decoded: list[Any] = []
        remaining, failed = iter(texts), []
        while len(decoded) < len(texts):
            try:
                decoded.extend(map(self.decode, remaining))
            except _UNDECODED:
                failed.append(len(decoded))
                decoded.append(self.decode(b"{}"))
        return decoded, failed

    def cells(self, name: str, items: Sequence[Any]) -> list[Any] | None:
        columns = [list(map(getter, items)) for getter in self.getters.get(name, ())]
        return columns[0] if len(columns) == 1 else first_set(columns)


class JsonParser:
    def __init__(self) -> None:
        self.unfinished: str | None = None  # of a document; None while each event is a line
        self._spelling: _Spelling | None = None

    def read(self, block: Block, collector: Collector) -> None:
        if self.unfinished is None and is_document(block.content[:256].decode(errors="replace")):
            self.unfinished = ""
        if self.unfinished is None:
            lines, texts = _split_lines(block)
        else:
            lines, texts, self.unfinished = split_document(self.unfinished, block)
        for at in range(0, len(texts), _AT_ONCE):
            self._read(np.fromiter(lines[at : at + _AT_ONCE], int), texts[at : at + _AT_ONCE], collector)

    def _read(self, lines: Ints, texts: Sequence[bytes | str], collector: Collector) -> None:
        self._spelling = self._spelling or _spelling_of_first(texts[:_LINES_TRIED])
        others = np.arange(len(texts))
        if spelling := self._spelling:
            decoded, failed = spelling.decode_all(texts)
            tried = (texts[at] for at in failed[:: len(failed) // _LINES_TRIED + 1])
            if failed and (wiser := spelling.knowing(tried)) is not spelling:
                spelling, decoded = wiser, wiser.decode_all(texts)[0]
            rows = ListedRows(decoded, lines, spelling.cells)
            others = np.flatnonzero(~(known := rows.has(*spelling.sensor.anchor)))
            collector.add(spelling.sensor, rows.take(np.flatnonzero(known)) if len(others) else rows)
            self._spelling = None if 2 * len(others) > len(texts) else spelling
        _read_one_by_one([(int(lines[at]), texts[at]) for at in others.tolist()], collector)

    def finish(self, line: int, collector: Collector) -> None:
        if self.unfinished:
            collector.reject(line, RecordError("the JSON ends in the middle of an object"))
        self.unfinished = None


def _split_lines(block: Block) -> tuple[Sequence[int], Sequence[bytes | str]]:
    texts = block.content.removesuffix(b"\n").split(b"\n")
    if not block.content.startswith(b"{"):  # each may have a prefix, such as syslog's
        texts = [text if text.startswith(b"[{") else text[max(text.find(b"{"), 0) :] for text in texts]
    return range(block.first_line, block.first_line + len(texts)), texts


def _read_one_by_one(numbered: Iterable[tuple[int, bytes | str]], collector: Collector) -> None:
    events = _events(numbered, collector)
    while some := list(islice(events, _AT_ONCE)):
        for sensor in SENSORS:
            if pairs := [(line, event.values) for line, event in some if event.sensor is sensor]:
                lines, items = zip(*pairs, strict=True)
                collector.add(sensor, ListedRows(items, np.array(lines), _cells_of_mappings))


def _events(numbered: Iterable[tuple[int, bytes | str]], collector: Collector) -> Iterator[tuple[int, Event]]:
    for line, text in numbered:
        if not text.strip():
            continue
        try:
            events = events_in(decode(text))
        except RecordError as error:
            collector.reject(line, error)
            continue
        if first := next(events, None):
            yield from zip(repeat(line), chain([first], events))
        else:
            collector.skipped["lines of JSON that hold no sensor's event"] += 1


def _cells_of_mappings(name: str, items: Sequence[Any]) -> list[Any]:
    return list(map(dict.get, items, repeat(name)))


def _first_event(text: bytes | str) -> Event | None:
    with suppress(RecordError):
        return next(events_in(decode(text)), None)
    return None


def _spelling_of_first(texts: Sequence[bytes | str]) -> _Spelling | None:
    for event in filter(None, map(_first_event, texts)):
        if event.place is None or not all(map(_PLAIN_KEY.fullmatch, event.place)):
            return None
        if any(plain_name(name) in event.values for name in event.sensor.anchor):
            return _compiled(SENSORS.index(event.sensor), event.place, frozenset()).knowing(texts)
    return None


@cache
def _names(sensor: int) -> tuple[set[str], set[str]]:
    """The plain names of its fields, and of the objects that may hold them."""
    names = {name for field in SENSORS[sensor].fields() for name in field.names}
    return names, {name[: dot.start()] for name in names for dot in re.finditer(r"\.", name)}


def _paths(event: dict[str, Any], parents: Set[str], prefix: Path = ()) -> Iterator[Path]:
    for key in filter(_PLAIN_KEY.fullmatch, event):
        path = (*prefix, key)
        if len(prefix) == DEEPEST_KEY or plain_name(".".join(path)) not in parents:
            yield path
        elif type(event[key]) is dict:
            yield (*path, "")  # so that an empty one is known as an object
            yield from _paths(event[key], parents, path)


@lru_cache(maxsize=64)
def _compiled(sensor: int, place: Path, paths: frozenset[Path]) -> _Spelling:
    getters: dict[str, list[Callable[[Any], Any]]] = {}

    def struct(below: Iterable[Path], level: Path, route: str) -> Any:
        by_key = defaultdict(list)
        for key, *rest in below:
            by_key[key].append(tuple(rest))
        members: list[Any] = []
        for at, (key, within) in enumerate(by_key.items()):
            if deeper := list(filter(None, within)):
                inner = struct(deeper, (*level, key), f"{route}f{at}.")
                members.append((f"f{at}", inner, inner()))
            elif (name := plain_name(".".join((*level, key)[len(place) :]))) in _names(sensor)[0]:
                getters.setdefault(name, []).append(attrgetter(f"{route}f{at}"))
                members.append((f"f{at}", Any, None))
            else:
                members.append((f"f{at}", msgspec.Raw, None))
        keys, is_strict = {f"f{at}": key for at, key in enumerate(by_key)}, len(level) >= len(place)
        return msgspec.defstruct(
            "Event", members, rename=keys, frozen=True, gc=False, forbid_unknown_fields=is_strict
        )

    decoder = msgspec.json.Decoder(struct(sorted((*place, *path) for path in paths), (), ""))
    return _Spelling(SENSORS[sensor], decoder.decode, getters, place, paths)
