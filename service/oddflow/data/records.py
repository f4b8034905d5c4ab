"""One record of a schema, and reading it from JSON or a mapping."""

import json
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal, cast

import msgspec
from msgspec import Meta

from oddflow.data.errors import RecordError
from oddflow.data.kdd import KDD
from oddflow.data.schema import ORIGIN_OF, Feature, Schema, Source

MAX_RECORD_BYTES = 64 * 1024
MAX_CONTEXT_BYTES = 2048
MAX_NAME_LENGTH = 64
MAX_ID_LENGTH = 256

_Scalar = str | int | float | bool | None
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
        return Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH, description=feature.meaning)]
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
def _decoder(schema: Schema, many: bool = False) -> Callable[[bytes | str], Any]:
    struct: Any = record_type(schema)
    return msgspec.json.Decoder(list[struct] if many else struct).decode


ConnectionRecord = record_type(KDD)

_encoder = msgspec.json.Encoder()
to_json, to_json_lines = _encoder.encode, _encoder.encode_lines


def parse_record(text: bytes | str, schema: Schema = KDD) -> Record:
    if len(text) > MAX_RECORD_BYTES:
        raise RecordError(f"a record may be at most {MAX_RECORD_BYTES} bytes")
    try:
        return _with_small_context(_decoder(schema)(text))
    except msgspec.ValidationError as error:
        raise field_error(error) from None
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise _syntax_error(text, error, schema) from None


def parse_valid_records(array: bytes, schema: Schema = KDD) -> list[Record] | None:
    """A JSON array in one step. None if any record is bad; `parse_record` can say why."""
    try:
        return list(map(_with_small_context, _decoder(schema, True)(array)))
    except (msgspec.DecodeError, RecordError, RecursionError, UnicodeError):
        return None


def convert_record(fields: Mapping[str, Any], schema: Schema = KDD) -> Record:
    try:
        return _with_small_context(msgspec.convert(fields, record_type(schema)))
    except msgspec.ValidationError as error:
        if isinstance(fields, Mapping) and any(hasattr(value, "dtype") for value in fields.values()):
            plain = {
                name: value.tolist() if hasattr(value, "dtype") else value for name, value in fields.items()
            }
            return convert_record(plain, schema)  # it held NumPy's scalars
        raise field_error(error) from None


def field_error(error: msgspec.ValidationError) -> RecordError:
    """msgspec's message, with the field set apart."""
    message = str(error)
    if absent := re.fullmatch(r"Object missing required field `([^`]+)`.*", message):
        return RecordError("is absent", absent[1])
    problem, _, path = message.rpartition(" - at `$.")
    if not problem:
        return RecordError(message)
    return RecordError(problem[0].lower() + problem[1:200], re.split(r"[`\[]", path)[0])


def _with_small_context(record: Record) -> Record:
    if record.context and len(to_json(record.context)) > MAX_CONTEXT_BYTES:
        raise RecordError(f"may be at most {MAX_CONTEXT_BYTES} bytes", "context")
    return record


def _syntax_error(text: bytes | str, error: Exception, schema: Schema) -> RecordError:
    """NaN and Infinity are not JSON, but many writers emit them: find the field that has one."""
    try:
        convert_record(json.loads(text), schema)
    except RecordError as named:
        if named.field:
            return named
    except RecursionError:
        return RecordError("JSON is nested too deeply")
    except ValueError:
        pass
    return RecordError(f"not valid JSON ({error})")
