"""One record of a schema, and reading it from JSON or a mapping."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Annotated, Any, ClassVar, Literal, cast

import msgspec
from msgspec import Meta

from oddflow.data.errors import RecordError
from oddflow.data.fields import check_categories, renames_label, tidied
from oddflow.data.kdd import KDD
from oddflow.data.schema import ORIGIN_OF, Feature, Schema, Source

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
class Strict:
    """The quick way in, for records that are written just as the schema says."""

    def __init__(self, schema: Schema) -> None:
        self.schema, self.struct = schema, record_type(schema)
        self.decode = msgspec.json.Decoder(self.struct).decode
        self.decode_array: Callable[[bytes], list[Record]] = msgspec.json.Decoder(list[self.struct]).decode  # type: ignore[name-defined]
        attributes = dict(
            zip(self.struct.__struct_encode_fields__, self.struct.__struct_fields__, strict=True)
        )
        # With `source` twice, any number of categories comes as a tuple.
        self._categories = attrgetter(
            *(attributes[name] for name in schema.category_names), "source", "source"
        )
        self._check = lru_cache(maxsize=4096)(lambda values: check_categories(values[:-2], schema))

    def convert(self, fields: Mapping[str, Any]) -> Record:
        try:
            record = msgspec.convert(fields, self.struct)
        except msgspec.ValidationError:
            return interpret(fields, self.schema)
        self._check(self._categories(record))
        return _with_small_context(record) if record.context else record

    def checked(self, record: Record, may_be_large: bool = True) -> Record:
        self._check(self._categories(record))
        return _with_small_context(record) if may_be_large and record.context else record


ConnectionRecord = record_type(KDD)

_encoder, _anything = msgspec.json.Encoder(), msgspec.json.Decoder()
to_json, to_json_lines = _encoder.encode, _encoder.encode_lines
_BARE_WORDS = re.compile(rb"(?<=[:\s])(NaN|-?Infinity)(?=\s*[,}])")


def parse_record(text: Text, schema: Schema = KDD) -> Record:
    if len(text) <= MAX_RECORD_BYTES:
        strict = Strict(schema)
        try:
            return strict.checked(strict.decode(text), len(text) > MAX_CONTEXT_BYTES)
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            pass
    return parse_loosely(text, schema)


def convert_record(fields: Mapping[str, Any], schema: Schema = KDD) -> Record:
    return Strict(schema).convert(fields)


def interpret(fields: Mapping[str, Any], schema: Schema, decimal_mark: str = "") -> Record:
    """The slow way in, for names in any spelling and values in any form."""
    values = tidied(fields, schema, decimal_mark)
    strict = Strict(schema)
    try:
        return strict.checked(msgspec.convert(values, strict.struct))
    except msgspec.ValidationError as error:
        raise field_error(error) from None


def parse_loosely(text: Text, schema: Schema) -> Record:
    return interpret(_decode_one(text), schema)


def parse_valid(texts: Sequence[Text] | bytes, schema: Schema) -> list[Record]:
    """Many texts, or a JSON array, for `Batch.of_valid`. Empty unless the quick way suits them all."""
    strict = Strict(schema)
    try:
        if isinstance(texts, bytes):
            return strict.decode_array(texts)
        return list(map(strict.decode, texts)) if max(map(len, texts), default=0) <= MAX_RECORD_BYTES else []
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return []


def json_renames_label(text: Text, schema: Schema) -> bool:
    """The quick way passes over other keys, so it does not suit a stream whose label has another name."""
    try:
        return renames_label(_decode_one(text), schema)
    except RecordError:
        return False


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


def _with_small_context(record: Record) -> Record:
    if record.context and len(to_json(record.context)) > MAX_CONTEXT_BYTES:
        raise RecordError(f"may be at most {MAX_CONTEXT_BYTES} bytes", "context")
    return record
