"""Recognising what a text holds from its first lines."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Literal, TypeVar

from oddflow.data.errors import OddflowError
from oddflow.sources.sensors.parser import HEAD_LINES, form_of
from oddflow.sources.text import Block, Chunk

Head = list[tuple[int, str]]
Lines = TypeVar("Lines", Block, Chunk)


def peek(pieces: Iterator[Lines]) -> tuple[Head, Iterator[Lines]]:
    """The first numbered lines, and the pieces again. It waits for no more of a pipe than it needs."""
    head: Head = []
    taken = []
    for piece in pieces:
        if lines := list(islice(piece.lines(), HEAD_LINES)):
            taken.append(piece)
            head += lines
        if len(head) >= HEAD_LINES or (head and len(head[-1][1]) > 100 and not head[-1][1].startswith("@")):
            break
    return head, chain(taken, pieces)


def recognise(head: Head, expects_table: bool = False) -> Literal["columns", "json", "records"]:
    """The form of a sensor's log, or else ready-made records. A table's columns may have any names."""
    if any(line.count("\0") > 1 for _, line in head[:3]):
        raise OddflowError("this is not UTF-8 text; save it as UTF-8 CSV or JSON Lines (gzip is fine)")
    return (not expects_table and form_of([line for _, line in head])) or "records"
