"""The bundles that a service has served or trained, kept so that it can go back to one."""

import time
from typing import Literal

import msgspec
import sqlalchemy as sql

from oddflow.data.errors import NotFoundError
from oddflow.model.bundle import Bundle
from oddflow.store.notes import Notes
from oddflow.store.tables import bundles

MOST_KEPT = 10
MOST_REFUSED = 2


# Which bundle serves in place of the one that a service was started with.
CHOICES = Notes("choice", str)


class Kept(msgspec.Struct):
    id: str
    origin: Literal["given", "learnt"]
    reason: str
    rows: int
    refused: bool = False
    kept: float = msgspec.field(default_factory=time.time)


def kept(connection: sql.Connection) -> list[Kept]:
    """Newest first."""
    abouts = connection.scalars(sql.select(bundles.c.about).order_by(bundles.c.kept.desc()))
    return [msgspec.json.decode(about, type=Kept) for about in abouts]


def fetch(connection: sql.Connection, model: str) -> Bundle:
    known = model in connection.scalars(sql.select(bundles.c.id)).all()
    if not known or not (body := connection.scalar(sql.select(bundles.c.body).where(bundles.c.id == model))):
        raise NotFoundError("no such bundle is kept; `oddflow model list` shows those that are")
    return Bundle.from_bytes(body, f"the kept bundle {model}")


def keep(connection: sql.Connection, bundle: Bundle, about: Kept) -> None:
    """As the newest. The oldest go, unless they have been chosen to serve."""
    row = {"kept": about.kept, "about": msgspec.json.encode(about)}
    if not connection.execute(bundles.update().where(bundles.c.id == bundle.id), row).rowcount:
        connection.execute(bundles.insert(), {**row, "id": bundle.id, "body": bundle.content})
    everything = kept(connection)
    served, refused = ([each.id for each in everything if each.refused == wanted] for wanted in (False, True))
    surplus = {*served[MOST_KEPT:], *refused[MOST_REFUSED:]} - set(CHOICES.all(connection).values())
    connection.execute(bundles.delete().where(bundles.c.id.in_(surplus)))
