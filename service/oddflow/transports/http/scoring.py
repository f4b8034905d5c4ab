"""The two scoring calls. They bypass FastAPI, whose routing alone costs more than a verdict."""

import asyncio
import codecs
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import repeat
from urllib.parse import parse_qs

from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError, RecordError, TooLargeError
from oddflow.data.logging import log
from oddflow.data.records import Record, parse_record, to_json, to_json_lines
from oddflow.data.schema import Schema
from oddflow.data.verdicts import Rejection
from oddflow.runtime.service import Service
from oddflow.sources.formats import peek, recognise
from oddflow.sources.tables.json_array import read_json_array
from oddflow.sources.tables.reading import read_json_lines, read_table, record_format
from oddflow.sources.text import chunks
from oddflow.transports.http.wire import JSON, NDJSON, Headers, Reply, refusal

MAX_BATCH_BYTES = 32 << 20
MAX_BATCH_ROWS = 100_000
_SLICE_BYTES = 256 << 10  # other requests get a turn between slices

_ENOUGH_WAITING = 64

Respond = Callable[[Reply], None]


class ScoreRequests:
    def __init__(self, service: Service) -> None:
        self._service, self._loop = service, asyncio.get_running_loop()
        self._waiting: dict[tuple[str | None, Schema], list[tuple[Record, Respond]]] = {}  # by detector
        self.backlog = 0  # how many are waiting

    def submit(self, body: bytes, detector: str | None, respond: Respond) -> None:
        """Records that arrive together are judged together, which is several times cheaper."""
        schema = self._service.engine.bundle.schema  # a reload may change it while records wait
        record = parse_record(body.removeprefix(codecs.BOM_UTF8), schema)
        if not self.backlog:
            self._loop.call_soon(self._gather, 0)
        self.backlog += 1
        self._waiting.setdefault((detector, schema), []).append((record, respond))

    async def one(self, body: bytes, query: bytes) -> Reply:
        future: asyncio.Future[Reply] = self._loop.create_future()
        self.submit(
            body, detector_in(query), lambda reply: None if future.done() else future.set_result(reply)
        )
        return await future

    async def batch(self, body: bytes, query: bytes, headers: Headers) -> Reply:
        body, content_type = body.removeprefix(codecs.BOM_UTF8), headers.get(b"content-type", b"").lower()
        declared = content_type.partition(b";")[0].strip()
        is_array = declared == JSON or (declared != NDJSON and body[:4096].lstrip().startswith(b"["))
        parts = []
        async with self._service.same_model:
            detector = self._service.engine.named(detector_in(query))
            schema = self._service.engine.bundle.schema
            batches = (
                read_json_array(body, MAX_BATCH_ROWS, schema)
                if is_array
                else _read_lines(body, declared, schema)
            )
            for batch in batches:
                answers = self._service.answer(batch, detector)
                parts.append(to_json(answers)[1:-1] if is_array else to_json_lines(answers))
                await asyncio.sleep(0)
        return Reply(b"[%b]" % b",".join(parts)) if is_array else Reply(b"".join(parts), NDJSON)

    def judge_waiting(self) -> None:
        groups, self._waiting, self.backlog = self._waiting, {}, 0
        for (detector, _), waiting in groups.items():
            records, responders = zip(*waiting, strict=True)
            for respond, reply in zip(responders, self._replies(records, detector), strict=True):
                respond(reply)

    def _gather(self, before: int) -> None:
        """Go round the event loop again for as long as that brings more records. It never sleeps."""
        if before < self.backlog < _ENOUGH_WAITING:
            self._loop.call_soon(self._gather, self.backlog)
        else:
            self.judge_waiting()

    def _replies(self, records: Sequence[Record], detector: str | None) -> list[Reply]:
        try:
            answers = self._service.answer(Batch.of(records), detector)
        except OddflowError as error:
            return [refusal(error, self._service.counters) for _ in records]
        except Exception:
            log.exception("scoring failed")
            return [Reply(to_json(Rejection("internal error")), JSON, 500)] * len(records)
        statuses = [422 if type(answer) is Rejection else 200 for answer in answers]
        return list(map(Reply, map(to_json, answers), repeat(JSON), statuses))


@lru_cache(maxsize=32)
def detector_in(query: bytes) -> str | None:
    return parse_qs(query.decode("latin-1")).get("detector", [None])[-1]


def _read_lines(body: bytes, declared: bytes, schema: Schema) -> Iterator[Batch]:
    if max(body.count(b"\n", 0, -1), body.count(b"\r", 0, -2)) > MAX_BATCH_ROWS:  # a header is allowed for
        raise TooLargeError(f"a batch may hold at most {MAX_BATCH_ROWS:,} rows")
    head, text = peek(chunks(body[at : at + _SLICE_BYTES] for at in range(0, len(body), _SLICE_BYTES)))
    if declared == NDJSON or not head:
        return read_json_lines(text, schema)
    if recognise(head, schema.origin == "table") != "records":
        raise RecordError("this is a sensor's log, not records; post it to /v1/flows, or use `oddflow watch`")
    return read_table(head, text, schema) if record_format(head) == "table" else read_json_lines(text, schema)
