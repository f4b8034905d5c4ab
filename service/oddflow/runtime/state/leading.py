"""Of the incidents that tell one story, one is listed and announced, and the others are its parts."""

from collections.abc import Collection, Sequence

import sqlalchemy as sql

from oddflow.runtime.state import outbox
from oddflow.runtime.state.rows import Row, rows_with
from oddflow.runtime.state.search import behaviour_bits
from oddflow.runtime.state.tables import incidents

_FLOOD = behaviour_bits(["odd-connections"])


def choose_leads(connection: sql.Connection, stories: Collection[str], news: Collection[str]) -> list[str]:
    """A story has the id of an incident of the hunter's. Returns the leads that need a notification.

    `news` are the incidents that have just changed; only they can notify.
    """
    members: dict[str, list[Row]] = {}
    for row in rows_with(connection, incidents.c.story, stories):
        members.setdefault(row.story, []).append(row)
    leads = {story: _lead(rows) for story, rows in members.items()}
    parts = [
        row.id for story, rows in members.items() for row in rows if row.announced and row is not leads[story]
    ]
    unsent = outbox.withdraw(connection, parts)
    changes, due = [], []
    for story, rows in members.items():
        lead = leads[story]
        is_told = any(row.announced and row.id not in unsent for row in rows)
        has_news = any(row.id in news or row.id in unsent for row in rows)
        is_due = has_news and lead.notify and lead.status != "normal" and not is_told
        due += [lead.id] * is_due
        for row in rows:
            part_of = None if row is lead else lead.id
            announced = (is_told or is_due) if row is lead else row.announced and row.id not in unsent
            if (part_of, announced) != (row.part_of, row.announced):
                changes.append({"key": row.id, "part_of": part_of, "announced": announced})
    if changes:
        connection.execute(incidents.update().where(incidents.c.id == sql.bindparam("key")), changes)
    return due


def _lead(members: Sequence[Row]) -> Row:
    """The hunter's incident leads, unless it only says again what the groups say, as of a flood.

    A group then keeps the place, so that its verdicts, its notification and the list all have one id.
    """
    whole = next((row for row in members if row.hunted), members[0])
    groups = [row for row in members if not row.hunted and (row.notify or not whole.notify)]
    records = sum(row.records for row in members if not row.hunted)
    if groups and whole.behaviours == _FLOOD and 2 * records >= whole.records:
        return max(groups, key=lambda row: (row.id == whole.part_of, row.records, row.id))
    return whole
