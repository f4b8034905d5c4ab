"""A schema for any table: what each of its columns is, judged by its name and a sample of its cells."""

import ipaddress
import math
import re
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from itertools import compress, pairwise
from statistics import median_low

from oddflow.data.errors import OddflowError
from oddflow.data.fields import LABEL_NAMES, squeeze
from oddflow.data.records import MAX_NAME_LENGTH
from oddflow.data.schema import MAX_FEATURES, Feature, Schema
from oddflow.data.truth import ATTACK, NORMAL, UNLABELLED, log_truth, truth_of
from oddflow.data.values import EMPTY, is_numeral, number_of, text_of
from oddflow.sources.tables.survey import Survey

# The same for every table. docs/tables.md says how they were chosen.
NUMBER_WEIGHT, CATEGORY_WEIGHT, LEAST_SPREAD = 2.0, 4.0, 0.1

_MOSTLY = 0.9  # of a column's cells; the rest may be damaged, and their rows are reported
_PARSED_CELLS = 400
_LEAST_OF_EACH_CLASS = 10
_MOST_LABEL_VALUES = 64

# These match a name's words, joined by `_`.
_SIDE = r"(s|d|src|dst|dest|source|destination|orig|resp|client|server)"
_NAMED = {
    "an id": r"|unnamed_\d+|index|index_level_\d+|no|row|seq|(.*_)?(id|uid|uuid)|flowid",
    "an address": rf"(.*_)?(ip|addr|address|mac)|{_SIDE}(ip|addr|mac)|id_(orig|resp)_h",
    "a source port": r"(.*_)?(s|src|source|client)_?port|id_orig_p",
    "a time": r"ts|time|date|datetime|(.*_)?timestamp|(s|l|start|end|last)_?time|(first|last)_seen",
    "NSL-KDD's difficulty": r"difficulty(_level)?",
}
_CODES = re.compile(r"(.*_)?((d|ds|dst|dest|destination|server)_?port|proto|protocol)|port|id_resp_p")
_KINDS = re.compile(r"service|state|flag|type|code|version")  # these may mix numbers and words
_MEASURE = re.compile(r"[($]?-?\d[\d.,]*(\s\D{1,8}|[-)%kKM]|[kKMG]?B|m?s)?")  # as in 9 min, (3) and 1.2M
_ABOUT_LABELS = re.compile(r"attack|label|class|categor|threat|malic|anomal|intrusion|verdict")
_MOMENT = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?:\d\d(:\d\d)?)([ T.].*)?")
_MAC = re.compile(r"([0-9a-f]{2}[:-]){5}[0-9a-f]{2}", re.IGNORECASE)
_TAKEN = ("id", "label", "source", "context", "synthetic", "score")  # by a record's own fields, and by drift


class _Column:
    def __init__(self, name: str, cells: list[str]) -> None:
        self.name, self.cells, self.counts = name, cells, Counter(cells)
        self.words = "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
        self.filled = _spaced([cell for cell in cells if cell not in ("", "-")])

    @cached_property
    def decimal_mark(self) -> str | None:
        """None unless the cells are numbers."""
        return next(
            (mark for mark in ".," if self.share(partial(_is_number, decimal_mark=mark)) >= _MOSTLY), None
        )

    def numbers(self, cells: Sequence[str]) -> list[float]:
        mark = self.decimal_mark or ""
        numbers = (number_of(cell, mark) for cell in cells if _is_number(cell, mark))
        return [number for number in numbers if number is not None and math.isfinite(number)]

    def share(self, test: Callable[[str], object]) -> float:
        return sum(map(bool, map(test, self.filled))) / len(self.filled)


