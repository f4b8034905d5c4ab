"""CSV and ARFF rows. Arrow reads a chunk whole; a chunk that it refuses is narrowed down to single rows."""

import re
from collections.abc import Iterator
from string import digits

from oddflow.data.batch import Batch
from oddflow.data.errors import RecordError
from oddflow.data.records import Record, interpret
from oddflow.data.schema import Schema
from oddflow.data.values import MISSING
from oddflow.sources.tables.layout import Layout, has_totals, next_layout
from oddflow.sources.text import FEW_LINES, Chunk

# Only some numbers show the decimal mark: 1,234 could have either, but 0,040, 12,5 and 1.234,567 cannot.
_SHOWS_MARK = r"-?(?:(?:0|\d{4,}|\d{1,3}(?:GROUP\d{3})+)MARK\d+|\d+MARK(?:\d{1,2}|\d{4,}))"
_FRACTION = "|".join(
    _SHOWS_MARK.replace("GROUP", f"[{grouping}]").replace("MARK", f"[{mark}]")
    for mark, grouping in (".,", ",.")
)


def decimal_mark_in(text: str, delimiter: str) -> str:
    """Empty if no cell shows it."""
    edge = rf'[^{re.escape(delimiter)}"\s]'
    cell = (
        rf'"(?:{_FRACTION})(?=")|(?<!{edge})-?\d+\.\d+'
        if delimiter == ","
        else rf"(?<!{edge})(?:{_FRACTION})"
    )
    fraction = re.search(rf"(?:{cell})(?!{edge})", text)
    return fraction[0].rstrip(digits)[-1] if fraction else ""


class TableReader:
    def __init__(self, layout: Layout, schema: Schema) -> None:
        self.layout, self.schema = layout, schema
        self._numeric = frozenset(schema.numeric_names)
        self.decimal_mark = ""
        self._header_word = max(re.split(r"[\W_]", " ".join(schema.numeric_names).lower()), key=len)

    def read(self, chunk: Chunk) -> Iterator[Batch]:
        chunk = self.layout.below_header(chunk)
        self.decimal_mark = self.decimal_mark or decimal_mark_in(chunk.text, self.layout.delimiter)
        return self._read(chunk)

    def _read(self, chunk: Chunk) -> Iterator[Batch]:
        if chunk.text.count("\n") < FEW_LINES:
            yield Batch.parse(self._rows(chunk), self._parse_row, self.schema)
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

    def _rows(self, chunk: Chunk) -> Iterator[tuple[int, str]]:
        """The layout follows the headers, so each row must be parsed before the next is taken."""
        for number, line in chunk.lines():
            if not self.layout.is_row(line):
                continue
            if self._header_word in line.lower() and (
                layout := next_layout(self.layout, number, line, self.schema)
            ):
                self.layout = layout
            else:
                yield number, line

    def _parse_whole(self, text: str) -> Batch:
        import pyarrow as pa

        from oddflow.sources.tables.columns import batch_from_table, read_delimited

        if has_totals(text):
            raise ValueError("a row of totals")
        layout = self.layout
        field_at = {at: name for name, at in layout.positions.items()}
        types = {name: pa.float64() if name in self._numeric else pa.string() for name in layout.positions}
        names = [field_at.get(at, f"\n{at}") for at in range(layout.width)]
        table = read_delimited(
            text,
            names,
            types,
            layout.delimiter,
            layout.quote,
            null_values=(*MISSING, "-") if self.schema.origin == "table" else MISSING,
            decimal_point=self.decimal_mark or ".",
        )
        if layout.quote in text and table.num_rows != text.count("\n") + 1:
            raise ValueError("a stray quote may have swallowed lines")
        return batch_from_table(table, self.schema)

    def _parse_row(self, line: str, schema: Schema) -> Record:
        if has_totals(line):
            raise RecordError("this is a row of totals, not a record")
        cells, width = self.layout.cells(line), self.layout.width
        if len(cells) < width or any(cells[width:]):
            cut_at = next((name for name, at in self.layout.positions.items() if at == len(cells)), None)
            raise RecordError(f"the row has {len(cells)} columns, expected {width}", cut_at)
        fields: dict[str, str | bool] = {name: cells[at] for name, at in self.layout.positions.items()}
        if "synthetic" in fields:
            fields["synthetic"] = str(fields["synthetic"]).lower() == "true"
        return interpret(fields, schema, self.decimal_mark)
