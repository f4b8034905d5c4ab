"""Files and folders of any supported format, as one stream of records or of events."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError
from oddflow.data.kdd import KDD
from oddflow.data.schema import Schema
from oddflow.events.events import Events
from oddflow.events.flows import Flows
from oddflow.sources.ahead import read_ahead
from oddflow.sources.folders import Folder, survey
from oddflow.sources.logs import Opened, open_input, plain_file, read_log
from oddflow.sources.ordering import SortedEvents
from oddflow.sources.sensors.collector import Collector
from oddflow.sources.sensors.rows import NO_CONNECTIONS, OTHER_EVENTS, Product
from oddflow.sources.text import Block

_RECORD_ROWS = 4096


class Inputs:
    """Bad rows are told to `report` and counted; the other rows go on. Logs come out in start order."""

    def __init__(
        self, paths: Sequence[Path], report: Callable[[str], None], schema: Schema | None = None
    ) -> None:
        folders = [survey(path, report) if path.is_dir() else Folder([path], []) for path in paths]
        self.paths = [file for folder in folders for file in folder.files]
        self.report = report
        self.schema = schema or KDD  # of ready-made records
        self.bad_rows = 0
        self.show: Callable[[str], None] = lambda _: None  # how far it has come with logs
        self._protocol_files = [file for folder in folders for file in folder.protocol_files]

    def __iter__(self) -> Iterator[Batch]:
        if self._protocol_files and not self.paths:
            raise OddflowError(NO_CONNECTIONS)
        opened = filter(None, map(self._open, self.paths))
        for are_records, files in groupby(opened, lambda file: file.form in ("records", "table")):
            yield from (self._read_each if are_records else self._derive)(files)

    def events(self) -> Iterator[Events]:
        """All that the logs hold, as the pipeline takes it."""
        files = filter(None, map(self._open, self.paths + self._protocol_files))
        found, done = self._sorted(files, ("flows", "protocols")), 0
        for events in read_ahead([iter(found)]):
            self.show(f"judging {len(found):,} events: {done / len(found):.0%}")
            yield events
            done += len(events)

    def reject(self, path: Path, line: int, error: Exception | str) -> None:
        self.bad_rows += 1
        self.report(f"{path}: line {line}: {error}")

    def _open(self, path: Path) -> Opened | None:
        with naming(path):
            opened = open_input(path, expects_table=self.schema.origin == "table")
        if not opened:
            self.report(f"{path}: the file is empty")
        return opened

    def _read_each(self, files: Iterable[Opened]) -> Iterator[Batch]:
        return chain.from_iterable(map(self._read, files))

    def _read(self, file: Opened) -> Iterator[Batch]:
        with naming(file.path):
            for batch in _records_in(file, self.schema):
                for row in batch.bad_rows:
                    self.reject(file.path, row.line, row.error)
                if len(batch):
                    yield batch

    def _derive(self, files: Iterable[Opened]) -> Iterator[Batch]:
        from oddflow.events.order import in_order  # compiled code takes a while to load
        from oddflow.features.derive import Deriver

        deriver, skipped = Deriver(), Counter[str]()
        for events in in_order(self._sorted(files, ("flows",)), skipped):
            yield from map(deriver.derive, events[Flows].pieces(_RECORD_ROWS))
        for reason, count in skipped.items():
            self.report(f"skipped {count:,} {reason}")

    def _sorted(self, files: Iterable[Opened], wanted: tuple[Product, ...]) -> SortedEvents:
        found, has_other_events = SortedEvents(), False
        # A thread that waits for a pipe could not be interrupted.
        in_turn = read_ahead if all(map(Path.is_file, self.paths)) else chain.from_iterable
        for path, events, bad_rows, collector in in_turn(_pieces(file, wanted) for file in files):
            for row in bad_rows:
                self.reject(path, *row)
            found.add(events)
            self.show(f"reading: {len(found):,} events")
            if collector:
                collector.skipped += Counter({OTHER_EVENTS: collector.passed_over.total()})
                self._tell_skipped(path, collector)
                has_other_events |= OTHER_EVENTS in collector.skipped
        if has_other_events and not (found or self.bad_rows):
            raise OddflowError(NO_CONNECTIONS)
        return found

    def _tell_skipped(self, path: Path, collector: Collector) -> None:
        for reason, count in collector.skipped.items():
            self.report(f"{path}: skipped {count:,} {reason}")
        if words := collector.unknown_labels.most_common(5):
            seen = ", ".join(f"{word!r} ({count:,})" for word, count in words)
            self.report(f"{path}: rows with these labels count as unlabelled: {seen}")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of an error about it."""
    try:
        yield
    except OddflowError as error:
        raise OddflowError(f"{path}: {error}") from None


class _Piece(NamedTuple):
    path: Path
    events: Events
    bad_rows: list[tuple[int, Exception]]
    collector: Collector | None = None  # with the file's last


def _pieces(file: Opened, wanted: tuple[Product, ...]) -> Iterator[_Piece]:
    bad_rows: list[tuple[int, Exception]] = []
    collector = Collector(wanted, lambda line, error: bad_rows.append((line, error)))
    with naming(file.path):
        for events in read_log(file, collector):
            yield _Piece(file.path, events, bad_rows)
            bad_rows = []
    yield _Piece(file.path, Events(), bad_rows, collector)


def _records_in(file: Opened, schema: Schema) -> Iterator[Batch]:
    from oddflow.sources.tables import reading

    if file.form == "table":
        from oddflow.sources.sensors.frames import parquet_file
        from oddflow.sources.tables.frames import batches_of_parquet

        with plain_file(file) as path, parquet_file(path) as parquet:
            yield from batches_of_parquet(parquet, schema)
        return
    form, chunks = reading.record_format(file.head), map(Block.chunk, file.lines)
    if form == "table":
        yield from reading.read_table(file.head, chunks, schema)
    else:
        yield from (reading.read_json_lines if form == "json-lines" else reading.read_json_document)(
            chunks, schema
        )
