"""Reading and writing the shared state. Every call blocks, so the service makes them in threads."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sql

from oddflow.data.records import to_json
from oddflow.runtime.state.database import Database
from oddflow.runtime.state.tables import checkpoints, groups, labels, meta
from oddflow.triage.grouping import CAPACITY
from oddflow.triage.groups import RETENTION_SECONDS, twins
from oddflow.triage.items import GroupUpdate, Label, RecordGroup, Tally
from oddflow.triage.space import EncodedSpace

MOST_INCIDENTS = 20_000

Checkpoint = dict[str, list[list[float]]]  # each detector's normaliser

_label = msgspec.json.Decoder(Label).decode
_incident = msgspec.json.Decoder(RecordGroup).decode
_tally = msgspec.json.Decoder(Tally).decode


class News(NamedTuple):
    """What was stored after a worker last looked, its own changes included."""

    revision: int
    labels: list[Label]
    incidents: list[GroupUpdate]
    began_alerting: list[GroupUpdate]  # those whose first alert this worker stored


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database

    def labels(self) -> list[Label]:
        with self.database.transaction() as connection:
            return _labels_since(connection, 0)

    def put_label(self, label: Label) -> None:
        """On disk when it returns."""
        with self.database.transaction() as connection:
            row = {"id": label.id, "revision": _next_revision(connection), "body": to_json(label)}
            connection.execute(labels.delete().where(labels.c.id == label.id))
            connection.execute(labels.insert(), row)

    def incident(self, incident_id: str) -> GroupUpdate | None:
        """A stored incident, or the one that it was merged into."""
        with self.database.transaction() as connection:
            found = _stored(connection, [incident_id]).get(incident_id)
            if found and found.merged_into:
                return _stored(connection, [found.merged_into]).get(found.merged_into)
            return found

    def exchange(
        self, gains: Sequence[GroupUpdate], since: int, space: EncodedSpace, probe: bool = False
    ) -> News:
        """Add this worker's gains to the totals and fetch the news. `probe` writes even with no gains."""
        with self.database.transaction() as connection:
            if gains or probe:
                revision = _next_revision(connection)
            else:
                revision = connection.execute(sql.select(meta.c.revision)).scalar_one()
            if revision == since:
                return News(revision, [], [], [])
            recent = groups.select().where(groups.c.revision > since)
            rows = connection.execute(recent.order_by(groups.c.changed.desc()).limit(CAPACITY)).all()
            changed = {row.id: _change(row) for row in reversed(rows)}
            unheard_of = [
                changed[row.id].incident for row in rows if row.opened > since and not row.merged_into
            ]
            written, began_alerting = _add(connection, gains, unheard_of, revision, space)
            return News(
                revision, _labels_since(connection, since), list((changed | written).values()), began_alerting
            )

    def checkpoint(self, model: str) -> Checkpoint:
        with self.database.transaction() as connection:
            body = connection.scalar(sql.select(checkpoints.c.body).where(checkpoints.c.model == model))
        return msgspec.json.decode(body, type=Checkpoint) if body else {}

    def put_checkpoint(self, model: str, checkpoint: Checkpoint) -> None:
        with self.database.transaction() as connection:
            _next_revision(connection)
            connection.execute(checkpoints.delete().where(checkpoints.c.model == model))
            connection.execute(checkpoints.insert(), {"model": model, "body": to_json(checkpoint)})

    def prune(self, now: float) -> None:
        with self.database.transaction() as connection:
            _next_revision(connection)
            newest = sql.select(groups.c.id).order_by(groups.c.changed.desc()).limit(MOST_INCIDENTS)
            too_old = groups.c.changed < now - RETENTION_SECONDS
            connection.execute(groups.delete().where(too_old | groups.c.id.not_in(newest)))


def _next_revision(connection: sql.Connection) -> int:
    connection.execute(meta.update().values(revision=meta.c.revision + 1))
    return int(connection.execute(sql.select(meta.c.revision)).scalar_one())


def _labels_since(connection: sql.Connection, since: int) -> list[Label]:
    return list(map(_label, connection.scalars(sql.select(labels.c.body).where(labels.c.revision > since))))


def _change(row: sql.Row[Any]) -> GroupUpdate:
    return GroupUpdate(_incident(row.body), _tally(row.tally), row.merged_into)


def _stored(connection: sql.Connection, ids: Sequence[str]) -> dict[str, GroupUpdate]:
    rows = connection.execute(groups.select().where(groups.c.id.in_(ids))) if ids else ()
    return {row.id: _change(row) for row in rows}


def _add(
    connection: sql.Connection,
    gains: Sequence[GroupUpdate],
    unheard_of: Sequence[RecordGroup],
    revision: int,
    space: EncodedSpace,
) -> tuple[dict[str, GroupUpdate], list[GroupUpdate]]:
    stored = _stored(connection, [gain.incident.id for gain in gains])
    merges = twins(space, [gain.incident for gain in gains if gain.incident.id not in stored], unheard_of)
    merges |= {key: change.merged_into for key, change in stored.items() if change.merged_into}
    stored |= _stored(connection, list(merges.values()))
    written: dict[str, GroupUpdate] = {}
    for gain in gains:
        key = gain.incident.id
        if merges.get(key) in stored:
            written[key], key = GroupUpdate(gain.incident, gain.tally, merges[key]), merges[key]
        before = written.get(key) or stored.get(key)
        written[key] = GroupUpdate(before.incident, before.tally + gain.tally) if before else gain
    old, new = [], []
    for key, change in written.items():
        row = {
            "revision": revision,
            "changed": change.tally.last_seen,
            "merged_into": change.merged_into,
            "tally": to_json(change.tally),
        }
        if key in stored:
            old.append({**row, "key": key})
        else:
            new.append({**row, "id": key, "opened": revision, "body": to_json(change.incident)})
    if old:
        connection.execute(groups.update().where(groups.c.id == sql.bindparam("key")), old)
    if new:
        connection.execute(groups.insert(), new)
    began_alerting = [
        change
        for key, change in written.items()
        if change.tally.alerts and not change.merged_into and not (key in stored and stored[key].tally.alerts)
    ]
    return written, began_alerting
