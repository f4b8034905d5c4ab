"""Records that are stored with labels and groups. They outlive any one model, and so any one schema."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from oddflow.data.errors import RecordError
from oddflow.data.kdd import KDD
from oddflow.data.records import Record, convert_record, record_type
from oddflow.data.schema import Feature, Schema

if TYPE_CHECKING:
    Example = Record
else:
    Example = Annotated[
        Any, msgspec.Meta(extra_json_schema={"$ref": "#/components/schemas/ConnectionRecord"})
    ]


class HoldsExample(msgspec.Struct, frozen=True, gc=False):
    """The base of a struct with a field `example: Example`. Any decoder reads it, whatever its schema was."""

    def __post_init__(self) -> None:
        if isinstance(fields := getattr(self, "example", None), dict):
            msgspec.structs.force_setattr(self, "example", _stored_record(fields))


def under(schema: Schema, record: Record) -> Record | None:
    """The record as this schema reads it; None if it is of another kind, or lacks a feature."""
    if not schema.accepts(record.source):
        return None
    if schema.has_columns_of(record.schema) and schema.names == record.schema.names:
        return record
    try:
        return convert_record(msgspec.to_builtins(record), schema)
    except RecordError:
        return None


def all_under(schema: Schema, records: Iterable[Record]) -> list[Record]:
    """Those of the records that this schema can read."""
    return [read for record in records if (read := under(schema, record)) is not None]


def _stored_record(fields: Mapping[str, Any]) -> Record:
    beside = Record.__struct_fields__
    columns = tuple((name, type(value) is str) for name, value in fields.items() if name not in beside)
    schema = _schema_of(columns)
    given = {name: fields[name] for name in beside if name in fields}
    return record_type(schema)(*map(fields.get, schema.names), **given)  # as stored, so not checked again


@lru_cache(maxsize=64)
def _schema_of(columns: tuple[tuple[str, bool], ...]) -> Schema:
    """As much of a schema as a record's own fields tell."""
    schema = Schema("kdd", tuple(Feature(name, "category" if text else "number") for name, text in columns))
    return KDD if KDD.has_columns_of(schema) else schema
