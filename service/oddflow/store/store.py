"""Writing the shared state. Every call blocks, so the service makes them in threads."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import msgspec
import sqlalchemy as sql

from oddflow.data import defaults
from oddflow.data.records import to_json
from oddflow.events.home import Home
from oddflow.hunting.hunter import Report, Rules
from oddflow.identity.machines import key_of_id
from oddflow.store import retention
from oddflow.store.database import Database
from oddflow.store.groups import add_gains, put_totals
from oddflow.store.incident_writer import IncidentWriter
from oddflow.store.rows import total_in, upsert
from oddflow.store.tables import checkpoints, groups, labels, meta
from oddflow.store.upgrades.schema_1 import upgraded_groups, upgraded_label
from oddflow.triage.encoded import EncodedSpace
from oddflow.triage.grouping import MOST_HELD
from oddflow.triage.groups import GroupUpdate
from oddflow.triage.labels import Label, moved
from oddflow.triage.rulings import Rulings

Checkpoint = dict[str, list[list[float]]]  # each detector's normaliser

_label = msgspec.json.Decoder(Label).decode


class Unsaved(NamedTuple):
    """What a worker has to store."""

    gains: Sequence[GroupUpdate] = ()
    overturned: Mapping[str, int] = Counter()  # verdicts, by label
    lapses: Sequence[Label] = ()


class News(NamedTuple):
    """What others stored after a worker last looked."""

    revision: int
    labels: list[Label]
    totals: list[GroupUpdate]


class Store:
    def __init__(
        self,
        database: Database,
        space: EncodedSpace,
        home: Sequence[str] = (),
        notifies: bool = False,
        cases_per_day: float = defaults.INCIDENTS_PER_DAY,
    ) -> None:
        self.database, self.space, self.home = database, space, Home(home)
        self.opened = 0  # incidents that this process listed
        self._notifies, self._cases_per_day = notifies, cases_per_day
        self._rulings, self._revision = Rulings([], space), 0
        self._lock = threading.Lock()

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        """A transaction that holds the write lock, and knows every label."""
        with self._lock:
            with self.database.transaction() as connection:
                connection.execute(meta.update().values(revision=meta.c.revision + 1))
                revision = connection.execute(sql.select(meta.c.revision)).scalar_one()
                self._listing = listing = IncidentWriter(
                    connection, self._rulings, self._notifies, self._cases_per_day
                )
                self._next_revision = revision
                news = _labels_since(connection, self._revision)
                if news or self._is_behind():
                    listing.rulings = Rulings([*self._rulings.history.values(), *news], self.space)
                    listing.withdraw_stale_labels()
                yield connection
            self._rulings, self._revision = listing.rulings, revision
            self.opened += listing.opened

    def open(self) -> None:
        """Once, before any worker starts. Raises if a label or a recent group cannot be read."""
        with self.writing() as connection:
            totals = upgraded_groups(connection)
            history = self._listing.rulings.history.values()
            upgraded = [new for old in history if (new := upgraded_label(old, self.space, self.home)) != old]
            self._put_labels(upgraded)
            put_totals(connection, totals, self._next_revision)
            self._listing.restore_missing(self.home)
            for total, label in zip(totals, self._listing.rulings.on_groups(totals), strict=True):
                if label and not total.merged_into:
                    _count_overturned(connection, {label.id: total.tally.suppressed})
            _totals_since(connection, 0)

    def put_labels(
        self, given: Sequence[Label], alike: Collection[str], check: Callable[[Rulings], None]
    ) -> None:
        """On disk when it returns. `check` may refuse them, by raising, in view of all other labels."""
        with self.writing():
            check(self._listing.rulings)
            self._put_labels(given)
            self._listing.apply(given, alike)

    def undo_labels(self, label_id: str, alike: Collection[str]) -> list[Label]:
        """With those that were given with it. `alike` are the groups that the labels which return reach."""
        with self.writing():
            before = self._listing.rulings
            self._put_labels(undone := before.undoing(label_id))
            self._listing.apply(self._listing.rulings.beyond(before), alike, are_new=False)
            return undone

    def put_incidents(
        self, connection: sql.Connection, reports: Sequence[Report], replaced: Mapping[str, str | None]
    ) -> None:
        """Within `writing`."""
        listing = self._listing
        self._lapse([label for each in reports for label in listing.rulings.outgrown_by(each.incident)])
        listing.put(reports, replaced)

    def report_again(self, change: Callable[[Report], Report], after: str) -> str:
        """Within `writing`. See `IncidentWriter.report_again`."""
        return self._listing.report_again(change, after)

    def move_labels(self, rules: Rules) -> None:
        """Within `writing`. Workers know only addresses, so labels are moved along with their machines.

        Each is moved by its machine's own partition, since the others may lag.
        """
        index, count = rules.partition
        own = (
            each
            for each in self._listing.rulings.in_force
            if each.cover.machine and key_of_id(each.cover.machine) % count == index
        )
        self._put_labels([new for each in own if (new := moved(each, rules.machines))])

    def alerts_since(self, since: int) -> tuple[list[GroupUpdate], int]:
        """The groups of alerts that have changed since a revision, and the revision now."""
        with self.database.transaction() as connection:
            revision = connection.execute(sql.select(meta.c.revision)).scalar_one()
            changed = groups.select().where(groups.c.revision > since, groups.c.listed)
            return list(map(total_in, connection.execute(changed.order_by(groups.c.revision)))), revision

    def exchange(self, changes: Unsaved, since: int, probe: bool = False) -> News:
        """Store this worker's changes and fetch the news. `probe` writes even if there are none."""
        if not (any(changes) or probe or self._is_behind()):
            with self.database.transaction() as connection:
                revision = connection.execute(sql.select(meta.c.revision)).scalar_one()
                if revision == since:
                    return News(revision, [], [])
                heard = [total for total, _ in _totals_since(connection, since)]
                return News(revision, _labels_since(connection, since), heard)
        with self.writing() as connection:
            self._lapse(changes.lapses)
            _count_overturned(connection, changes.overturned)
            recent = _totals_since(connection, since)
            unheard_of = [total.group for total, opened in recent if opened > since and not total.merged_into]
            written = add_gains(connection, changes.gains, unheard_of, self._next_revision, self.space)
            heard = [written.get(total.group.id, total) for total, _ in recent]
            merged = [total for total in written.values() if total.merged_into]
            heard += merged + [written[key] for key in {total.merged_into for total in merged} if key]
            totals = list({total.group.id: total for total in heard}.values())
            return News(self._next_revision, _labels_since(connection, since), totals)

    def checkpoint(self, model: str) -> Checkpoint:
        with self.database.transaction() as connection:
            body = connection.scalar(sql.select(checkpoints.c.body).where(checkpoints.c.model == model))
            return msgspec.json.decode(body, type=Checkpoint) if body else {}

    def put_checkpoint(self, model: str, checkpoint: Checkpoint) -> None:
        with self.writing() as connection:
            upsert(connection, checkpoints, [{"model": model, "body": to_json(checkpoint)}])

    def prune(self, now: float) -> int:
        with self.writing() as connection:
            return retention.prune(connection, now)

    def _is_behind(self) -> bool:
        """Whether its rulings are out of date for a reason other than a new label."""
        rulings = self._rulings
        return not self._revision or rulings.next_expiry <= time.time() or rulings.space is not self.space

    def _put_labels(self, changed: Sequence[Label]) -> None:
        if changed:
            listing = self._listing
            rows = [
                {"id": each.id, "revision": self._next_revision, "body": to_json(each)} for each in changed
            ]
            upsert(listing.connection, labels, rows)
            listing.rulings = listing.rulings.plus(changed)
            listing.withdraw_stale_labels()

    def _lapse(self, outgrown: Sequence[Label]) -> None:
        """The stored label may have been undone meanwhile."""
        stored = [self._listing.rulings.history.get(label.id) for label in outgrown]
        now = time.time()
        self._put_labels(
            [msgspec.structs.replace(each, lapsed=now) for each in stored if each and not each.lapsed]
        )


def stored_labels(database: Database) -> list[Label]:
    with database.transaction() as connection:
        return _labels_since(connection, 0)


def _labels_since(connection: sql.Connection, since: int) -> list[Label]:
    return list(map(_label, connection.scalars(sql.select(labels.c.body).where(labels.c.revision > since))))


def _totals_since(connection: sql.Connection, since: int) -> list[tuple[GroupUpdate, int]]:
    """Each with the revision that first stored it. At start-up, the latest that a worker can hold."""
    recent = groups.select().where(groups.c.revision > since).order_by(groups.c.revision.desc())
    return [(total_in(row), row.opened) for row in connection.execute(recent.limit(MOST_HELD))]


def _count_overturned(connection: sql.Connection, overturned: Mapping[str, int]) -> None:
    if changes := [{"key": label, "more": verdicts} for label, verdicts in overturned.items() if verdicts]:
        counting = labels.update().where(labels.c.id == sql.bindparam("key"))
        connection.execute(counting.values(overturned=labels.c.overturned + sql.bindparam("more")), changes)
