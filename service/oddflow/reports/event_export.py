"""Events for other programs: CSV that is safe in a spreadsheet, and JSON Lines."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from oddflow.reports.export import inert


def as_json_lines(events: Iterable[dict[str, Any]]) -> bytes:
    return msgspec.json.Encoder().encode_lines(events)


def as_csv(events: Sequence[dict[str, Any]], fields: Sequence[str], header: bool) -> bytes:
    """A field that an event's kind lacks is empty."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)  # so that no other separator splits a cell
    writer.writerows([fields] * header)
    for event in msgspec.json.decode(msgspec.json.encode(events)):  # spelled as in JSON, where NaN is null
        writer.writerow([_cell(event[field]) if field in event else None for field in fields])
    return text.getvalue().encode(errors="replace")


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    value = " ".join(value) if isinstance(value, list) else value
    return inert(value) if isinstance(value, str) else value
