"""One record of a schema, and reading it from JSON or a mapping."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Annotated, Any, ClassVar, Literal, cast

import msgspec
from msgspec import Meta

from oddflow.data.errors import RecordError
from oddflow.data.fields import absent, find_fields
from oddflow.data.kdd import KDD
from oddflow.data.schema import ORIGIN_OF, Categories, Feature, Schema, Source
from oddflow.data.values import EMPTY, is_numeral, number_of, plain, text_of

MAX_RECORD_BYTES = 64 * 1024
MAX_CONTEXT_BYTES = 2048
MAX_NAME_LENGTH = 64
MAX_ID_LENGTH = 256

_Scalar = str | int | float | bool | None
Text = bytes | str | msgspec.Raw
Context = dict[str, _Scalar | list[_Scalar] | dict[str, _Scalar]]


class Record(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """What travels beside the features. `record_type` adds those, in front."""

    schema: ClassVar[Schema]

    id: Annotated[str, Meta(max_length=MAX_ID_LENGTH, description="Echoed in the verdict")] | None = None
    label: (
        Annotated[str, Meta(max_length=MAX_NAME_LENGTH, description="The truth, if known; only measures")]
        | None
    ) = None
    source: Source = "kdd"
    context: Annotated[Context, Meta(description="Time, addresses, ports; at most 2 KiB")] | None = None
    synthetic: Annotated[bool, Meta(description="Demo traffic: scored, never learned from")] = False


def _field_type(feature: Feature) -> Any:
    if feature.kind == "category":
        text = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH, description=feature.meaning)]
        return text | int if feature.coded else text
    limits = Meta(ge=feature.minimum, le=feature.maximum, description=feature.meaning)
    return Annotated[float, limits] | None


@lru_cache(maxsize=64)
def record_type(schema: Schema) -> type[Record]:
    """The struct of a schema's records. Its `schema` is the first equal one that was asked for."""
    attributes = [
        name if re.fullmatch(r"[a-z]\w*", name) and name != "schema" else f"_{at}"
        for at, name in enumerate(schema.names)
    ]
    source = Annotated[Literal[*ORIGIN_OF], Meta(description="What the features were derived from")]  # type: ignore[valid-type]
    with_source = msgspec.defstruct(
        "Record",
        [("source", source, schema.default_source)],
        bases=(Record,),
        kw_only=True,
        omit_defaults=schema.origin != "table",
    )
    struct = msgspec.defstruct(
        "ConnectionRecord",
        list(zip(attributes, map(_field_type, schema.features), strict=True)),
        bases=(with_source,),
        rename=dict(zip(attributes, schema.names, strict=True)),
        namespace={"__doc__": "One connection. A null number is a missing value.", "schema": schema},
    )
    return cast(type[Record], struct)


@lru_cache(maxsize=64)
class _Strict:
    """The quick way in, for records that are written just as the schema says."""

    def __init__(self, schema: Schema) -> None:
        self.struct = record_type(schema)
        self.decode = msgspec.json.Decoder(self.struct).decode
        attributes = dict(
            zip(self.struct.__struct_encode_fields__, self.struct.__struct_fields__, strict=True)
        )
        # With `source` twice, any number of categories comes as a tuple.
        self._categories = attrgetter(
            *(attributes[name] for name in schema.category_names), "source", "source"
        )
        self._check = lru_cache(maxsize=4096)(lambda values: check_categories(values[:-2], schema))

    def checked(self, record: Record) -> Record:
        self._check(self._categories(record))
        if record.context and len(to_json(record.context)) > MAX_CONTEXT_BYTES:
            raise RecordError(f"may be at most {MAX_CONTEXT_BYTES} bytes", "context")
        return record


ConnectionRecord = record_type(KDD)

_encoder, _anything = msgspec.json.Encoder(), msgspec.json.Decoder()
to_json, to_json_lines = _encoder.encode, _encoder.encode_lines
_BARE_WORDS = re.compile(rb"(?<=[:\s])(NaN|-?Infinity)(?=\s*[,}])")


def parse_record(text: Text, schema: Schema = KDD) -> Record:
    if len(text) <= MAX_RECORD_BYTES:
        strict = _Strict(schema)
        try:
            return strict.checked(strict.decode(text))
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            pass
    return _parse_loosely(text, schema)


def convert_record(fields: Mapping[str, Any], schema: Schema = KDD) -> Record:
    strict = _Strict(schema)
    try:
        return strict.checked(msgspec.convert(fields, strict.struct))
    except msgspec.ValidationError:
        return interpret(fields, schema)


def interpret(fields: Mapping[str, Any], schema: Schema, decimal_mark: str = "") -> Record:
    """The slow way in: names in any spelling, and each value by the rules of `data.values`."""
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
    strict = _Strict(schema)
    try:
        return strict.checked(msgspec.convert(values, strict.struct))
    except msgspec.ValidationError as error:
        raise field_error(error) from None


def converter_like(first: Any, schema: Schema) -> Callable[[Mapping[str, Any], Schema], Record]:
    """The quick way passes over other keys, so it does not suit a stream whose label has another name."""
    return interpret if _renames_label(first, schema) else convert_record


def parser_like(first: Text, schema: Schema) -> Callable[[Text, Schema], Record]:
    """As `converter_like`, for JSON."""
    try:
        return _parse_loosely if _renames_label(_decode_one(first), schema) else parse_record
    except RecordError:
        return parse_record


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


def decode_json(text: Text, decoder: msgspec.json.Decoder[Any] = _anything) -> Any:
    """NaN and Infinity are not JSON, but many writers emit them. They become text, for a field to judge."""
    try:
        try:
            return decoder.decode(text)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            return decoder.decode(
                _BARE_WORDS.sub(rb'"\1"', text.encode() if isinstance(text, str) else bytes(text))
            )
    except RecursionError:
        raise RecordError("JSON is nested too deeply") from None
    except msgspec.ValidationError as error:
        raise field_error(error) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise RecordError(f"not valid JSON ({error})") from None


def absence(names: Sequence[str]) -> RecordError:
    first, *others = names
    return RecordError(f"is absent, as are {', '.join(others)}" if others else "is absent", first)


def field_error(error: msgspec.ValidationError) -> RecordError:
    """msgspec's message, with the field set apart."""
    message = str(error)
    if absent := re.fullmatch(r"Object missing required field `([^`]+)`.*", message):
        return RecordError("is absent", absent[1])
    problem, _, path = message.rpartition(" - at `$.")
    if not problem:
        return RecordError(message)
    return RecordError(problem[0].lower() + problem[1:200], re.split(r"[`\[]", path)[0])


def _decode_one(text: Text) -> Any:
    if len(text) > MAX_RECORD_BYTES:
        raise RecordError(f"a record may be at most {MAX_RECORD_BYTES} bytes")
    return decode_json(text)


def _parse_loosely(text: Text, schema: Schema) -> Record:
    return interpret(_decode_one(text), schema)


def _renames_label(fields: Any, schema: Schema) -> bool:
    if not isinstance(fields, Mapping):
        return False
    names = tuple(map(str, fields))
    try:
        at = find_fields(names, schema).get("label")
    except RecordError:
        return False
    return at is not None and names[at] != "label"


def _feature_value(value: Any, feature: Feature, schema: Schema, decimal_mark: str) -> Any:
    if feature.kind == "category":
        if schema.origin == "table" and (value in (None, "") or value != value):
            return EMPTY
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
