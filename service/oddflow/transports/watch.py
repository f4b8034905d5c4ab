"""From a growing log to a service or a broker. The position is saved only after delivery."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from pathlib import Path

import msgspec

from oddflow.data.batch import Batch
from oddflow.data.errors import OddflowError
from oddflow.data.files import write_atomically
from oddflow.data.records import Record, to_json, to_json_lines
from oddflow.features.derive import Deriver
from oddflow.runtime.retrying import patiently
from oddflow.runtime.state.location import local_folder, made
from oddflow.runtime.stopping import until_signalled
from oddflow.sources.following import Follower, Piece, Position
from oddflow.sources.inputs import Inputs, naming
from oddflow.sources.sensors.reader import SensorReader
from oddflow.transports.client import BATCH_ROWS, Endpoint

POLL_SECONDS = 0.2

Deliver = Callable[[Sequence[Record]], Awaitable[None]]


def position_file(log: Path, destination: str) -> Path:
    name = hashlib.sha256(repr((str(log.absolute()), destination.rstrip("/"))).encode()).hexdigest()[:16]
    return made(local_folder(None)) / f"watch-{name}.json"


async def watch(
    log: Path, place: Path, sink: AbstractAsyncContextManager[Deliver], inputs: Inputs, once: bool
) -> None:
    if log.is_dir() or log.suffix == ".gz" or str(log) == "-":
        raise OddflowError(f"{log}: `watch` follows one plain file; `oddflow replay` sends anything else")
    if not log.exists():
        if once:
            raise OddflowError(f"{log}: No such file or directory")
        inputs.report(f"waiting for {log} to appear")
    reader, follower = LiveReader(inputs), Follower(log, _saved(place), inputs.report)
    async with until_signalled() as stopping, sink as deliver:
        for piece in follower:
            if stopping.is_set() or (once and not piece):
                return
            if not piece:
                await asyncio.sleep(POLL_SECONDS)
                continue
            batch = reader.read(piece)
            if piece.end:
                for part in batch.pieces(BATCH_ROWS):
                    await deliver(part.records())
                write_atomically(place, to_json(piece.end))


@asynccontextmanager
async def to_service(
    endpoint: Endpoint, emit: Callable[[bytes], None], tell: Callable[[str], None]
) -> AsyncIterator[Deliver]:
    async def deliver(records: Sequence[Record]) -> None:
        pairs = zip(await patiently(tell)(score, records), records, strict=True)  # type: ignore[var-annotated]
        alerts = [
            {**msgspec.to_builtins(each), "context": record.context} for each, record in pairs if each.anomaly
        ]
        emit(to_json_lines(alerts))

    async with endpoint.connected() as score:
        yield deliver


@asynccontextmanager
async def to_broker(servers: str, subject: str, tell: Callable[[str], None]) -> AsyncIterator[Deliver]:
    from oddflow.transports.broker.jetstream import Message, connected

    async def deliver(records: Sequence[Record]) -> None:
        # The id leaves out the features, so that a connection sent again after a restart is dropped.
        ids = (hashlib.sha256(to_json([each.id, each.context])).hexdigest()[:32] for each in records)
        await broker.publish(
            [Message(subject, to_json(each), key) for each, key in zip(records, ids, strict=True)]
        )

    async with connected(servers, tell) as broker:
        await broker.stream_for(subject)
        yield deliver


class LiveReader:
    """Each piece is put in start order. A row that comes later than that is scored where it stands."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._deriver = inputs, Deriver()
        self._reader = SensorReader(names=False)

    def read(self, piece: Piece) -> Batch:
        first_line = piece.end.lines - piece.text.count(b"\n") + 1 if piece.end else 1
        if piece.begins_file:
            self._reader.begin_file()
        # Bad rows before the saved position were reported when they were first read.
        reject = partial(self._inputs.reject, piece.path) if piece.end else lambda *_: None
        with naming(piece.path):
            flows = self._reader.read(piece.text, reject, first_line).flows
        return self._deriver.derive(flows) if len(flows) else Batch.of([])


def _saved(place: Path) -> Position:
    try:
        return msgspec.json.decode(place.read_bytes(), type=Position)
    except FileNotFoundError:
        return Position()
    except msgspec.DecodeError:
        raise OddflowError(f"{place} is not a saved position; remove it to start over") from None
