"""Recognising what a text holds, and reading the formats that hold ready-made records."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Literal

from oddflow.data.errors import OddflowError
from oddflow.sources.text import Chunk

Format = Literal["table", "json-lines", "json-document", "zeek", "zeek-json", "suricata"]
Head = list[tuple[int, str]]

_HEAD_LINES = 200
_ZEEK_ROW = re.compile(r"\d+\.\d+\WC[0-9A-Za-z]{10,}\W")


def peek(chunks: Iterator[Chunk]) -> tuple[Head, Iterator[Chunk]]:
    """The first numbered lines, and the chunks again. It waits for no more of a pipe than it needs."""
    head: Head = []
    taken = []
    for chunk in chunks:
        taken.append(chunk if chunk.text.strip() else Chunk(chunk.first_line, ""))
        head += islice(chunk.lines(), _HEAD_LINES)
        if len(head) >= _HEAD_LINES or (head and len(head[-1][1]) > 100 and not head[-1][1].startswith("@")):
            break
    return head, chain(taken, chunks)


def recognise(head: Head) -> Format:
    lines = [line.lstrip() for _, line in head]
    if any("\0" in line for line in lines[:3]):
        raise OddflowError("this is not UTF-8 text; save it as UTF-8 CSV or JSON Lines (gzip is fine)")
    if any(line.startswith(("#separator", "#fields")) for line in lines):
        return "zeek"
    if lines[0].startswith("[") or lines[0].rstrip() == "{":
        start = "".join(lines)[:4096]
        if '"protocol_type"' not in start and ('"conn_state"' in start or '"event_type"' in start):
            raise OddflowError("a sensor's log must have one event a line; convert it with jq -c '.[]'")
        return "json-document"
    objects = [line for line in lines if line.startswith("{")]
    if 2 * len(objects) >= len(lines):
        if any('"protocol_type"' in line for line in objects):
            return "json-lines"
        if any('"event_type"' in line for line in objects):
            return "suricata"
        return "zeek-json" if any('"ts"' in line and '"uid"' in line for line in objects) else "json-lines"
    if _ZEEK_ROW.match(lines[0]):
        raise OddflowError(
            "this looks like a Zeek log without its header; the #separator and #fields lines say which "
            "column is which, so keep them"
        )
    return "table"
