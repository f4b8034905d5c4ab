"""`POST /v1/flows`: a sensor's own lines from any log shipper, or the events that `watch` ships."""

import asyncio
import gzip
import hashlib
import io
import zlib
from collections import Counter

from fastapi import APIRouter, Request, Response

from oddflow.data.errors import RecordError, TooLargeError
from oddflow.events import arrow
from oddflow.events.events import Events
from oddflow.runtime.flows.posted import BAD_ROWS, Receipt, read_lines
from oddflow.runtime.service import Service
from oddflow.transports.http.openapi import FLOWS_BODY, answers
from oddflow.transports.http.scoring import MAX_BATCH_BYTES
from oddflow.transports.http.wire import json_response

READING_AT_ONCE = 2  # bounds the memory that inflated bodies take
_GZIP_START = b"\x1f\x8b"


def flow_routes(service: Service) -> APIRouter:
    router, turns = APIRouter(prefix="/v1", tags=["flows"]), asyncio.Semaphore(READING_AT_ONCE)

    @router.post("/flows", responses=answers(Receipt, 429), openapi_extra=FLOWS_BODY)
    async def post_flows(request: Request) -> Response:
        """Zeek, Suricata or ECS lines, or an array; gzip too.

        Once this answers, they will be judged, once.
        """
        body, is_shipped = await request.body(), request.headers.get("content-type") == arrow.MEDIA_TYPE

        def read() -> tuple[Events, Receipt, bytes]:
            text = _inflated(body)
            key = hashlib.sha256(text).digest()[:16]
            return (
                (events := arrow.from_bytes(text), Receipt.of(events), key)
                if is_shipped
                else (*read_lines(text), key)
            )

        async with turns:
            events, receipt, key = await asyncio.to_thread(read)
            skipped = Counter(receipt.skipped) + Counter({BAD_ROWS: receipt.bad_rows})
            receipt.repeated = not await service.flows.post(events, skipped, key)
        service.counters.rejected("invalid", receipt.bad_rows)
        if receipt.errors and not events and not receipt.skipped:
            return json_response(receipt.errors[0], 422)
        return json_response(receipt)

    return router


def _inflated(body: bytes) -> bytes:
    if not body.startswith(_GZIP_START):
        return body
    try:
        text = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BATCH_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise RecordError(f"the body is not whole gzip: {error}") from None
    if len(text) > MAX_BATCH_BYTES:
        raise TooLargeError(f"the body may inflate to at most {MAX_BATCH_BYTES >> 20} MiB")
    return text
