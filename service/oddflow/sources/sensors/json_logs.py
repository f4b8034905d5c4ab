"""Logs in JSON. Events spelled like the first are decoded straight to their fields, the rest one by one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice, repeat
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from oddflow.data.arrays import Ints
from oddflow.data.errors import RecordError
from oddflow.sources.sensors.collector import Collector
from oddflow.sources.sensors.documents import is_document, split_document
from oddflow.sources.sensors.envelopes import Event, Path, decode, events_in
from oddflow.sources.sensors.mappings import SENSORS
from oddflow.sources.sensors.rows import ListedRows, Sensor, plain_name
from oddflow.sources.text import Block

_LINES_TRIED = 16  # to learn the spelling
_AT_ONCE = 4096
_UNDECODED = (msgspec.DecodeError, RecursionError, UnicodeError)


class _Spelling(NamedTuple):
    """A decoder that picks a sensor's fields out of a line."""

    sensor: Sensor
    decode: Callable[[Any], Any]
    getters: dict[str, Callable[[Any], Any]]  # by plain name

    def decode_all(self, texts: Sequence[bytes | str]) -> list[Any]:
        decoded: list[Any] = []
        remaining = iter(texts)
        while len(decoded) < len(texts):
            try:
                decoded.extend(map(self.decode, remaining))
            except _UNDECODED:
                decoded.append(self.decode(b"{}"))
        return decoded

    def cells(self, name: str, items: Sequence[Any]) -> list[Any] | None:
        return list(map(self.getters[name], items)) if name in self.getters else None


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
            rows = ListedRows(spelling.decode_all(texts), lines, spelling.cells)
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


def _spelling_of_first(texts: Sequence[bytes | str]) -> _Spelling | None:
    for text in texts:
        with suppress(RecordError):
            event = next(events_in(decode(text)), None)
            if event and event.place is None:
                return None
            if event and any(plain_name(name) in event.values for name in event.sensor.anchor):
                return _spelling_of(event)
    return None


def _spelling_of(event: Event) -> _Spelling | None:
    """Fields that this event lacks are expected as the sensor spells them, with dots or nested as here."""
    seen = _paths(event.original)
    usual = {plain_name(name): name for field in reversed(event.sensor.fields()) for name in field.spellings}
    shared = [name for name in usual if name in seen and not name.startswith("id.")]
    if any(".".join(seen[name]) != usual[name] for name in shared):
        return None
    is_flat = any("." in key for name in shared for key in seen[name])
    if is_flat and any(len(seen[name]) > 1 for name in shared):
        return None
    paths = {
        name: seen.get(name, (own,) if is_flat else tuple(own.split("."))) for name, own in usual.items()
    }
    placed = tuple((name, (*(event.place or ()), *path)) for name, path in paths.items())
    return _compiled(SENSORS.index(event.sensor), placed)


def _paths(event: dict[str, Any], prefix: Path = ()) -> dict[str, Path]:
    paths = {}
    for key, value in event.items():
        path = (*prefix, key)
        paths[plain_name(".".join(path)[:512])] = path
        if type(value) is dict and len(prefix) < 3:
            paths.update(_paths(value, path))
    return paths


@lru_cache(maxsize=16)
def _compiled(sensor: int, placed: tuple[tuple[str, Path], ...]) -> _Spelling | None:
    getters: dict[str, Callable[[Any], Any]] = {}

    def struct(fields: Sequence[tuple[str, Path]], route: str) -> Any:
        by_key = defaultdict(list)
        for name, (key, *rest) in fields:
            by_key[key].append((name, tuple(rest)))
        members: list[Any] = []
        for at, within in enumerate(by_key.values()):
            if deeper := [pair for pair in within if pair[1]]:
                inner = struct(deeper, f"{route}f{at}.")
                members.append((f"f{at}", inner, inner()))
            else:
                getters.update({name: attrgetter(f"{route}f{at}") for name, _ in within})
                members.append((f"f{at}", Any, None))
        keys = {f"f{at}": key for at, key in enumerate(by_key)}
        return msgspec.defstruct("Event", members, rename=keys, frozen=True, gc=False)

    try:
        return _Spelling(SENSORS[sensor], msgspec.json.Decoder(struct(placed, "")).decode, getters)
    except ValueError:  # a key with a quote in it, which msgspec cannot match
        return None
