"""Pieces of any sensor's lines to flows and names, for a log that grows or is posted."""

from collections import Counter
from collections.abc import Callable
from itertools import islice

from oddflow.data.errors import OddflowError, RecordError
from oddflow.data.flows import Flows
from oddflow.sources.formats import Format, recognise
from oddflow.sources.sensors.parser import LogParser, Reading, Reject
from oddflow.sources.sensors.suricata import SuricataParser
from oddflow.sources.sensors.zeek import ZeekJsonParser, ZeekParser
from oddflow.sources.text import Chunk

LOG_PARSERS: dict[Format, Callable[[], LogParser]] = {
    "zeek": ZeekParser,
    "zeek-json": ZeekJsonParser,
    "suricata": SuricataParser,
}


class SensorReader:
    def __init__(self, names: bool = True) -> None:
        self.bad_rows = 0
        self.skipped: Counter[str] = Counter()
        self._names, self._header = names, b""
        self._parser: LogParser | None = None

    def begin_file(self) -> None:
        self._parser, self._header = None, b""

    def read(self, text: bytes, reject: Reject = lambda *_: None, first_line: int = 1) -> Reading:
        """Whole lines. Their flows come in start order."""

        def counted(line: int, error: RecordError) -> None:
            self.bad_rows += 1
            reject(line, error)

        chunk = Chunk(first_line, text.decode("utf-8-sig", "replace").replace("\r\n", "\n"))
        if not self._parser:
            if not (head := list(islice(chunk.lines(), 200))):
                return Reading(Flows.of([]), [])
            if (kind := recognise(head)) not in LOG_PARSERS:
                raise OddflowError("this is not a Zeek conn.log or Suricata's eve.json")
            self._parser = LOG_PARSERS[kind]()
            self._parser.skipped = self.skipped
            self._header = "\n".join(line for _, line in head if line.startswith("#")).encode()
        flows, names = self._parser.read(chunk, counted)
        return Reading(flows.by_start(), names if self._names else [])

    def flush(self) -> Flows:
        """What still waits for the rest of its connection."""
        return Flows.of([])

    def to_bytes(self) -> bytes:
        return self._header

    def restore(self, content: bytes) -> None:
        self.begin_file()
        self.read(content)
