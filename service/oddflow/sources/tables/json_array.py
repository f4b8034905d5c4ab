"""A JSON array of records. It is cut into its elements, so that a bad one is refused on its own."""

import json
from collections.abc import Iterator
from itertools import count

import msgspec

from oddflow.data.batch import Batch
from oddflow.data.errors import TooLargeError
from oddflow.data.fields import renames_label
from oddflow.data.kdd import KDD
from oddflow.data.records import MAX_RECORD_BYTES, decode_json, parse_valid
from oddflow.data.schema import Schema

_BATCH_ROWS = 1024
_AT_ONCE_BYTES = 2 << 20  # up to here, an array is first tried whole
_elements = msgspec.json.Decoder(list[msgspec.Raw])


def read_json_array(text: bytes, most: int, schema: Schema = KDD) -> Iterator[Batch]:
    """Raises before the first batch if the text is no array or is past a limit."""
    if len(text) <= _AT_ONCE_BYTES and not _renames_label(text, schema):
        batch = Batch.of_valid(parse_valid(text, schema))
        if batch and len(batch) <= most:
            yield batch
            return
    too_many = TooLargeError(f"an array may hold at most {most} records")
    # Millions of tiny elements are refused before each is given memory. Records have a colon for each comma.
    if len(text) > 20 * most and text.count(b",") > most + 2 * text.count(b":"):
        raise too_many
    elements = decode_json(text, _elements)
    if len(elements) > most:
        raise too_many
    for first in range(0, len(elements), _BATCH_ROWS):
        yield Batch.of_json(elements[first : first + _BATCH_ROWS], count(first + 1), schema)


def _renames_label(text: bytes, schema: Schema) -> bool:
    """In the first element. True also if that cannot be read."""
    start = text[:MAX_RECORD_BYTES].decode(errors="replace").lstrip("[ \t\r\n")
    try:
        return renames_label(json.JSONDecoder().raw_decode(start)[0], schema)
    except (ValueError, RecursionError):
        return True
