"""CSV and ARFF rows. Arrow reads a chunk whole; a chunk that it refuses is narrowed down to single rows."""

import re
from collections.abc import Iterator
from typing import Any

from oddflow.data.batch import Batch
from oddflow.data.errors import RecordError
from oddflow.data.records import Record, convert_record
from oddflow.data.schema import Schema
from oddflow.sources.tables.layout import Layout
from oddflow.sources.text import FEW_LINES, Chunk

_MISSING = ["", "?"]
_SPELLED_FLAGS = {"true": 1.0, "false": 0.0}


class TableReader:
    def __init__(self, layout: Layout, schema: Schema) -> None:
        self.layout, self.schema = layout, schema
        self._numeric = frozenset(schema.numeric_names)
        self.decimal_mark = ""

    def read(self, chunk: Chunk) -> Iterator[Batch]:
        if (preamble := self.layout.first_line - chunk.first_line) > 0:
            chunk = Chunk(self.layout.first_line, "".join(chunk.text.split("\n", preamble)[preamble:]))
        # Only a fraction shows the decimal mark: 1,234 could be either, but 0,04 cannot.
        if not self.decimal_mark:
            marks = r"[.,]" if self.layout.delimiter != "," else r'(?:\.|(?<="0),)'
            fraction = re.search(rf"(?<![\d.])0({marks})\d|(?<![\d.])1({marks})00?(?!\d)", chunk.text)
            self.decimal_mark = (fraction[1] or fraction[2]) if fraction else ""
        return self._read(chunk)

    def _read(self, chunk: Chunk) -> Iterator[Batch]:
        if chunk.text.count("\n") < FEW_LINES:
            yield Batch.parse(
                (row for row in chunk.lines() if self._is_row(row[1])), self._parse_row, self.schema
            )
            return
        try:
            batch = self._parse_whole(chunk.text)
        except ValueError:
            lines = chunk.text.split("\n")
            step = max(len(lines) // 8 + 1, FEW_LINES)
            for start in range(0, len(lines), step):
                yield from self._read(Chunk(chunk.first_line + start, "\n".join(lines[start : start + step])))
        else:
            yield batch

    def _parse_whole(self, text: str) -> Batch:
        import pyarrow as pa

        from oddflow.sources.tables.columns import batch_from_table, read_delimited

        layout = self.layout
        field_at = {at: name for name, at in layout.positions.items()}
        types = {name: pa.float64() if name in self._numeric else pa.string() for name in layout.positions}
        names = [field_at.get(at, str(at)) for at in range(layout.width)]
        table = read_delimited(
            text,
            names,
            types,
            layout.delimiter,
            layout.quote,
            null_values=_MISSING,
            decimal_point=self.decimal_mark or ".",
        )
        if layout.quote in text and table.num_rows != text.count("\n") + 1:
            raise ValueError("a stray quote may have swallowed lines")
        return batch_from_table(table, self.schema)

    def _is_row(self, line: str) -> bool:
        """Not an empty row, a comment, or the header again where files were joined."""
        content = line.lstrip("\ufeff")
        has_cells = content.strip(f"{self.layout.delimiter}{self.layout.quote} \t\x1a")
        return bool(has_cells) and content != self.layout.header and not content.startswith(("#", "%"))

    def _parse_row(self, line: str, schema: Schema) -> Record:
        cells, width = self.layout.cells(line), self.layout.width
        if len(cells) < width or any(cells[width:]):
            cut_at = next((name for name, at in self.layout.positions.items() if at == len(cells)), None)
            raise RecordError(f"the row has {len(cells)} columns, expected {width}", cut_at)
        fields: dict[str, Any] = {}
        for name, at in self.layout.positions.items():
            if name in self._numeric:
                fields[name] = None if cells[at] in _MISSING else self._number(cells[at], name)
            elif cells[at]:
                fields[name] = cells[at]
        return convert_record(fields, schema)

    def _number(self, cell: str, field: str) -> float:
        text = cell
        if self.decimal_mark:
            grouping = "." if self.decimal_mark == "," else ","
            if not cell.isdigit() and re.fullmatch(
                rf"[1-9]\d{{0,2}}([{grouping}'\u2019\s]\d{{3}})+(\D\d+)?", cell
            ):
                text = re.sub(rf"[{grouping}'\u2019\s]", "", cell)
            text = "" if grouping in text else text.replace(",", ".")
        try:
            return float(text.replace("_", "?"))
        except ValueError:
            if cell.lower() in _SPELLED_FLAGS:
                return _SPELLED_FLAGS[cell.lower()]
            mark = (
                f" with {self.decimal_mark or '.'!r} as its decimal mark" if re.search("[.,]", cell) else ""
            )
            raise RecordError(f"expected a number{mark}, got {cell[:40]!r}", field) from None
