"""Working out where a CSV or ARFF file keeps each field."""

import csv
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import median_high
from typing import NamedTuple

from oddflow.data.errors import OddflowError, RecordError
from oddflow.data.fields import absent, check_categories, find_fields, spellings, squeeze
from oddflow.data.records import MAX_RECORD_BYTES
from oddflow.data.schema import Schema
from oddflow.data.values import is_numeral, text_of
from oddflow.sources.text import Chunk

Head = Sequence[tuple[int, str]]  # a file's first lines, numbered

_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|(\S+))""", re.IGNORECASE)
_TOTALS = re.compile(
    r"""\n[\t ,;|"']*+(?i:(?:grand |sub-?)?totals?|sum|average|mean):?["' ]*[\t,;|]"""
    r"(?:[^A-Za-z\n]|(?i:e|nan|inf(?:inity)?))*+(?!.)"
)
_ANY_TABLE = "To use a table with other columns, train a model on it with `oddflow train --table`"


class Layout(NamedTuple):
    delimiter: str
    quote: str
    width: int
    first_line: int  # where the data begin
    header: str | None = None
    names: tuple[str, ...] = ()
    positions: Mapping[str, int] = {}  # record field to column

    def cells(self, line: str) -> list[str]:
        return _split(line, self.delimiter, self.quote)

    def below_header(self, chunk: Chunk) -> Chunk:
        if (above := self.first_line - chunk.first_line) <= 0:
            return chunk
        return Chunk(self.first_line, "".join(chunk.text.split("\n", above)[above:]))

    def is_row(self, line: str) -> bool:
        """Not an empty row, a rule, a comment, or the header again where files were joined."""
        content = line.lstrip("\ufeff")
        if content.startswith(("#", "%")) and 2 * content.count(self.delimiter) < self.width - 1:
            return False  # a row may begin so too, with an id such as #1
        return bool(content.strip(f"{self.delimiter}{self.quote} \t\x1a-=")) and content != self.header


class _Line(NamedTuple):
    number: int
    text: str
    cells: list[str]


def has_totals(lines: str) -> bool:
    """Whether one of them is a word such as Total, and then only numbers."""
    return bool(_TOTALS.search(f"\n{lines}"))


def find_layout(head: Head, schema: Schema) -> Layout:
    """Where a table has the schema's fields."""
    layout = _arff_layout(head) or _delimited_layout(head, schema)
    if layout.names:
        layout = layout._replace(positions=_positions(layout, schema))
    _refuse_coded_categories(head, layout, schema)
    return layout


def find_header(head: Head) -> Layout:
    """The layout of a table whose columns are not known yet."""
    if layout := _arff_layout(head):
        return layout
    delimiter = _delimiter(head, 1)
    lines = [_line(number, text, delimiter) for number, text in head if len(text) <= MAX_RECORD_BYTES]
    width = median_high([len(line.cells) for line in lines] or [0])
    rows = (at for at, line in enumerate(lines) if 2 * len(line.cells) > width and _has_numbers(line.cells))
    first_row = next(rows, 0)
    # Of the lines above the first row, a title or a row of units has fewer distinct cells than the header.
    header = max(reversed(lines[:first_row]), key=lambda line: len({*line.cells, ""}), default=None)
    if header is None or 2 * sum(map(bool, header.cells)) < sum(map(bool, lines[first_row].cells)):
        raise OddflowError("--table needs a header that names the columns, above rows with numbers")
    return _headed(header, delimiter)


def next_layout(layout: Layout, number: int, text: str, schema: Schema) -> Layout | None:
    """If the line is the header of another file that was joined on. Its columns may stand otherwise."""
    if len(text) > MAX_RECORD_BYTES:
        return None
    line = _line(number, text.lstrip("\ufeff"), layout.delimiter)
    if not _is_header(line.cells, schema) or _has_numbers(line.cells):
        return None
    layout = _headed(line, layout.delimiter)
    return layout._replace(positions=_positions(layout, schema))


def _is_header(cells: Sequence[str], schema: Schema) -> bool:
    known = spellings(schema)
    return sum(squeeze(cell) in known for cell in cells) >= min(3, len(schema.names))


