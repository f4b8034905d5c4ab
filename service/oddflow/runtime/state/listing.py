"""Keeping each incident's searchable row true to its body and to the labels."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sql

from oddflow.data.addresses import pack
from oddflow.data.incidents import Incident
from oddflow.runtime.state import outbox
from oddflow.runtime.state.leading import choose_leads
from oddflow.runtime.state.rationing import over_budget
from oddflow.runtime.state.rows import (
    Body,
    Row,
    bodies_of,
    id_of,
    in_pieces,
    rows_with,
    stored_groups,
    stored_incidents,
    upsert,
)
from oddflow.runtime.state.search import behaviour_bits, label_candidates
from oddflow.runtime.state.tables import further_addresses, groups, host_incidents, incidents
from oddflow.triage.labels import Label
from oddflow.triage.outline import (
    SLACK_SECONDS,
    HomeAddresses,
    Outline,
    outline_of_group,
    outline_of_incident,
)
from oddflow.triage.rulings import Rulings, status_under

Columns = dict[str, Any]


@dataclass
class Listing:
    """It lasts for one transaction, which holds the write lock."""

    connection: sql.Connection
    rulings: Rulings
    home: HomeAddresses
    threshold: float
    incidents_per_day: float
    notifies: bool
    told: Collection[str]  # incidents that need no notification
    opened: int = 0  # incidents that it listed for the first time
    _left: set[str] = field(default_factory=set)  # the stories that rows were in before they were written

    def put(self, bodies: Sequence[Body], are_news: bool) -> None:
        """Only news can notify. A ruling or an upgrade changes rows quietly."""
        hunted = [body for body in bodies if isinstance(body, Incident)]
        totals = [body for body in bodies if not isinstance(body, Incident)]
        wholes = self._write(hunted)
        related = {row.id: row for row in self._groups_near(wholes)}
        for total in totals:
            related.pop(total.group.id, None)
        parts = self._write(totals + bodies_of(self.connection, list(related.values())))
        stories, self._left = {row["story"] for row in wholes + parts} | self._left, set()
        due = choose_leads(self.connection, stories, set(map(id_of, bodies)) if are_news else ())
        if self.notifies:
            outbox.queue(self.connection, [each for each in due if each not in self.told])
        # Whichever member of a story was sent, Alertmanager knows the story by it.
        going_on = {row["story"] for row in wholes + parts if row["status"] != "normal"}
        outbox.wake(self.connection, going_on if are_news else stories, are_news)

    def apply(self, label: Label) -> None:
        """A new label."""
        self.put(bodies_of(self.connection, label_candidates(self.connection, label)), are_news=False)

    def restore_missing(self) -> None:
        """Quietly list the incidents that have no row: after an upgrade, or in a salvaged database."""
        rows = sql.select(incidents.c.id)
        unlisted = self.connection.scalars(sql.select(groups.c.id).where(groups.c.listed).except_(rows)).all()
        hunted = self.connection.scalars(sql.select(host_incidents.c.id).except_(rows)).all()
        self.put(
            [*stored_incidents(self.connection, hunted), *stored_groups(self.connection, unlisted).values()],
            False,
        )
        for piece in in_pieces([*unlisted, *hunted]):
            self.connection.execute(
                incidents.update().where(incidents.c.id.in_(piece)).values(announced=incidents.c.notify)
            )

    def withdraw_stale_labels(self) -> None:
        """Those that were undone or replaced, or have lapsed or expired."""
        used = self.connection.scalars(sql.select(incidents.c.label).where(incidents.c.label > "").distinct())
        stale = set(used) - {label.id for label in self.rulings.in_force}
        self.put(bodies_of(self.connection, rows_with(self.connection, incidents.c.label, stale)), False)

    def _write(self, bodies: Sequence[Body]) -> list[Columns]:
        if not bodies:
            return []
        before = {row.id: row for row in rows_with(self.connection, incidents.c.id, list(map(id_of, bodies)))}
        outlines, notified = list(map(self._outline, bodies)), {key for key in before if before[key].notify}
        waiting = [outline for outline in outlines if outline.id not in notified]
        refused = over_budget(self.connection, waiting, self.threshold, self.incidents_per_day)
        notified |= {outline.id for outline in waiting if outline.notify} - refused
        outlines = [outline._replace(notify=outline.id in notified) for outline in outlines]
        rows = [
            _columns(outline, label, before.get(outline.id))
            for outline, label in zip(outlines, self.rulings.on(bodies), strict=True)
        ]
        self._fold(outlines, rows)
        upsert(self.connection, incidents, rows)
        self._write_further_addresses(outlines, before)
        self._left |= {row.story for row in before.values()}
        self.opened += len(rows) - len(before)
        return rows

    def _outline(self, body: Body) -> Outline:
        if isinstance(body, Incident):
            return outline_of_incident(body)
        return outline_of_group(body, self.home, self.threshold)

    def _fold(self, outlines: Sequence[Outline], rows: Sequence[Columns]) -> None:
        """Put each group into the story of a hunter's incident that takes it in and is ruled alike."""
        loose = [pair for pair in zip(outlines, rows, strict=True) if pair[0].host and not pair[0].hunted]
        if not loose:
            return
        is_recent = incidents.c.last_seen >= min(group.last_seen for group, _ in loose) - SLACK_SECONDS
        hosts, peers = {row["host"] for _, row in loose}, {None, *(row["peer"] for _, row in loose)}
        near = rows_with(self.connection, incidents.c.host, hosts, incidents.c.hunted, is_recent)
        listed = {row.id: row for row in near if row.peer in peers}
        wholes: dict[tuple[str | None, str], list[Outline]] = {}
        for whole in map(self._outline, bodies_of(self.connection, list(listed.values()))):
            wholes.setdefault((whole.host, listed[whole.id].status), []).append(whole)
        for group, row in loose:
            fitting = [each for each in wholes.get((group.host, row["status"]), ()) if each.takes_in(group)]
            row["story"] = min(
                fitting, key=lambda whole: (whole.peer_count, -whole.severity), default=group
            ).id

    def _groups_near(self, wholes: Sequence[Columns]) -> list[Row]:
        """The groups that are part of these incidents of the hunter's, or might now be."""
        if not wholes:
            return []
        is_recent = incidents.c.last_seen >= min(row["first_seen"] for row in wholes) - SLACK_SECONDS
        ends, ids = {(row["host"], row["peer"]) for row in wholes}, {row["id"] for row in wholes}
        near = rows_with(
            self.connection, incidents.c.host, {host for host, _ in ends}, ~incidents.c.hunted, is_recent
        )
        return [row for row in near if row.story in ids or ends & {(row.host, row.peer), (row.host, None)}]

    def _write_further_addresses(self, outlines: Sequence[Outline], before: Collection[str]) -> None:
        wanted = {
            (outline.id, pack(address))
            for outline in outlines
            for address in (*outline.other_hosts, *(outline.peers if outline.peer_count > 1 else ()))
        }
        known = {incident for incident, _ in wanted if incident in before}
        stored = {tuple(row) for row in rows_with(self.connection, further_addresses.c.incident, known)}
        incident, address = further_addresses.c
        removal = further_addresses.delete().where(
            incident == sql.bindparam("i"), address == sql.bindparam("a")
        )
        if gone := [{"i": key, "a": packed} for key, packed in stored - wanted]:
            self.connection.execute(removal, gone)
        if new := [{"incident": key, "address": packed} for key, packed in wanted - stored]:
            self.connection.execute(further_addresses.insert(), new)


def _columns(outline: Outline, label: Label | None, before: Row | None) -> Columns:
    status = status_under(label)
    is_unchanged = before and (before.records, before.last_seen) == (outline.records, outline.last_seen)
    return {
        "id": outline.id,
        "hunted": outline.hunted,
        "story": outline.id,
        "part_of": before and before.part_of,
        "status": status,
        "label": label and label.id,
        "severity": outline.severity,
        "notify": outline.notify,
        # An incident that opens again may notify again.
        "announced": bool(before and before.announced and not (status == "open" != before.status)),
        "synthetic": outline.synthetic,
        "behaviours": behaviour_bits(outline.behaviours),
        "host": pack(outline.host) if outline.host else None,
        "at_home": bool(outline.host and (outline.hunted or outline.direction)),
        "peer": pack(outline.peers[0]) if outline.peer_count == 1 and outline.peers else None,
        "names": " ".join(outline.names).lower().replace("\0", "") or None,
        "first_seen": outline.first_seen,
        "last_seen": outline.last_seen,
        "records": outline.records,
        "changed": before.changed if before and is_unchanged else time.time(),
    }
