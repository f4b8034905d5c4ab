"""A JSON array of records. It is cut into its elements, so that a bad one is refused on its own."""

from collections.abc import Iterator
from itertools import count

import msgspec

from oddflow.data.batch import Batch
from oddflow.data.errors import TooLargeError
from oddflow.data.kdd import KDD
from oddflow.data.records import decode_json
from oddflow.data.schema import Schema

_BATCH_ROWS = 1024
_elements = msgspec.json.Decoder(list[msgspec.Raw])


def read_json_array(text: bytes, most: int, schema: Schema = KDD) -> Iterator[Batch]:
    """Raises before the first batch if the text is no array or is past a limit."""
    too_many = TooLargeError(f"an array may hold at most {most} records")
    # Millions of tiny elements are refused before each is given memory. Records have a colon for each comma.
    if len(text) > 20 * most and text.count(b",") > most + 2 * text.count(b":"):
        raise too_many
    elements = decode_json(text, _elements)
    if len(elements) > most:
        raise too_many
    for first in range(0, len(elements), _BATCH_ROWS):
        yield Batch.of_json(elements[first : first + _BATCH_ROWS], count(first + 1), schema)
