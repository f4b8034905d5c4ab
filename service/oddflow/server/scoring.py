"""The two scoring calls. They bypass FastAPI, whose routing alone costs more than a verdict."""

import asyncio
import codecs
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import parse_qs

from oddflow.batch import Batch
from oddflow.errors import RecordError, TooLargeError
from oddflow.readers.formats import peek, read_json_array, read_json_lines, read_table, recognise
from oddflow.readers.text import chunks
from oddflow.records import Record, parse_record, to_json, to_json_lines
from oddflow.runtime.service import Service
from oddflow.server.wire import JSON, NDJSON, Headers, Reply
from oddflow.verdicts import Rejection, Verdict

MAX_BATCH_BYTES = 32 << 20
MAX_BATCH_ROWS = 100_000
_SLICE_BYTES = 256 << 10  # other requests get a turn between slices

_Waiting = list[tuple[Record, asyncio.Future[Verdict | Rejection]]]


class Scoring:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._waiting: dict[str | None, _Waiting] = {}  # by detector

    async def one(self, body: bytes, query: bytes) -> Reply:
        """Requests that arrive in one turn of the event loop are judged together; none waits for company."""
        record, detector = parse_record(body.removeprefix(codecs.BOM_UTF8)), _detector_in(query)
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._judge_waiting)
        future = loop.create_future()
        self._waiting.setdefault(detector, []).append((record, future))
        answer = await future
        if isinstance(answer, Rejection):
            self._service.counters.rejected("invalid")
            return Reply(to_json(answer), JSON, 422)
        return Reply(to_json(answer))

    async def batch(self, body: bytes, query: bytes, headers: Headers) -> Reply:
        body, content_type = body.removeprefix(codecs.BOM_UTF8), headers.get(b"content-type", b"").lower()
        declared = content_type.partition(b";")[0].strip()
        is_array = declared == JSON or (declared != NDJSON and body[:4096].lstrip().startswith(b"["))
        parts = []
        async with self._service.same_model:
            engine = self._service.engine
            detector = engine.named(_detector_in(query))
            for batch in read_json_array(body, MAX_BATCH_ROWS) if is_array else _read_lines(body, declared):
                answers = engine.answer(batch, detector)
                self._service.counters.rejected("invalid", sum(type(each) is Rejection for each in answers))
                parts.append(to_json(answers)[1:-1] if is_array else to_json_lines(answers))
                await asyncio.sleep(0)
        return Reply(b"[%b]" % b",".join(parts)) if is_array else Reply(b"".join(parts), NDJSON)

    def _judge_waiting(self) -> None:
        groups, self._waiting = self._waiting, {}
        for detector, waiting in groups.items():
            records, futures = zip(*waiting, strict=True)
            try:
                answers = self._service.engine.answer(Batch.of(records), detector)
            except Exception as error:
                for future in futures:
                    if not future.done():
                        future.set_exception(error)
            else:
                for future, answer in zip(futures, answers, strict=True):
                    if not future.done():
                        future.set_result(answer)


@lru_cache(maxsize=32)
def _detector_in(query: bytes) -> str | None:
    return parse_qs(query.decode("latin-1")).get("detector", [None])[-1]


def _read_lines(body: bytes, declared: bytes) -> Iterator[Batch]:
    if max(body.count(b"\n", 0, -1), body.count(b"\r", 0, -2)) > MAX_BATCH_ROWS:  # a header is allowed for
        raise TooLargeError(f"a batch may hold at most {MAX_BATCH_ROWS:,} rows")
    head, text = peek(chunks(body[at : at + _SLICE_BYTES] for at in range(0, len(body), _SLICE_BYTES)))
    if declared == NDJSON or not head:
        return read_json_lines(text)
    kind = recognise(head)
    if kind == "table":
        return read_table(head, text)
    if kind in ("json-lines", "json-document"):
        return read_json_lines(text)
    raise RecordError("this is a sensor's log, not records; send it with `oddflow watch` or `oddflow replay`")
