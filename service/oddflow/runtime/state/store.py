"""Writing the shared state. Every call blocks, so the service makes them in threads."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import msgspec
import sqlalchemy as sql

from oddflow.data.defaults import INCIDENTS_PER_DAY
from oddflow.data.incidents import Incident
from oddflow.data.records import to_json
from oddflow.hunting.budget import USUAL_THRESHOLD
from oddflow.runtime.state import retention
from oddflow.runtime.state.database import Database
from oddflow.runtime.state.groups import add_gains, is_listed, put_totals
from oddflow.runtime.state.listing import Listing
from oddflow.runtime.state.rows import bodies_of, total_in, upsert
from oddflow.runtime.state.tables import checkpoints, groups, host_incidents, incidents, labels, meta
from oddflow.runtime.state.upgrading import upgraded_groups, upgraded_label
from oddflow.triage.encoded import EncodedSpace
from oddflow.triage.grouping import MOST_HELD
from oddflow.triage.groups import GroupUpdate
from oddflow.triage.labels import Label
from oddflow.triage.outline import HomeAddresses, outline_of_group
from oddflow.triage.rulings import Rulings
from oddflow.triage.views import group_view

Checkpoint = dict[str, list[list[float]]]  # each detector's normaliser

_label = msgspec.json.Decoder(Label).decode


class Changes(NamedTuple):
    """What a worker has to store."""

    gains: Sequence[GroupUpdate] = ()
    overturned: Mapping[str, int] = Counter()  # verdicts, by label
    lapses: Sequence[Label] = ()
    companion: Callable[[sql.Connection], None] | None = None  # must be stored with these, or not at all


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
        incidents_per_day: float = INCIDENTS_PER_DAY,
    ) -> None:
        self.database, self.space, self.home = database, space, HomeAddresses(home)
        self.threshold = USUAL_THRESHOLD
        self.opened = 0  # incidents that this process listed
        self._notifies, self._per_day = notifies, incidents_per_day
        self._rulings, self._revision = Rulings([], space), 0
        self._lock = threading.Lock()

    @contextmanager
    def writing(self, told: Collection[str] = ()) -> Iterator[sql.Connection]:
        """A transaction that holds the write lock, and knows every label. `told` need no notification."""
        with self._lock:
            with self.database.transaction() as connection:
                connection.execute(meta.update().values(revision=meta.c.revision + 1))
                revision, threshold = connection.execute(sql.select(meta.c.revision, meta.c.threshold)).one()
                self._listing = listing = Listing(
                    connection,
                    self._rulings,
                    self.home,
                    threshold or self.threshold,
                    self._per_day,
                    self._notifies,
                    told,
                )
                self._next_revision = revision
                news = _labels_since(connection, self._revision)
                if news or self._is_behind():
                    listing.rulings = Rulings([*self._rulings.history.values(), *news], self.space)
                    listing.withdraw_stale_labels()
                yield connection
            self._rulings, self._revision, self.threshold = listing.rulings, revision, listing.threshold
            self.opened += listing.opened

    def open(self) -> None:
        """Once, before any worker starts. Raises if a label or a recent group cannot be read."""
        with self.writing() as connection:
            totals = upgraded_groups(connection)
            history = self._listing.rulings.history.values()
            upgraded = [new for old in history if (new := upgraded_label(old, self.space, self.home)) != old]
            self._put_labels(upgraded)
            put_totals(connection, totals, self._next_revision)
            self._listing.restore_missing()
            for total, label in zip(totals, self._listing.rulings.on(totals), strict=True):
                if label and not total.merged_into:
                    _count_overturned(connection, {label.id: total.tally.suppressed})
            _totals_since(connection, 0)

    def put_label(self, label: Label, check: Callable[[Rulings], None]) -> None:
        """On disk when it returns. `check` may refuse it, by raising, in view of all other labels."""
        with self.writing():
            check(self._listing.rulings)
            self._put_labels([label])
            self._listing.apply(label)

    def undo_label(self, label_id: str) -> Label | None:
        with self.writing():
            label = self._listing.rulings.history.get(label_id)
            if label is None or label.undone:
                return None
            self._put_labels([undone := msgspec.structs.replace(label, undone=time.time())])
            for replaced in self._listing.rulings.own_labels(label.incident):
                self._listing.apply(replaced)
            return undone

    def put_host_incidents(
        self, connection: sql.Connection, changed: Sequence[Incident], threshold: float
    ) -> None:
        """Within `writing`. The hunter's incidents are totals, so storing one twice does no harm."""
        listing = self._listing
        if threshold != listing.threshold:
            connection.execute(meta.update().values(threshold=threshold))
            listing.threshold = threshold
        latest = list({incident.id: incident for incident in changed}.values())
        upsert(connection, host_incidents, [{"id": each.id, "body": to_json(each)} for each in latest])
        self._lapse([label for incident in latest for label in listing.rulings.outgrown_by(incident)])
        listing.put(latest, are_news=True)

    def exchange(self, changes: Changes, since: int, probe: bool = False, told: Collection[str] = ()) -> News:
        """Store this worker's changes and fetch the news. `probe` writes even if there are none."""
        if not (any(changes) or probe or self._is_behind()):
            with self.database.transaction() as connection:
                revision = connection.execute(sql.select(meta.c.revision)).scalar_one()
                if revision == since:
                    return News(revision, [], [])
                heard = [total for total, _ in _totals_since(connection, since)]
                return News(revision, _labels_since(connection, since), heard)
        with self.writing(told) as connection:
            self._lapse(changes.lapses)
            _count_overturned(connection, changes.overturned)
            recent = _totals_since(connection, since)
            unheard_of = [total.group for total, opened in recent if opened > since and not total.merged_into]
            written = add_gains(connection, changes.gains, unheard_of, self._next_revision, self.space)
            self._listing.put([each for each in written.values() if is_listed(each)], are_news=True)
            if changes.companion:
                changes.companion(connection)
            heard = [written.get(total.group.id, total) for total, _ in recent]
            merged = [total for total in written.values() if total.merged_into]
            heard += merged + [written[key] for key in {total.merged_into for total in merged} if key]
            totals = list({total.group.id: total for total in heard}.values())
            return News(self._next_revision, _labels_since(connection, since), totals)

    def ruled_attacks(self) -> set[str]:
        with self.database.transaction() as connection:
            ruled = incidents.c.status == "attack", incidents.c.part_of.is_(None)
            return set(connection.scalars(sql.select(incidents.c.id).where(*ruled)))

    def unfit_for_training(self) -> list[Incident]:
        """Incidents with addresses that are ruled attacks, or are open and have ever been severe."""
        row = incidents.c
        is_unfit = (row.status == "attack") | ((row.status == "open") & row.notify)
        with self.database.transaction() as connection:
            listed = connection.execute(incidents.select().where(is_unfit, ~row.synthetic)).all()
            return [
                body
                if isinstance(body, Incident)
                else group_view(body, outline_of_group(body, self.home, self.threshold), None)
                for body in bodies_of(connection, listed)
                if isinstance(body, Incident) or body.group.story
            ]

    def checkpoint(self, model: str) -> Checkpoint:
        with self.database.transaction() as connection:
            body = connection.scalar(sql.select(checkpoints.c.body).where(checkpoints.c.model == model))
            return msgspec.json.decode(body, type=Checkpoint) if body else {}

    def put_checkpoint(self, model: str, checkpoint: Checkpoint) -> None:
        with self.writing() as connection:
            upsert(connection, checkpoints, [{"model": model, "body": to_json(checkpoint)}])

    def prune(self, now: float) -> int:
        with self.writing() as connection:
            return retention.prune(connection, now, self._listing.threshold)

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
