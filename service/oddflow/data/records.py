"""One connection record: its schema, and reading it from JSON or a mapping."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, cast

import msgspec
from msgspec import Meta

from oddflow.data.errors import RecordError
from oddflow.data.kdd import FEATURES, Feature

MAX_RECORD_BYTES = 64 * 1024
MAX_CONTEXT_BYTES = 2048
MAX_NAME_LENGTH = 64
MAX_ID_LENGTH = 256

Source = Literal["kdd", "zeek", "suricata"]
_Scalar = str | int | float | bool | None
Context = dict[str, _Scalar | list[_Scalar] | dict[str, _Scalar]]


class Record(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """What travels beside the features. `ConnectionRecord` adds those, in front."""

    id: Annotated[str, Meta(max_length=MAX_ID_LENGTH, description="Echoed in the verdict")] | None = None
    label: (
        Annotated[str, Meta(max_length=MAX_NAME_LENGTH, description="The truth, if known; only measures")]
        | None
    ) = None
    source: Annotated[Source, Meta(description="What the features were derived from")] = "kdd"
    context: Annotated[Context, Meta(description="Time, addresses, ports; at most 2 KiB")] | None = None
    synthetic: Annotated[bool, Meta(description="Demo traffic: scored, never learned from")] = False


def _field_type(feature: Feature) -> Any:
    if feature.kind == "category":
        return Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH, description=feature.meaning)]
    return Annotated[float, Meta(ge=0, le=feature.maximum, description=feature.meaning)] | None


ConnectionRecord = cast(
    type[Record],
    msgspec.defstruct(
        "ConnectionRecord",
        [(feature.name, _field_type(feature)) for feature in FEATURES],
        bases=(Record,),
        namespace={"__doc__": "One connection. A null number is a missing value."},
    ),
)

_decode = msgspec.json.Decoder(ConnectionRecord).decode
_decode_many = msgspec.json.Decoder(list[ConnectionRecord]).decode  # type: ignore[valid-type]
_encoder = msgspec.json.Encoder()
to_json, to_json_lines = _encoder.encode, _encoder.encode_lines


def same_kind(one: Source, other: Source) -> bool:
    """KDD records and log-derived ones differ in kind. Zeek and Suricata describe the same things."""
    return (one == "kdd") == (other == "kdd")


def parse_record(text: bytes | str) -> Record:
    if len(text) > MAX_RECORD_BYTES:
        raise RecordError(f"a record may be at most {MAX_RECORD_BYTES} bytes")
    try:
        return _with_small_context(_decode(text))
    except msgspec.ValidationError as error:
        raise field_error(error) from None
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise _syntax_error(text, error) from None


def parse_valid_records(array: bytes) -> list[Record] | None:
    """A JSON array in one step. None if any record is bad; `parse_record` can say why."""
    try:
        return list(map(_with_small_context, _decode_many(array)))
    except (msgspec.DecodeError, RecordError, RecursionError, UnicodeError):
        return None


def convert_record(fields: Mapping[str, Any]) -> Record:
    try:
        return _with_small_context(msgspec.convert(fields, ConnectionRecord))
    except msgspec.ValidationError as error:
        if isinstance(fields, Mapping) and any(hasattr(value, "dtype") for value in fields.values()):
            plain = {
                name: value.tolist() if hasattr(value, "dtype") else value for name, value in fields.items()
            }
            return convert_record(plain)  # it held NumPy's scalars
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


def _syntax_error(text: bytes | str, error: Exception) -> RecordError:
    """NaN and Infinity are not JSON, but many writers emit them: find the field that has one."""
    try:
        convert_record(json.loads(text))
    except RecordError as named:
        if named.field:
            return named
    except RecursionError:
        return RecordError("JSON is nested too deeply")
    except ValueError:
        pass
    return RecordError(f"not valid JSON ({error})")