def infer_schema(
    table: Survey,
    label_column: str | None = None,
    ignored: Collection[str] = (),
    report: Callable[[str], None] = lambda _: None,
) -> Schema:
    """`report` is told what became of each column."""
    columns = [_Column(name, cells) for name, cells in table.cells.items()]
    left_out = {_named(columns, name, "--ignore-column"): "ignored" for name in ignored}
    label = _label(columns, label_column, left_out)
    truth = list(map(truth_of, label.cells)) if label else []
    features: dict[_Column, Feature] = {}
    for column in columns:
        if column is label or column in left_out:
            continue
        if why := _why_no_feature(column, table):
            left_out[column] = why
        else:
            features[column] = _feature(column, truth)
    if leaks := [column.name for column in features if _gives_label_away(column, truth)]:
        options = " ".join(f"--ignore-column {shlex.quote(name)}" for name in leaks)
        raise OddflowError(
            f"{' and '.join(leaks)} would give the label away, and live traffic has no such column. "
            f"Leave it out with {options}, or name it with --label-column"
        )
    for line in _described(list(features.values()), label, left_out):
        report(line)
    if len(features) > MAX_FEATURES or all(each.kind == "category" for each in features.values()):
        raise OddflowError(
            f"a table needs a column of numbers that vary, and at most {MAX_FEATURES} features"
        )
    return _schema(features.values()).labelled_by(label.name if label else None)


@lru_cache(maxsize=16)
def schema_of_numbers(columns: int) -> Schema:
    """For an array, whose columns have no names."""
    return _schema(Feature(f"x{at}", "number", weight=NUMBER_WEIGHT) for at in range(columns))


def _schema(features: Iterable[Feature]) -> Schema:
    return Schema("table", tuple(features), CATEGORY_WEIGHT, LEAST_SPREAD)


def _named(columns: Sequence[_Column], name: str, option: str) -> _Column:
    exact = (column for column in columns if column.name == name.strip())
    alike = (column for column in columns if squeeze(column.name) == squeeze(name))
    if found := next(exact, None) or next(alike, None):
        return found
    raise OddflowError(
        f"{option} {name}: no such column; there are {', '.join(each.name for each in columns)}"
    )


def _label(columns: Sequence[_Column], named: str | None, ignored: Collection[_Column]) -> _Column | None:
    """A column with another of the usual names must show that it holds labels."""
    if named:
        return _named(columns, named, "--label-column")
    by_name = {squeeze(column.name): column for column in reversed(columns)}
    if label := by_name.get("label"):
        if label in ignored:
            raise OddflowError("`label` is never a feature; to train without its labels, use --ignore-labels")
        return label
    others = (by_name[name] for name in LABEL_NAMES if name in by_name and by_name[name] not in ignored)
    return next((each for each in others if NORMAL in map(log_truth, each.counts)), None)


def _why_no_feature(column: _Column, table: Survey) -> str | None:
    if column.words in ("id", "label"):
        return "each record's id" if column.words == "id" else "another label"
    for why, pattern in _NAMED.items():
        if re.fullmatch(pattern, column.words):
            return why
    if len(column.counts) == 1 or not column.filled:
        return "constant"
    if (original := re.sub(r"\.\d+$", "", column.name)) != column.name and table.cells.get(
        original
    ) == column.cells:
        return "repeated"
    if column.decimal_mark:
        numbers = column.numbers(column.filled)
        if not numbers:
            return "no finite value"
        return (
            "a time"
            if _are_epochs(numbers)
            else "an id"
            if _counts_rows(column, numbers, table.rows)
            else None
        )
    if column.share(_is_address) >= _MOSTLY:
        return "an address"
    if column.share(_MOMENT.fullmatch) >= _MOSTLY:
        return "a time"
    is_unique = (
        len(column.counts) > max(20, len(column.cells) / 2) and column.share(_MEASURE.fullmatch) <= 0.5
    )
    return "an id or free text" if is_unique or max(map(len, column.counts)) > MAX_NAME_LENGTH else None


