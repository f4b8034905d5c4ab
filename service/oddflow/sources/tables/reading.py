"""Reading the text formats that hold ready-made records."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal

from oddflow.data.batch import Batch
from oddflow.data.errors import TooLargeError
from oddflow.data.kdd import KDD
from oddflow.data.schema import Schema
from oddflow.sources.tables.json_array import read_json_array
from oddflow.sources.tables.layout import Head, find_layout
from oddflow.sources.tables.table import TableReader
from oddflow.sources.text import MAX_LINE, Chunk


def record_format(head: Head) -> Literal["table", "json-lines", "json-document"]:
    """For a text that is known to hold records, whatever its columns are called."""
    lines = [line.strip() for _, line in head]
    if re.match(r"\[\s*($|[{\]])", lines[0]) or lines[0] == "{":
        return "json-document"
    return "json-lines" if 2 * sum(line.startswith("{") for line in lines) >= len(lines) else "table"


def read_table(head: Head, chunks: Iterable[Chunk], schema: Schema = KDD) -> Iterator[Batch]:
    return chain.from_iterable(map(TableReader(find_layout(head, schema), schema).read, chunks))


def read_json_lines(chunks: Iterable[Chunk], schema: Schema = KDD) -> Iterator[Batch]:
    for chunk in chunks:
        if lines := list(chunk.lines()):
            numbers, texts = zip(*lines, strict=True)
            yield Batch.of_json(texts, numbers, schema)


def read_json_document(chunks: Iterable[Chunk], schema: Schema = KDD) -> Iterator[Batch]:
    """An array of records, or one record spread over lines. An element's number stands for its line."""
    text = json_array_of(chunks)
    yield from read_json_array(text, len(text) // 8 + 1, schema)


def json_array_of(chunks: Iterable[Chunk]) -> bytes:
    text = bytearray()
    for chunk in chunks:
        text += chunk.text.encode() + b"\n"
        if len(text) > MAX_LINE:
            raise TooLargeError(
                f"a JSON array may be at most {MAX_LINE >> 20} MiB; use JSON Lines (jq -c '.[]')"
            )
    return bytes(text) if text.lstrip().startswith(b"[") else b"[%b]" % bytes(text)