def _delimited_layout(head: Head, schema: Schema) -> Layout:
    delimiter, lines = _delimiter(head, len(schema.names) // 2), []
    is_early = True
    for number, text in head:
        if len(text) > MAX_RECORD_BYTES:
            continue
        lines.append(line := _line(number, text, delimiter))
        # A header stands above the first row, which spares a file without one the search.
        if is_early and _is_header(line.cells, schema):
            return _headed(line, delimiter)
        is_early = is_early and not _is_data(line.cells, schema)
    if schema.origin == "table":
        raise OddflowError(f"expected a header that names the model's columns: {', '.join(schema.names)}")
    return _headerless_layout(delimiter, lines, schema)


def _delimiter(head: Head, least: int) -> str:
    """The separator that lines have most of, counting only lines with at least so many."""
    counts = {mark: [line.count(mark) for _, line in head] for mark in ";\t|, "}
    totals = {mark: sum(count for count in each if count >= least) for mark, each in counts.items()}
    spaces = totals.pop(" ")
    # Decimal commas make a line look as wide as its separators do, so the comma comes last.
    marks = (mark for mark in totals if 2 * totals[mark] >= max(totals.values()) > 0)
    if mark := next(marks, None):
        return mark
    commonest = max(",;\t|", key=lambda mark: sum(counts[mark]))  # in a table of other, fewer columns
    return " " if spaces > 2 * sum(counts[commonest]) else commonest


def _headed(header: _Line, delimiter: str) -> Layout:
    return Layout(delimiter, '"', len(header.cells), header.number + 1, header.text, tuple(header.cells))


def _headerless_layout(delimiter: str, lines: list[_Line], schema: Schema) -> Layout:
    header = next((line for line in lines[:5] if _counts_columns(line.cells, schema)), None)
    lines = [line for line in lines if not header or line.number > header.number]
    data, features = [line.cells for line in lines if _is_data(line.cells, schema)], len(schema.names)
    if not (data or header):
        widest = max(lines, key=lambda line: len(line.cells), default=_Line(1, "", []))
        raise OddflowError(
            f"line {widest.number} has {len(widest.cells)} columns; expected a header that names the "
            f"{features} features, or rows of them with at most a label and a difficulty. {_ANY_TABLE}"
        )
    width = len(header.cells) if header else Counter(map(len, data)).most_common(1)[0][0]
    data = [cells for cells in data if len(cells) == width]
    start = min(_margin(data, schema), width - features)
    after = [at for at in range(start + features, width) if any(cells[at] for cells in data)]
    if len(after) > 2:
        raise OddflowError(
            f"rows have {features + len(after)} columns, and no header names the {features} features; "
            f"without one, only a label and a difficulty may follow them. {_ANY_TABLE}"
        )
    positions = {name: start + at for at, name in enumerate(schema.names)}
    if start + features < width:  # the difficulty is a number, and some copies put it first
        words = (at for at in after if any(_is_word(cells[at]) for cells in data))
        positions["label"] = next(words, start + features)
    # A title has a cell or two. Anything wider is a row, to be scored or reported.
    first_row = next((line.number for line in lines if sum(map(bool, line.cells)) > 3), 0)
    first_line = header.number + 1 if header else first_row
    return Layout(delimiter, '"', width, first_line, header and header.text, (), positions)


def _margin(data: Sequence[Sequence[str]], schema: Schema) -> int:
    """How many columns, such as an index, stand before the features. The categories' words show it."""
    places = [schema.names.index(name) for name in schema.category_names]
    starts = Counter(
        start
        for cells in data[:20]
        for start in range(len(cells) - len(schema.names) + 1)
        if all(_is_word(cells[start + at]) for at in places)
    )
    return starts.most_common(1)[0][0] if starts else 0


def _arff_layout(head: Head) -> Layout | None:
    names = []
    for number, line in head:
        if attribute := _ATTRIBUTE.match(line):
            names.append(attribute[attribute.lastindex or 0])
        elif names and line.strip().lower() == "@data":
            return Layout(",", "'", len(names), number + 1, None, tuple(names))
    if names:
        raise OddflowError("the ARFF header has no @data line")
    return None


def _positions(layout: Layout, schema: Schema) -> Mapping[str, int]:
    where = f"line {layout.first_line - 1}: the header"
    try:
        positions = find_fields(layout.names, schema)
    except RecordError as error:
        raise OddflowError(f"{where} names {error.field} twice") from None
    if lacking := absent(positions, schema):
        is_another = schema.origin != "table" and len(lacking) > len(schema.names) // 4
        raise OddflowError(f"{where} lacks {', '.join(lacking)}" + f". {_ANY_TABLE}" * is_another)
    if "synthetic" in layout.names and (at := layout.names.index("synthetic")) not in positions.values():
        return {**positions, "synthetic": at}
    return positions


def _refuse_coded_categories(head: Head, layout: Layout, schema: Schema) -> None:
    """Where the first rows all have codes, say so once rather than for each row."""
    rows = [line for number, line in head if number >= layout.first_line and len(line) <= MAX_RECORD_BYTES]
    errors = []
    for cells in map(layout.cells, rows[:10]):
        try:
            check_categories(tuple(cells[layout.positions[name]] for name in schema.category_names), schema)
        except RecordError as error:
            errors.append(error)
        except IndexError:
            return
    if len(errors) == 10:
        raise errors[0]


def _counts_columns(cells: Sequence[str], schema: Schema) -> bool:
    """The header of a frame whose columns had no names: 0, 1, 2 or V1, V2, V3."""
    numbers = [re.fullmatch(r"[A-Za-z_ .]*(\d{1,3})", cell) for cell in cells[1:]]
    steps = {int(number[1]) - at if number else None for at, number in enumerate(numbers)}
    return len(cells) >= len(schema.names) and len(steps) == 1 and None not in steps


def _is_data(cells: Sequence[str], schema: Schema) -> bool:
    return len(cells) >= len(schema.names) and _has_numbers(cells)


def _has_numbers(cells: Sequence[str]) -> bool:
    filled = sum(map(bool, cells))
    return 2 * filled > len(cells) and any(is_numeral(text_of(cell)) for cell in cells)


def _is_word(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not is_numeral(text_of(cell))


def _line(number: int, text: str, delimiter: str) -> _Line:
    return _Line(number, text, _split(text, delimiter, '"'))


def _split(line: str, delimiter: str, quote: str) -> list[str]:
    if len(line) > MAX_RECORD_BYTES:
        raise RecordError(f"a row may be at most {MAX_RECORD_BYTES} bytes")
    cells = next(csv.reader([line], delimiter=delimiter, quotechar=quote, skipinitialspace=True))
    return [cell.strip() for cell in cells]
