"""Small named values in the state, such as a log's position. The caller gives the transaction."""

from typing import Any, Generic, TypeVar

import msgspec
import sqlalchemy as sql

from oddflow.store.tables import notes

Value = TypeVar("Value")


_OF_KIND = notes.c.kind == sql.bindparam("of")
_NAMED = _OF_KIND & (notes.c.name == sql.bindparam("called"))
_ONE, _ALL = sql.select(notes.c.body).where(_NAMED), sql.select(notes.c.name, notes.c.body).where(_OF_KIND)
_UPDATE = notes.update().where(_NAMED)


class Notes(Generic[Value]):
    """The notes of one kind."""

    def __init__(self, kind: str, value_type: type[Value]) -> None:
        self._kind, self._decode = kind, msgspec.msgpack.Decoder(value_type).decode

    def get(self, connection: sql.Connection, name: str) -> Value | None:
        body = connection.scalar(_ONE, self._key(name))
        return None if body is None else self._decode(body)

    def all(self, connection: sql.Connection) -> dict[str, Value]:
        return {name: self._decode(body) for name, body in connection.execute(_ALL, {"of": self._kind})}

    def put(self, connection: sql.Connection, name: str, value: Value) -> None:
        """The caller holds the write lock."""
        body = msgspec.msgpack.encode(value)
        if not connection.execute(_UPDATE, {**self._key(name), "body": body}).rowcount:
            connection.execute(notes.insert(), {"kind": self._kind, "name": name, "body": body})

    def remove(self, connection: sql.Connection, name: str) -> None:
        connection.execute(notes.delete().where(_NAMED), self._key(name))

    def _key(self, name: str) -> dict[str, Any]:
        return {"of": self._kind, "called": name}
