"""A JSON array of records. It is cut into its elements, so that a bad one is refused on its own."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from oddflow.data.arrays import Ints, kernel
from oddflow.data.batch import Batch
from oddflow.data.errors import RecordError, TooLargeError
from oddflow.data.kdd import KDD
from oddflow.data.records import MAX_RECORD_BYTES, parse_record, parse_valid_records
from oddflow.data.schema import Schema

MAX_DEPTH = 32
_QUOTE, _BACKSLASH, _COMMA = b'"\\,'
_OPENING, _CLOSING = b"{}"  # square brackets differ from these only in bit 5
_IS_MARK = np.isin(np.arange(256), list(b"{}[]\\"))
_BATCH_ROWS = 512
_BROKEN, _TOO_MANY, _TOO_DEEP = -1, -2, -3


def read_json_array(text: bytes, most: int, schema: Schema = KDD) -> Iterator[Batch]:
    """Raises before the first batch if the text is no array or is past a limit."""
    text = text.strip()
    cuts = _cuts(text, most)
    for first in range(0, len(cuts) - 1, _BATCH_ROWS):
        bounds = cuts[first : first + _BATCH_ROWS + 1]
        together = b"[%b]" % text[bounds[0] + 1 : bounds[-1]]
        records = np.diff(bounds).max() <= MAX_RECORD_BYTES and parse_valid_records(together, schema)
        if records:
            yield Batch.of(records)
        else:
            elements = (text[start + 1 : end] for start, end in pairwise(bounds.tolist()))
            yield Batch.parse(enumerate(elements, first + 1), parse_record, schema)


def _cuts(text: bytes, most: int) -> Ints:
    if not (text.startswith(b"[") and text.endswith(b"]")):
        raise RecordError("not valid JSON: expected an array of records")
    cuts = np.zeros(min(most, len(text)) + 1, np.int64)
    count = _find_cuts(np.frombuffer(text, np.uint8), cuts)
    if count == _TOO_MANY:
        raise TooLargeError(f"an array may hold at most {most} records")
    if count == _TOO_DEEP:
        raise RecordError(f"JSON is nested more than {MAX_DEPTH} deep")
    if count == _BROKEN:
        raise RecordError("not valid JSON: brackets or quotes do not match")
    return cuts[: count + 1 if count > 1 or text[1:-1].strip() else 1]


@kernel
def _find_cuts(text: Ints, cuts: Ints) -> int:
    """Note the outer brackets and the commas between them, and count the elements."""
    depth = count = 0
    quoted, escaped = False, -1
    for at, byte in enumerate(text):
        quoted ^= (byte == _QUOTE) & (at != escaped)
        if not _IS_MARK[byte] and depth > 1:  # nearly every byte, so there is little to mispredict
            continue
        if quoted:
            if byte == _BACKSLASH and at != escaped:
                escaped = at + 1
        elif byte | 32 == _OPENING:
            depth += 1
            if depth > MAX_DEPTH:
                return _TOO_DEEP
        elif byte | 32 == _CLOSING or (byte == _COMMA and depth == 1):
            if depth == 1:
                count += 1
                if count == len(cuts):
                    return _TOO_MANY
                cuts[count] = at
            depth -= byte != _COMMA
            if depth == 0:
                return count if at == len(text) - 1 else _BROKEN
    return _BROKEN
