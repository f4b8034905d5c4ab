"""`POST /v1/flows`: a sensor's own lines from any log shipper, or the events that `watch` ships."""

import asyncio
import gzip
import hashlib
import io
import sys
import zlib
from collections import Counter

from fastapi import APIRouter, Request, Response

from oddflow.data.errors import RecordError, TooLargeError
from oddflow.events import arrow
from oddflow.events.events import Events
from oddflow.runtime.flows.posted import BAD_ROWS, Receipt, read_lines
from oddflow.runtime.service import Service
from oddflow.transports.http.openapi import FLOWS_BODY, answers
from oddflow.transports.http.parameters import DryRun
from oddflow.transports.http.scoring import MAX_BATCH_BYTES
from oddflow.transports.http.wire import json_response

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

READING_AT_ONCE = 2  # bounds the memory that inflated bodies take
_GZIP_START, _ZSTD_START = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"


def flow_routes(service: Service) -> APIRouter:
    router, turns = APIRouter(prefix="/v1", tags=["flows"]), asyncio.Semaphore(READING_AT_ONCE)

    @router.post("/flows", responses=answers(Receipt, 429), openapi_extra=FLOWS_BODY)
    async def post_flows(request: Request, dry_run: DryRun = False) -> Response:
        """Zeek, Suricata or ECS lines, or an array; gzip, zstd and deflate too.

        Once this answers, they will be judged, once.
        """
        body, is_shipped = await request.body(), request.headers.get("content-type") == arrow.MEDIA_TYPE

        def read() -> tuple[Events, Receipt, bytes]:
            text = _inflated(body, request.headers.get("content-encoding", "").lower())
            key = hashlib.sha256(text).digest()[:16]
            return (
                (events := arrow.from_bytes(text), Receipt.of(events), key)
                if is_shipped
                else (*read_lines(text), key)
            )

        async with turns:
            events, receipt, key = await asyncio.to_thread(read)
            if not dry_run:
                skipped = Counter(receipt.skipped) + Counter({BAD_ROWS: receipt.bad_rows})
                is_catching_up = "backlog" in request.query_params if is_shipped else None
                sender = f"A request from {request.client.host}" if request.client else "A request"
                causes = [f"{sender}: line {each.line}: {each.error}" for each in receipt.errors]
                receipt.repeated = not await service.flows.post(events, skipped, key, is_catching_up, causes)
                service.counters.rejected("invalid", receipt.bad_rows)
        if receipt.errors and not events and not receipt.skipped:
            return json_response(receipt.errors[0], 422)
        return json_response(receipt)

    return router


def _inflated(body: bytes, encoding: str) -> bytes:
    """gzip and zstd are known by their first bytes, whatever the request says."""
    try:
        if body.startswith(_GZIP_START):
            text = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BATCH_BYTES + 1)
        elif body.startswith(_ZSTD_START):
            text = zstd.ZstdFile(io.BytesIO(body)).read(MAX_BATCH_BYTES + 1)
        else:
            text = _undeflated(body) if body and encoding == "deflate" else body
    except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
        raise RecordError(f"the compressed body is damaged or cut short: {error}") from None
    if len(text) > MAX_BATCH_BYTES:
        raise TooLargeError(f"the body may inflate to at most {MAX_BATCH_BYTES >> 20} MiB")
    return text


def _undeflated(body: bytes) -> bytes:
    """HTTP's deflate has zlib's header, but some clients leave that out."""
    has_header = body[0] & 0x0F == zlib.DEFLATED and int.from_bytes(body[:2]) % 31 == 0
    stream = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    text = stream.decompress(body, MAX_BATCH_BYTES + 1)
    if len(text) <= MAX_BATCH_BYTES and (not stream.eof or stream.unused_data):
        raise EOFError("it is not one whole stream")
    return text
