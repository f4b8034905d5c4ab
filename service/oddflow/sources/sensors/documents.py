"""Cutting JSON that is not one event a line, such as an array or indented objects, into its objects."""

import json
import re
from collections.abc import Sequence
from typing import Any

from oddflow.sources.text import CHUNK_BYTES, MAX_LINE, Block

_BETWEEN = re.compile(r"[\s,\[\]]*")
_NEXT_OBJECT = re.compile(r"^(?=[ \t]{0,4}\{)", re.MULTILINE)


def is_document(start: str) -> bool:
    """Whether JSON that begins so is an array, or an object spread over lines."""
    return bool(re.match(r"\s*(?:\[\s*(?:[{\]]|$)|\{[ \t]*(?:\n|$))", start))


def split_document(unfinished: str, block: Block) -> tuple[Sequence[int], Sequence[bytes | str], str]:
    """The line on which each object begins, the objects, and what is unfinished."""
    first_line = block.first_line - unfinished.count("\n")
    text = unfinished + block.chunk().text.removesuffix("\n") + "\n"
    if len(text) > MAX_LINE and (len(unfinished) > CHUNK_BYTES or max(map(len, text.split("\n"))) > MAX_LINE):
        return [first_line], [text], ""  # whole, to be refused
    if (
        len(unfinished) > CHUNK_BYTES
        and b"\n}" not in block.content
        and not text.rstrip().endswith(("}", "]"))
    ):
        return [], [], text  # scanning a long object again for every block would take long
    scan, lines, objects = json.JSONDecoder().raw_decode, [], []
    at = counted = 0
    while (at := _after_gap(text, at)) < len(text):
        try:
            end = _end_of_object(scan, text, at)
        except EOFError:
            break
        first_line, counted = first_line + text.count("\n", counted, at), at
        lines.append(first_line)
        objects.append(text[at:end])
        at = end
    return lines, objects, text[at:]


def _after_gap(text: str, at: int) -> int:
    gap = _BETWEEN.match(text, at)
    return gap.end() if gap else at


def _end_of_object(scan: Any, text: str, at: int) -> int:
    """A damaged one runs up to the next. Raises EOFError if it is only unfinished."""
    size = 4096  # an error costs as much as the text that the decoder was given
    while True:
        part = text[at : at + size]
        try:
            return int(at + scan(part)[1])
        except json.JSONDecodeError as error:
            if at + size < len(text) and (error.pos > size - 16 or "Unterminated" in error.msg):
                size *= 8
                continue
            if error.pos >= len(part.rstrip()) and at + size >= len(text):
                raise EOFError from None
        except (RecursionError, ValueError):
            pass
        following = _NEXT_OBJECT.search(text, at + 1)
        return following.start() if following else len(text)
