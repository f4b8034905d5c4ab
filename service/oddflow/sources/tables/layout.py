"""Working out where a CSV or ARFF file keeps each field."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from oddflow.data.errors import OddflowError, RecordError
from oddflow.data.kdd import NAMES
from oddflow.data.records import MAX_RECORD_BYTES
from oddflow.data.schema import Schema

_DELIMITERS = ",;\t| "
_LABEL_NAMES = ("label", "class", "labels", "attack", "attacktype", "xattack", "outcome", "target")
_KDD_ALIASES = {
    **{f"l{name.replace('_', '')}": name for name in NAMES[12:20]},  # as Weka's and OpenML's copies have them
    "ishotlogin": "is_host_login",
    "protocol": "protocol_type",
}
_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|(\S+))""", re.IGNORECASE)


class Layout(NamedTuple):
    delimiter: str
    quote: str
    width: int
    positions: dict[str, int]  # record field to column
    first_line: int  # where the data begin
    header: str | None = None

    def cells(self, line: str) -> list[str]:
        return _split(line, self.delimiter, self.quote)


def find_layout(head: Sequence[tuple[int, str]], schema: Schema) -> Layout:
    """The layout of a table, from its first numbered lines."""
    if any(_ATTRIBUTE.match(line) for _, line in head):
        return _arff_layout(head, schema)
    head = [(number, line) for number, line in head if len(line) <= MAX_RECORD_BYTES]
    wide = {d: sum(line.count(d) >= len(schema.names) // 2 for _, line in head) for d in _DELIMITERS}
    # Decimal commas and spaces after separators also make lines look wide, so those two come last.
    delimiter = next((d for d in ";\t|, " if 2 * wide[d] >= max(wide.values()) > 0), ",")
    rows = [(number, line, _split(line, delimiter, '"')) for number, line in head]
    fields = _fields(schema)
    for number, line, cells in rows:
        if sum(_squeeze(cell) in fields for cell in cells) >= 3:
            return Layout(delimiter, '"', len(cells), _positions(cells, number, schema), number + 1, line)
        if _is_data(cells):
            break
    return _headerless_layout(delimiter, [(number, cells) for number, _, cells in rows])


def _headerless_layout(delimiter: str, rows: list[tuple[int, list[str]]]) -> Layout:
    data = [cells for _, cells in rows if _is_data(cells)]
    if not data:
        number, cells = max(rows, key=lambda row: len(row[1]), default=(1, []))
        raise OddflowError(
            f"line {number} has {len(cells)} columns; expected a header that names the 41 features, or rows "
            "of 41, 42 (with a label) or 43 columns. JSON Lines, ARFF, Zeek and Suricata logs are read too"
        )
    width = Counter(map(len, data)).most_common(1)[0][0]
    data = [cells for cells in data if len(cells) == width]
    # An index column or an empty margin may stand before `duration`, which comes just before the first word.
    first_words = Counter(next(at for at, cell in enumerate(cells) if cell[:1].isalpha()) for cells in data)
    start = min(max(first_words.most_common(1)[0][0] - 1, 0), width - len(NAMES))
    used = max(at for cells in data for at, cell in enumerate(cells) if cell) + 1 - start
    if used > len(NAMES) + 2:
        raise OddflowError(f"rows have {used} columns and no header; expected 41, 42 or 43. Add a header row")
    fields = (*NAMES, "label")[: width - start]
    # A title has a cell or two. Anything wider is a row, to be scored or reported.
    first_line = next(number for number, cells in rows if sum(map(bool, cells)) > 3)
    return Layout(delimiter, '"', width, {name: start + at for at, name in enumerate(fields)}, first_line)


def _arff_layout(head: Sequence[tuple[int, str]], schema: Schema) -> Layout:
    names = []
    for number, line in head:
        if attribute := _ATTRIBUTE.match(line):
            names.append(attribute[attribute.lastindex or 0])
        elif line.strip().lower() == "@data":
            return Layout(",", "'", len(names), _positions(names, number, schema), number + 1)
    raise OddflowError("the ARFF header has no @data line")


def _fields(schema: Schema) -> dict[str, str]:
    """The field that each squeezed column name stands for."""
    aliases = {alias: name for alias, name in _KDD_ALIASES.items() if name in schema.names}
    return aliases | {_squeeze(name): name for name in (*schema.names, "id", "source")}


def _positions(names: Sequence[str], line: int, schema: Schema) -> dict[str, int]:
    fields = _fields(schema)
    squeezed = [_squeeze(name) for name in names]
    positions: dict[str, int] = {}
    for at, name in enumerate(squeezed):
        if name in fields and positions.setdefault(fields[name], at) != at:
            raise OddflowError(f"line {line}: the header names {fields[name]} twice")
    if absent := [name for name in schema.names if name not in positions]:
        raise OddflowError(f"line {line}: the header lacks {', '.join(absent)}")
    if label := next((name for name in _LABEL_NAMES if name in squeezed), None):
        positions["label"] = squeezed.index(label)
    return positions


def _is_data(cells: Sequence[str]) -> bool:
    return (
        len(cells) >= len(NAMES) and any(cell[:1].isalpha() for cell in cells) and sum(map(bool, cells)) > 3
    )


def _squeeze(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def _split(line: str, delimiter: str, quote: str) -> list[str]:
    if len(line) > MAX_RECORD_BYTES:
        raise RecordError(f"a row may be at most {MAX_RECORD_BYTES} bytes")
    cells = next(csv.reader([line], delimiter=delimiter, quotechar=quote, skipinitialspace=True))
    return [cell.strip() for cell in cells]
