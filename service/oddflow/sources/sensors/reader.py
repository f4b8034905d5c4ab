"""Pieces of any sensor's lines to flows and names, for a log that grows or is posted."""

import codecs
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import msgspec

from oddflow.data.errors import OddflowError, RecordError
from oddflow.events.flows import Flows
from oddflow.events.halves import Halves
from oddflow.events.stitching import Stitcher
from oddflow.sources.formats import HEAD_LINES
from oddflow.sources.logs import open_input, read_log
from oddflow.sources.sensors.collector import Collector, Gathered, Reject
from oddflow.sources.sensors.parser import NOT_A_LOG, LogParser, Place, Reading, form_of
from oddflow.sources.sensors.rows import OTHER_EVENTS, Product
from oddflow.sources.text import Block, plain_lines


class _Saved(msgspec.Struct):
    place: Place
    waiting: bytes


class SensorReader:
    """One-way records wait here for the rest of their connection, from one file to the next."""

    def __init__(self, names: bool = True) -> None:
        self.bad_rows = 0
        self.skipped: Counter[str] = Counter()  # by reason
        self._wanted: tuple[Product, ...] = ("flows", "names") if names else ("flows",)
        self._parser, self._stitcher = LogParser(Place()), Stitcher(self.skipped)

    @property
    def waiting(self) -> int:
        """How many one-way records `flush` would give up on."""
        return len(self._stitcher)

    def begin_file(self) -> None:
        self._parser = LogParser(Place())

    def read(self, text: bytes, reject: Reject = lambda *_: None, first_line: int = 1) -> Reading:
        """Whole lines. Raises OddflowError if the first of a file are not a sensor's."""
        block, collector = (
            Block(first_line, plain_lines(text).removeprefix(codecs.BOM_UTF8)),
            self._harvest(reject),
        )
        if not self._parser.form and (head := [line for _, line in islice(block.lines(), HEAD_LINES)]):
            self._parser.form = form_of(head)
            if not self._parser.form:
                raise OddflowError(NOT_A_LOG)
        if self._parser.form:
            self._parser.read(block, collector)
        return self._reading(collector, collector.take())

    def read_whole(self, text: bytes, reject: Reject = lambda *_: None) -> Reading:
        """Text that must not end in the middle of an event, such as a request. Its header stays in force."""
        reading, collector = self.read(text, reject), self._harvest(reject)
        self._parser.finish(collector)
        return reading

    def read_file(self, path: Path, reject: Reject = lambda *_: None) -> Iterator[Reading]:
        """A finished file of any kind, captures and nfcapd's included."""
        if opened := open_input(path):
            collector = self._harvest(reject)
            yield from (self._reading(collector, gathered) for gathered in read_log(opened, collector))

    def flush(self) -> Flows:
        """What still waits for the rest of its connection."""
        return self._stitcher.flush().by_start()

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode(_Saved(self._parser.place(), self._stitcher.to_bytes()))

    def restore(self, content: bytes) -> None:
        saved = msgspec.msgpack.decode(content, type=_Saved) if content else _Saved(Place(), b"")
        self._parser = LogParser(saved.place)
        self._stitcher.restore(saved.waiting)

    def _harvest(self, reject: Reject) -> Collector:
        def counted(line: int, error: RecordError) -> None:
            self.bad_rows += 1
            reject(line, error)

        return Collector(self._wanted, counted, self.skipped)

    def _reading(self, collector: Collector, gathered: Gathered) -> Reading:
        if passed_over := collector.passed_over.pop("names", 0):
            self.skipped[OTHER_EVENTS] += passed_over
        stitched = [self._stitcher.add_arrived(Halves.joined(gathered.halves))] if gathered.halves else []
        names = [event for part in gathered.names for event in part.events()]
        return Reading(Flows.joined([*gathered.flows, *stitched]).by_start(), names)
