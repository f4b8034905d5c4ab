"""Adding what a worker's groups gained to the stored totals."""

from collections.abc import Sequence

import sqlalchemy as sql

from oddflow.data.records import to_json
from oddflow.model.nearest import nearest, table_of
from oddflow.store.rows import stored_groups, upsert
from oddflow.store.tables import groups
from oddflow.triage.encoded import EncodedSpace
from oddflow.triage.groups import GroupUpdate, RecordGroup

_HAS_ALERTS = sql.select(sql.exists().where(groups.c.revision > sql.bindparam("since"), groups.c.listed))


def add_gains(
    connection: sql.Connection,
    gains: Sequence[GroupUpdate],
    unheard_of: Sequence[RecordGroup],
    revision: int,
    space: EncodedSpace,
) -> dict[str, GroupUpdate]:
    """Returns the new totals. `unheard_of` are the groups that other workers have just opened."""
    stored = stored_groups(connection, [gain.group.id for gain in gains])
    merges = _twins(space, [gain.group for gain in gains if gain.group.id not in stored], unheard_of)
    merges |= {key: total.merged_into for key, total in stored.items() if total.merged_into}
    stored |= stored_groups(connection, merges.values())
    totals: dict[str, GroupUpdate] = {}
    for gain in gains:
        key = gain.group.id
        if merges.get(key) in stored:
            totals[key], key = GroupUpdate(gain.group, gain.tally, gain.changed, merges[key]), merges[key]
        before = totals.get(key) or stored.get(key)
        totals[key] = GroupUpdate(before.group, before.tally + gain.tally, gain.changed) if before else gain
    put_totals(connection, list(totals.values()), revision)
    return totals


def put_totals(connection: sql.Connection, totals: Sequence[GroupUpdate], revision: int) -> None:
    rows = [
        {
            "id": total.group.id,
            "opened": revision,
            "revision": revision,
            "changed": total.changed,
            "listed": is_listed(total),
            "merged_into": total.merged_into,
            "tally": to_json(total.tally),
            "body": to_json(total.group),
        }
        for total in totals
    ]
    upsert(connection, groups, rows, keep=["opened"])


def is_listed(total: GroupUpdate) -> bool:
    """Near misses and audit samples are only in the review queue."""
    return total.kind == "alert" and not total.merged_into


def _twins(space: EncodedSpace, new: Sequence[RecordGroup], others: Sequence[RecordGroup]) -> dict[str, str]:
    """For each new group that another worker opened at the same moment, the id of that one."""
    of_kind: dict[object, tuple[list[RecordGroup], list[RecordGroup]]] = {}
    for side, some in enumerate((new, others) if others else ()):
        for group in some:
            if not group.draw and space.holds(group.example):
                kind = group.near_miss, group.born_labelled, group.example.synthetic, group.pair
                of_kind.setdefault(kind, ([], []))[side].append(group)
    twins: dict[str, str] = {}
    for ours, theirs in filter(all, of_kind.values()):
        if ours[0].pair:
            twins |= dict.fromkeys((group.id for group in ours), theirs[0].id)
            continue
        table = table_of(space.encode([group.example for group in theirs]))
        gaps, found = nearest(space.encode([group.example for group in ours]), table)
        for group, gap, at in zip(ours, gaps.tolist(), found.tolist(), strict=True):
            if gap <= theirs[at].reach:
                twins[group.id] = theirs[at].id
    return twins


def has_alerts_since(connection: sql.Connection, revision: int) -> bool:
    return bool(connection.scalar(_HAS_ALERTS, {"since": revision}))
