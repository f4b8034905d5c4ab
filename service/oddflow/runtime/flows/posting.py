"""A sensor's own lines, as a log shipper sends them."""

import re
from collections import Counter

import msgspec

from oddflow.data.errors import RecordError
from oddflow.data.verdicts import Rejection
from oddflow.events.flows import Flows
from oddflow.runtime.flows.delivery import BAD_ROWS, Delivery
from oddflow.sources.sensors.reader import SensorReader

MOST_ERRORS = 20
_EMPTY_ARRAY = re.compile(rb"\s*\[\s*\]\s*")


class Receipt(msgspec.Struct):
    """What was taken. `errors` holds the first bad rows."""

    flows: int
    names: int
    bad_rows: int
    skipped: dict[str, int]
    errors: list[Rejection]


def read_posted(text: bytes) -> tuple[Delivery, Receipt]:
    """Each body stands alone, since any worker may get the next."""
    reader, errors = SensorReader(), list[Rejection]()

    def reject(line: int, error: RecordError) -> None:
        if len(errors) < MOST_ERRORS:
            errors.append(Rejection.of(error, line))

    flows, names = reader.read_whole(b"" if _EMPTY_ARRAY.fullmatch(text) else text, reject)
    flows = Flows.joined([flows, reader.flush()]).by_start()
    delivery = Delivery(flows, names, skipped=reader.skipped + Counter({BAD_ROWS: reader.bad_rows}))
    return delivery, Receipt(len(flows), len(names), reader.bad_rows, dict(reader.skipped), errors)
