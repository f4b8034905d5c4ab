"""Files and folders of any supported format, as one stream of records, flows or names."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from weakref import finalize

from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError, RecordError
from oddflow.data.kdd import KDD
from oddflow.data.schema import Schema
from oddflow.events.flows import Flows, NameEvent
from oddflow.sources.flow_order import FLOW_ROWS, NO_CONNECTIONS, FlowOrder
from oddflow.sources.folders import Folder, survey
from oddflow.sources.logs import Opened, copied, open_input, plain_file, read_log
from oddflow.sources.ordering import in_start_order
from oddflow.sources.sensors.collector import Collector
from oddflow.sources.sensors.names import Names
from oddflow.sources.sensors.rows import OTHER_EVENTS
from oddflow.sources.text import Block, file_blocks

_RECORD_ROWS = 4096
_NAME_ROWS = 8192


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
        self._name_files = [file for folder in folders for file in folder.name_files]
        self._has_names: dict[Path, bool] = {}  # of the files that have been read for their flows
        self._copies: dict[Path, Path] = {}  # of pipes

    def __iter__(self) -> Iterator[Batch]:
        if self._name_files and not self.paths:
            raise OddflowError(NO_CONNECTIONS)
        opened = filter(None, map(self._open, self.paths))
        for are_records, files in groupby(opened, lambda file: file.form in ("records", "table")):
            yield from (self._read_each if are_records else self._derive)(files)

    def flows(self) -> Iterator[Flows]:
        """In start order, without deriving records."""
        return self._flows(self._logs(self.paths), FLOW_ROWS, names_follow=True)

    def names(self) -> Iterator[list[NameEvent]]:
        """DNS queries and TLS server names, in order of time. Once `flows` has begun, it is quicker."""
        paths = [path for path in self.paths if self._has_names.get(path, True)] + self._name_files
        parts = (part for file in self._logs(paths) for part in self._names_in(file))
        for names in in_start_order(parts):
            yield from (piece.events() for piece in names.pieces(_NAME_ROWS))

    def reject(self, path: Path, line: int, error: Exception | str) -> None:
        self.bad_rows += 1
        self.report(f"{path}: line {line}: {error}")

    def _open(self, path: Path) -> Opened | None:
        with naming(path):
            opened = open_input(self._copies.get(path, path), expects_table=self.schema.origin == "table")
        if not opened and path not in self._has_names:
            self._has_names[path] = False
            self.report(f"{path}: the file is empty")
        return opened and opened._replace(title=path)

    def _logs(self, paths: Iterable[Path]) -> Iterator[Opened]:
        """A pipe is copied, since flows and names each take a pass."""
        for path in paths:
            if not path.is_file() and path not in self._copies:
                finalize(self, (stack := ExitStack()).close)
                with naming(path):
                    self._copies[path] = stack.enter_context(copied(file_blocks(path)))
            if opened := self._open(path):
                yield opened

    def _read_each(self, files: Iterable[Opened]) -> Iterator[Batch]:
        return chain.from_iterable(map(self._read, files))

    def _read(self, file: Opened) -> Iterator[Batch]:
        with naming(file.title):
            for batch in _records_in(file, self.schema):
                for row in batch.bad_rows:
                    self.reject(file.title, row.line, row.error)
                if len(batch):
                    yield batch

    def _derive(self, files: Iterable[Opened]) -> Iterator[Batch]:
        from oddflow.features.derive import Deriver  # Numba's dictionaries take a while to load

        return map(Deriver().derive, self._flows(files, _RECORD_ROWS, names_follow=False))

    def _flows(self, files: Iterable[Opened], rows: int, names_follow: bool) -> Iterator[Flows]:
        order, has_other_events = FlowOrder(may_hold_copies=len(self.paths) > 1), False
        for file in files:
            collector = Collector(("flows",), partial(self.reject, file.title))
            with naming(file.title):
                for gathered in read_log(file, collector):
                    order.add(gathered)
            self._has_names[file.title] = bool(collector.passed_over["names"])
            if not names_follow:
                collector.skipped += Counter({OTHER_EVENTS: collector.passed_over["names"]})
            self._tell_skipped(file.title, collector)
            has_other_events |= OTHER_EVENTS in collector.skipped
        has_names = names_follow and any(self._has_names.values())
        if order.is_empty and has_other_events and not (has_names or self.bad_rows):
            raise OddflowError(NO_CONNECTIONS)
        for part in order:
            yield from part.pieces(rows)
        for reason, count in order.skipped.items():
            self.report(f"skipped {count:,} {reason}")

    def _names_in(self, file: Opened) -> Iterator[Names]:
        def reject(line: int, error: RecordError) -> None:
            if error.field or file.title not in self.paths:  # a line that is no row is told with the flows
                self.reject(file.title, line, error)

        if file.form not in ("capture", "nfcapd"):
            with naming(file.title):
                for gathered in read_log(file, Collector(("names",), reject)):
                    yield from gathered.names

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
