"""A schema: which features a record has, and how a model treats them. Each bundle stores its own."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Literal

import msgspec

from oddflow.data.values import EMPTY, MISSING, is_numeral, text_of

SENSORS = ("zeek", "suricata", "netflow", "pcap", "aws", "argus", "ecs", "records")

# A `number` is any real number; the other numeric kinds are never negative.
Kind = Literal["category", "size", "window", "count", "flag", "rate", "number"]
# Records of different origins differ in kind, even where their features have the same names.
Origin = Literal["kdd", "flows", "table"]
Source = str  # a key of ORIGIN_OF
Categories = tuple[str, ...]  # a record's categorical values, in the schema's order

ORIGIN_OF: dict[Source, Origin] = {"kdd": "kdd", "table": "table", **dict.fromkeys(SENSORS, "flows")}
MAX_FEATURES = 512
LARGEST_COUNT = 1e19  # far above any real count, and low enough to shut out Infinity


class Feature(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    kind: Kind
    example: int | float | str = 0
    meaning: str = ""
    unit: Literal["", "seconds", "bytes"] = ""
    weight: float = 1.0
    upper_case: bool = False  # how a category's values are spelt; otherwise in lower case
    coded: bool = False  # a category's values may be numbers, as ports are

    def spelling(self, value: str) -> str:
        text = text_of(value).rstrip(".")
        text = EMPTY if text in (*MISSING, "NaN", "nan") else text  # pandas reads these as empty
        if self.coded and is_numeral(text):
            return text_of(float(text.replace(",", ".")))
        return text.upper() if self.upper_case else text.lower()

    @property
    def is_fraction(self) -> bool:
        return self.kind in ("flag", "rate")

    @property
    def minimum(self) -> float:
        return -LARGEST_COUNT if self.kind == "number" else 0.0

    @property
    def maximum(self) -> float:
        return 1.0 if self.is_fraction else LARGEST_COUNT


class Schema(msgspec.Struct, frozen=True, dict=True, cache_hash=True):
    origin: Origin
    features: tuple[Feature, ...]
    unseen_weight: float = 2.0  # of a category that training did not have
    least_spread: float = 0.08  # keeps a feature that hardly varies from drowning the rest
    # Neighbours in a log are near copies, so its folds are made of stretches of time.
    folds: Literal["random", "time"] = "random"
    # Whether records name their service, or it is derived from a flow's port with KDD's names.
    services: Literal["given", "kdd-ports"] = "given"
    label_column: str = "label"  # read before the other names that a column of labels goes by

    def __post_init__(self) -> None:
        if not (self.numeric and len(set(self.names)) == len(self.features) <= MAX_FEATURES):
            raise ValueError(f"a schema has a number among at most {MAX_FEATURES} features, each named once")

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @cached_property
    def numeric(self) -> tuple[Feature, ...]:
        return tuple(feature for feature in self.features if feature.kind != "category")

    @cached_property
    def categorical(self) -> tuple[Feature, ...]:
        return tuple(feature for feature in self.features if feature.kind == "category")

    @cached_property
    def numeric_names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.numeric)

    @cached_property
    def category_names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.categorical)

    @cached_property
    def encoded_names(self) -> tuple[str, ...]:
        """The order of the features once encoded: numbers first."""
        return self.numeric_names + self.category_names

    @property
    def example(self) -> dict[str, float | str]:
        """The features of an ordinary record."""
        return {feature.name: feature.example for feature in self.features}

    @cached_property
    def canonical(self) -> Callable[[Categories], Categories]:
        """One spelling for each value, however a file wrote it."""

        @lru_cache(maxsize=4096)
        def canonical(values: Categories) -> Categories:
            return tuple(map(Feature.spelling, self.categorical, values))

        return canonical

    @property
    def default_source(self) -> Source:
        """That of a record which names none. One derived from a flow always names its sensor."""
        return "table" if self.origin == "table" else "kdd"

    def labelled_by(self, column: str | None) -> "Schema":
        return msgspec.structs.replace(self, label_column=column) if column else self

    def accepts(self, source: Source) -> bool:
        return ORIGIN_OF[source] == self.origin

    def has_columns_of(self, other: "Schema") -> bool:
        return self is other or (
            self.numeric_names == other.numeric_names and self.category_names == other.category_names
        )