def _feature(column: _Column, truth: Sequence[int]) -> Feature:
    """Its example is the middle of normal traffic, and not a row of it."""
    name = re.sub(r'["\\\x00-\x1f]', "_", column.name) + "_" * (column.name in _TAKEN)
    usual = list(compress(column.cells, (each != ATTACK for each in truth))) or column.cells
    is_code = bool(_CODES.fullmatch(column.words))
    if column.decimal_mark and not is_code:
        middle = median_low(column.numbers(_spaced(usual)) or column.numbers(column.filled))
        return Feature(name, "number", float(f"{middle:.4g}"), weight=NUMBER_WEIGHT)
    if not (is_code or _KINDS.search(column.words)) and column.share(_MEASURE.fullmatch) > 0.5:
        odd = next((cell for cell in column.filled if not _is_number(cell, ".")), "")
        raise OddflowError(
            f"{column.name} holds amounts, but many are not plain numbers, such as {odd!r}. "
            f"Write them so, or leave it out with --ignore-column {shlex.quote(column.name)}"
        )
    coded = any(is_numeral(text_of(cell)) for cell in column.counts)
    example = text_of(Counter(usual).most_common(1)[0][0]) or EMPTY
    return Feature(name, "category", example, weight=CATEGORY_WEIGHT, coded=coded)


def _gives_label_away(column: _Column, truth: Sequence[int]) -> bool:
    """Its value tells the label, and it is named like a label or has one value for all normal rows."""
    is_named_so = bool(_ABOUT_LABELS.search(column.words)) or column.words in LABEL_NAMES
    words = {log_truth(cell) for cell in column.counts if cell.isalpha() and len(cell) > 5}
    if len(column.counts) > _MOST_LABEL_VALUES:
        return False
    if NORMAL in words and (is_named_so or ATTACK in words):
        return True
    pairs = Counter(pair for pair in zip(column.cells, truth, strict=False) if pair[1] != UNLABELLED)
    normal, attacks = ({cell for cell, each in pairs if each == wanted} for wanted in (NORMAL, ATTACK))
    fewest = min(truth.count(NORMAL), truth.count(ATTACK))
    mixed = sum(min(pairs[cell, NORMAL], pairs[cell, ATTACK]) for cell in normal & attacks)
    if is_named_so:
        return mixed < 0.01 * fewest or (
            len(normal) == 1 and bool(attacks - normal)
        )  # or it tells some attacks
    return fewest >= _LEAST_OF_EACH_CLASS and len(normal) == 1 and not mixed


def _are_epochs(numbers: Sequence[float]) -> bool:
    """Seconds, or finer units, within ten years of each other between 1995 and 2065."""
    low, high = min(numbers), max(numbers)
    return any(8e8 < low / unit <= high / unit < min(3e9, low / unit + 3e8) for unit in (1, 1e3, 1e6, 1e9))


def _counts_rows(column: _Column, numbers: Sequence[float], rows: int) -> bool:
    """Whole numbers that never repeat, though so close together that chance would repeat some."""
    span = max(numbers) - min(numbers) + 1
    is_dense = len(column.cells) ** 2 > 20 * span and span <= 10 * rows
    is_rising = all(before < after for before, after in pairwise(numbers)) and span == rows
    is_unique = len(column.counts) == len(column.cells) and all(map(float.is_integer, numbers))
    return is_unique and (is_dense or is_rising)


def _described(
    features: Sequence[Feature], label: _Column | None, left_out: dict[_Column, str]
) -> Iterator[str]:
    for title, kind in (("numbers", "number"), ("categories", "category")):
        if names := [feature.name for feature in features if feature.kind == kind]:
            yield f"{title} ({len(names)}): {', '.join(names)}"
    yield f"label: {label.name}" if label else "label: no such column, so every row is unlabelled"
    for why in dict.fromkeys(left_out.values()):
        names = [column.name or "(no name)" for column, reason in left_out.items() if reason == why]
        yield f"left out, {why}: {', '.join(names)}"


def _spaced(cells: Sequence[str]) -> Sequence[str]:
    return cells[:: len(cells) // _PARSED_CELLS + 1]


def _is_number(cell: str, decimal_mark: str) -> bool:
    try:
        number_of(cell, decimal_mark)
    except ValueError:
        return False
    return True


def _is_address(cell: str) -> bool:
    try:
        ipaddress.ip_address(cell)
    except ValueError:
        return bool(_MAC.fullmatch(cell))
    return True
