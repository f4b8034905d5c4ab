"""Pieces of any sensor's lines to events, for a log that grows or is posted."""

import codecs
import io
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from oddflow.data.errors import OddflowError, RecordError
from oddflow.events.events import Events
from oddflow.events.one_way import OneWayRecords
from oddflow.sources.logs import open_input, read_log
from oddflow.sources.sensors.collector import Collector, Reject
from oddflow.sources.sensors.parser import NOT_A_LOG, LogParser, ParserState, form_in
from oddflow.sources.sensors.rows import OTHER_EVENTS, Product
from oddflow.sources.text import Block, plain_lines


class _SavedReader(msgspec.Struct):
    place: ParserState
    waiting: bytes = b""


class SensorReader:
    """It remembers the header, from one piece to the next."""

    def __init__(self, protocols: bool = True) -> None:
        self.bad_rows = 0
        self.skipped: Counter[str] = Counter()  # by reason
        self._wanted: tuple[Product, ...] = ("flows", "protocols") if protocols else ("flows",)
        self._parser = LogParser(ParserState())

    def begin_file(self) -> None:
        self._parser = LogParser(ParserState())

    def read(self, text: bytes, reject: Reject = lambda *_: None, first_line: int = 1) -> Events:
        """Whole lines. Raises OddflowError if the first of a file are not a sensor's."""
        block, collector = (
            Block(first_line, plain_lines(text).removeprefix(codecs.BOM_UTF8)),
            self._collector(reject),
        )
        if not self._parser.form and next(block.lines(), None):
            self._parser.form = form_in(block)
            if not self._parser.form:
                raise OddflowError(NOT_A_LOG)
        if self._parser.form:
            self._parser.read(block, collector)
        self.skipped += Counter({OTHER_EVENTS: collector.passed_over.total()})
        return collector.take()

    def read_whole(self, text: bytes, reject: Reject = lambda *_: None) -> Events:
        """Text that must not end in the middle of an event, such as a request. Its header stays in force."""
        events, collector = self.read(text, reject), self._collector(reject)
        self._parser.finish(collector)
        return events

    def read_file(self, path: Path, reject: Reject = lambda *_: None) -> Iterator[Events]:
        """A finished file of any kind, captures and nfcapd's included."""
        if opened := open_input(path):
            yield from read_log(opened, self._collector(reject))

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode(_SavedReader(self._parser.place()))

    def restore(self, content: bytes) -> Events:
        """Returns the one-way records that waited here in release 0.2.0, which are still to be passed on."""
        saved = msgspec.msgpack.decode(content, type=_SavedReader)
        self._parser = LogParser(saved.place)
        return (
            Events(OneWayRecords.filled(**np.load(io.BytesIO(saved.waiting)))) if saved.waiting else Events()
        )

    def _collector(self, reject: Reject) -> Collector:
        def counted(line: int, error: RecordError) -> None:
            self.bad_rows += 1
            reject(line, error)

        return Collector(self._wanted, counted, self.skipped)
