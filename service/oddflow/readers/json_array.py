"""Cutting a JSON array into its elements, so that each is parsed, or refused, on its own."""

from collections.abc import Iterator

import numpy as np

from oddflow.arrays import Ints, kernel
from oddflow.errors import RecordError, TooLargeError

MAX_DEPTH = 32
_QUOTE, _BACKSLASH, _COMMA = b'"\\,'
_OPENING, _CLOSING = b"{}"  # square brackets differ from these only in bit 5
_BROKEN, _TOO_MANY, _TOO_DEEP = -1, -2, -3


def elements(text: bytes, most: int) -> Iterator[bytes]:
    """Raises at once, not on iteration, if the text is no array or is past a limit."""
    text = text.strip()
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
    bounds = cuts[: count + 1].tolist() if count > 1 or text[1:-1].strip() else []
    return (text[start + 1 : end] for start, end in zip(bounds, bounds[1:], strict=False))  # noqa: RUF007


@kernel
def _find_cuts(text: Ints, cuts: Ints) -> int:
    """Note the outer brackets and the commas between them, and count the elements."""
    depth = count = at = 0
    while at < len(text):
        byte = text[at]
        if byte == _QUOTE:
            at += 1
            while at < len(text) and text[at] != _QUOTE:
                at += 2 if text[at] == _BACKSLASH else 1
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
        at += 1
    return _BROKEN
