"""A record's fields as people write them: which column is which, and what each value stands for."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from oddflow.data.errors import RecordError
from oddflow.data.kdd import NAMES
from oddflow.data.schema import Categories, Feature, Schema
from oddflow.data.values import EMPTY, is_numeral, number_of, plain, text_of

# The first of these that a table has holds its labels.
LABEL_NAMES = (
    *("label", "class", "labels", "attack", "attacktype", "xattack", "outcome", "target", "attackclass"),
    *("attackcat", "attackcategory", "attackname", "attacklabel", "isattack", "classlabel", "binarylabel"),
    *("classification", "groundtruth", "truth"),
)
_KDD_ALIASES = {
    **{f"l{name.replace('_', '')}": name for name in NAMES[12:20]},  # as Weka's and OpenML's copies have them
    **dict.fromkeys(("ishotlogin", "ishotlogins", "ishostlogins"), "is_host_login"),
    "protocol": "protocol_type",
}


def squeeze(name: str) -> str:
    return re.sub(r"[\W_]+", "", text_of(name).lower())


def numbered_apart(names: Iterable[str]) -> list[str]:
    """A name that comes again gets `.1`, as pandas gives it."""
    seen, apart = Counter[str](), []
    for name in map(text_of, names):
        apart.append(f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return apart


@lru_cache(maxsize=64)
def spellings(schema: Schema) -> Mapping[str, str]:
    """The field that each squeezed name stands for, the label aside."""
    if schema.origin == "table":  # a table's `source` is a column of its own
        return {squeeze(name): name for name in ("id", *schema.names)}
    return _KDD_ALIASES | {squeeze(name): name for name in ("id", "source", *schema.names)}


@lru_cache(maxsize=64)
def find_fields(names: tuple[str, ...], schema: Schema) -> Mapping[str, int]:
    """Each field that is among the names, and its place."""
    if schema.origin == "table":
        names = tuple(numbered_apart(names))
    exact, places = {*names} & {*schema.names, *spellings(schema).values()}, dict[str, int]()
    others: dict[str, int] = {}
    for at, name in enumerate(names):
        field = name if name in exact else spellings(schema).get(squeeze(name))
        if field is None or (field != name and field in exact):
            others.setdefault(squeeze(name), at)
        elif places.setdefault(field, at) != at:
            raise RecordError("is named twice", field)
    # In a table, a column called `target` or `class` may be anything, so its schema names the label's.
    label_names: tuple[str, ...] = (squeeze(schema.label_column), "label")
    if schema.origin != "table":
        label_names = LABEL_NAMES if schema.label_column == "label" else label_names
    if label := next(filter(others.__contains__, label_names), None):
        places["label"] = others[label]
    return places


def absent(places: Mapping[str, int], schema: Schema) -> Sequence[str]:
    return [name for name in schema.names if name not in places]


def absence(names: Sequence[str]) -> RecordError:
    first, *others = names
    return RecordError(f"is absent, as are {', '.join(others)}" if others else "is absent", first)


def renames_label(fields: Any, schema: Schema) -> bool:
    """Whether a mapping has its label under another key, such as `class`."""
    if not isinstance(fields, Mapping):
        return False
    names = tuple(map(str, fields))
    try:
        at = find_fields(names, schema).get("label")
    except RecordError:
        return False
    return at is not None and names[at] != "label"


def tidied(fields: Mapping[str, Any], schema: Schema, decimal_mark: str = "") -> dict[str, Any]:
    """Under the schema's own names, and each value by the rules of `data.values`."""
    if not isinstance(fields, Mapping):
        raise RecordError(f"expected an object with a record's fields, got {type(fields).__name__}")
    places, given = find_fields(tuple(map(str, fields)), schema), list(fields.values())
    if lacking := absent(places, schema):
        raise absence(lacking)
    values = {name: plain(given[at]) for name, at in places.items()}
    for feature in schema.features:
        values[feature.name] = _feature_value(values[feature.name], feature, schema, decimal_mark)
    for name in values.keys() & {"id", "label", "source"}:
        if isinstance(values[name], int | float):
            values[name] = text_of(values[name]) if values[name] == values[name] else None
        if values[name] in (None, ""):
            del values[name]
    taken = set(places.values())
    values |= {
        name: plain(value)
        for at, (name, value) in enumerate(fields.items())
        if name in ("context", "synthetic") and value is not None and at not in taken
    }
    return values


@lru_cache(maxsize=4096)
def check_categories(values: Categories, schema: Schema) -> None:
    for feature, text in zip(schema.categorical, map(text_of, values), strict=True):
        if not text and schema.origin != "table":
            raise RecordError("is empty", feature.name)
        if is_numeral(text) and not feature.coded:
            raise RecordError(
                f"expected a name such as {feature.example!r}, got the code {text}. Codes differ between "
                "files, so use the data from before its categories were encoded",
                feature.name,
            )


def _feature_value(value: Any, feature: Feature, schema: Schema, decimal_mark: str) -> Any:
    if feature.kind == "category":
        if value in (None, "") or value != value:
            return EMPTY if schema.origin == "table" else ""
        return text_of(value) if isinstance(value, int | float) else value
    is_open = feature.kind == "number"  # flow meters write NaN and Infinity where they divided by zero
    if isinstance(value, str):
        try:
            value = None if is_open and value == "-" else number_of(value, decimal_mark)
        except ValueError as error:
            raise RecordError(str(error), feature.name) from None
    if is_open and isinstance(value, float) and not math.isfinite(value):
        return None
    return float(value) if isinstance(value, bool) else value
