"""Files and folders of any supported format, as one stream of batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError
from oddflow.data.flows import Flows, NameEvent
from oddflow.data.kdd import KDD
from oddflow.data.schema import Schema
from oddflow.sources.formats import (
    Format,
    Head,
    peek,
    recognise,
)
from oddflow.sources.ordering import in_start_order
from oddflow.sources.sensors.parser import Reading
from oddflow.sources.sensors.reader import LOG_PARSERS
from oddflow.sources.tables.reading import read_json_document, read_json_lines, read_table, record_format
from oddflow.sources.text import Chunk, file_chunks


class _Opened(NamedTuple):
    path: Path
    format: Format
    head: Head
    chunks: Iterator[Chunk]


class Inputs:
    """Bad rows are told to `report` and counted; the other rows go on. Logs come out in start order."""

    def __init__(
        self, paths: Sequence[Path], report: Callable[[str], None], schema: Schema | None = None
    ) -> None:
        self.paths = [file for path in paths for file in _files(path)]
        self._folders = [path for path in paths if path.is_dir()]
        self.report = report
        self.schema = schema or KDD  # of ready-made records
        self.bad_rows = 0

    def __iter__(self) -> Iterator[Batch]:
        opened = filter(None, map(self._open, self.paths))
        for are_logs, files in groupby(opened, lambda file: file.format in LOG_PARSERS):
            yield from (self._derive if are_logs else self._read_each)(files)

    def flows(self) -> Iterator[Flows]:
        """In start order, without deriving records."""
        return in_start_order(part.flows for part in self._parse(filter(None, map(self._open, self.paths))))

    def names(self) -> Iterator[list[NameEvent]]:
        """The DNS queries and TLS server names, in the order of the files."""
        beside = [
            file
            for folder in self._folders
            for kind in ("dns", "ssl")
            for file in sorted(folder.rglob(f"*{kind}.*"))
        ]
        files = filter(None, map(self._open, dict.fromkeys([*self.paths, *beside])))
        return (part.names for part in self._parse(files, quietly=True) if part.names)

    def reject(self, path: Path, line: int, error: Exception | str) -> None:
        self.bad_rows += 1
        self.report(f"{path}: line {line}: {error}")

    def _open(self, path: Path) -> _Opened | None:
        with naming(path):
            head, chunks = peek(file_chunks(path))
            if head:
                form = record_format(head) if self.schema.origin == "table" else recognise(head)
                return _Opened(path, form, head, chunks)
        self.report(f"{path}: the file is empty")
        return None

    def _read_each(self, files: Iterable[_Opened]) -> Iterator[Batch]:
        return chain.from_iterable(map(self._read, files))

    def _read(self, file: _Opened) -> Iterator[Batch]:
        with naming(file.path):
            if file.format == "table":
                batches = read_table(file.head, file.chunks, self.schema)
            else:
                batches = (read_json_lines if file.format == "json-lines" else read_json_document)(
                    file.chunks, self.schema
                )
            for batch in batches:
                for row in batch.bad_rows:
                    self.reject(file.path, row.line, row.error)
                if len(batch):
                    yield batch

    def _derive(self, files: Iterable[_Opened]) -> Iterator[Batch]:
        from oddflow.features.derive import Deriver  # Numba's dictionaries take a while to load

        return map(Deriver().derive, in_start_order(part.flows for part in self._parse(files)))

    def _parse(self, files: Iterable[_Opened], quietly: bool = False) -> Iterator[Reading]:
        for file in files:
            with naming(file.path):
                if file.format not in LOG_PARSERS:
                    raise OddflowError("this is not a sensor's log")
                parser = LOG_PARSERS[file.format]()
                for chunk in file.chunks:
                    yield parser.read(
                        chunk, (lambda *_: None) if quietly else partial(self.reject, file.path)
                    )
            for kind, count in () if quietly else parser.skipped.items():
                self.report(f"{file.path}: skipped {count:,} {kind}")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of an error about it."""
    try:
        yield
    except OddflowError as error:
        raise OddflowError(f"{path}: {error}") from None


def _files(path: Path) -> list[Path]:
    """A folder stands for its files. In a sensor's folder, that means only the connection logs."""
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.rglob("[!.]*")) if file.is_file()]
    logs = [file for file in files if {"conn", "eve"} & set(file.name.replace("_", ".").split("."))]
    logs += [file for file in files if file.name.startswith("eve-")]
    if not files:
        raise OddflowError(f"{path}: the folder is empty")
    return logs or files
