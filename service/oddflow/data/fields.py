"""Which field of a record each column or key stands for, however its name was spelt."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from oddflow.data.errors import RecordError
from oddflow.data.kdd import NAMES
from oddflow.data.schema import Schema
from oddflow.data.values import text_of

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
