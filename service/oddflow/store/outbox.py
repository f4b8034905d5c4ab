"""Notifications that are still to be sent, and the receivers that they wait for.

A row is queued in the transaction that changes its case. Once it is due, it is handed out: the case counts as
told, and each receiver gets a row of its own. One worker at a time claims a receiver's rows and settles them.
Whatever writes here holds the write lock.
"""

import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import msgspec
import sqlalchemy as sql

from oddflow.data.times import DAY
from oddflow.store import case_history
from oddflow.store.case_history import Addition
from oddflow.store.cases import StoredCase, stored_cases
from oddflow.store.notes import Notes
from oddflow.store.rows import Row, in_pieces, upsert
from oddflow.store.tables import cases, outbox

HOLD_SECONDS = 5
GIVE_UP_SECONDS = DAY
ABSENT_SECONDS = 20  # with no word from a process that has the receiver
RESTART_SECONDS = 300  # for which an absent receiver still gets new rows
ANYONE = ""  # the receiver of a row that is not handed out yet
# A row's state. A new one is dropped if its news was taken back. An outdated one is an alert that
# Alertmanager still has, though a later one stands for its subject.
NEW, READY, OUTDATED = "new", "ready", "outdated"
_MOST_AT_ONCE = 500

Outcome = tuple[Row, dict[str, Any] | None]  # a change of its columns, or None to remove it


class StoredReceiver(msgspec.Struct):
    """It holds no part of the receiver's URL."""

    name: str
    is_alertmanager: bool = False
    seen: float = 0  # when a process that has it was last alive
    busy_until: float = 0  # a worker is sending to it, or it rests after a failure
    failing_since: float | None = None
    problem: str | None = None  # of the last attempt
    last_sent: float | None = None
    sent: int = 0
    failures: int = 0
    given_up: int = 0


RECEIVERS = Notes("receiver", StoredReceiver)

_note = outbox.c
_IS_ROW = [_note[name] == sql.bindparam(f"its_{name}") for name in ("receiver", "subject", "queued")]
_IS_WAITING = _note.identity.is_(None)


def has_receivers(connection: sql.Connection) -> bool:
    """In any process."""
    return bool(_present(connection))


def queue(connection: sql.Connection, is_firm: Mapping[str, bool], has_receiver: bool) -> None:
    """A case that notifies only at this look waits a moment, in case more traffic takes that back."""
    if not (is_firm and (has_receiver or has_receivers(connection))):
        return
    now = time.time()
    for piece in in_pieces(is_firm):
        connection.execute(outbox.delete().where(_is_about(piece), _note.state == NEW))
    rows = [
        {"subject": each, "queued": now, "state": NEW, "due": now + HOLD_SECONDS * (not firm)}
        for each, firm in is_firm.items()
    ]
    upsert(connection, outbox, rows)


def queue_notice(connection: sql.Connection, subject: str, notice: bytes) -> None:
    now = time.time()
    row = {"subject": subject, "queued": now, "state": READY, "due": now, "notice": notice}
    upsert(connection, outbox, [row])


def wake(connection: sql.Connection, case_ids: Collection[str], has_news: bool) -> None:
    """Alertmanager is told soon of a case that is ruled, or that goes on after it was thought over."""
    is_asleep = _note.due.is_(None) if has_news else _note.due.is_not(None)
    waking = outbox.update().where(~_IS_WAITING, is_asleep).values(due=time.time())
    for piece in in_pieces(case_ids):
        connection.execute(waking.where(_is_about(piece)))


def enrol(connection: sql.Connection, receiver: str, stored: StoredReceiver) -> None:
    """A new receiver gets what still waits for any other, so that mending a wrong URL loses nothing."""
    waiting = connection.execute(outbox.select().where(_IS_WAITING, _note.receiver != ANYONE))
    _copy(connection, list({(row.subject, row.queued): row for row in waiting}.values()), [receiver])
    RECEIVERS.put(connection, receiver, stored)


def is_due(connection: sql.Connection, receiver: str) -> bool:
    return connection.execute(_due(receiver).limit(1)).first() is not None


def hand_out(connection: sql.Connection) -> list[StoredCase]:
    """Returns the cases that now count as told, just as they are."""
    receivers = _present(connection)
    # An alert that release 0.2.0 sent to Alertmanager names no receiver.
    firing = connection.execute(outbox.select().where(_note.receiver == ANYONE, ~_IS_WAITING)).all()
    _copy(connection, firing, [name for name, each in receivers.items() if each.is_alertmanager])
    settle(connection, [(row, None) for row in firing])
    rows = connection.execute(_due(ANYONE).limit(_MOST_AT_ONCE)).all()
    found, told = stored_cases(connection, {row.subject for row in rows}), {}
    for row in rows:
        standing = found[row.subject].standing if row.subject in found else None
        if standing and standing.status != "normal" and (standing.has_news or row.state == READY):
            told[standing.id] = row
    for case_id, row in told.items():
        if (standing := found[row.subject].standing).has_news:
            standing.note_sending()
            noted = {name: getattr(standing, name) for name in ("sent", "stage", "is_sent")}
            connection.execute(cases.update().where(cases.c.id == case_id).values(noted))
            case_history.add(connection, [Addition(case_id, "notification", f"{standing.severity:.1f}")])
    _copy(connection, [*told.values(), *(row for row in rows if row.notice)], receivers)
    settle(connection, [(row, None) for row in rows])
    return [found[row.subject] for row in told.values()]


def claim(connection: sql.Connection, receiver: str, limit: int) -> dict[Row, StoredCase | None]:
    """The next rows to send together: some cases, or one notice."""
    _keep_latest(connection, receiver)
    rows = connection.execute(_due(receiver).limit(limit)).all()
    if rows and rows[0].notice:
        return {rows[0]: None}
    rows = [row for row in rows if not row.notice]
    found = stored_cases(connection, {row.subject for row in rows})
    claimed: dict[Row, StoredCase | None] = {
        row: case
        for row in rows
        if (case := found.get(row.subject)) and (row.identity or case.standing.status != "normal")
    }
    settle(connection, [(row, None) for row in rows if row not in claimed])
    return claimed


def settle(connection: sql.Connection, outcomes: Sequence[Outcome]) -> None:
    keys = [
        ({"its_receiver": row.receiver, "its_subject": row.subject, "its_queued": row.queued}, change)
        for row, change in outcomes
    ]
    if gone := [key for key, change in keys if change is None]:
        connection.execute(outbox.delete().where(*_IS_ROW), gone)
    if changes := [key | change for key, change in keys if change]:
        connection.execute(outbox.update().where(*_IS_ROW), changes)


def waiting(connection: sql.Connection, before: float | None = None) -> dict[str, int]:
    """How many rows each receiver has not got yet, of all or of those queued before a time."""
    query = sql.select(_note.receiver, sql.func.count()).where(_IS_WAITING).group_by(_note.receiver)
    return {row[0]: row[1] for row in connection.execute(query.where(_note.queued < (before or 1e18)))}


def is_untidy(connection: sql.Connection) -> bool:
    return bool(waiting(connection, time.time() - GIVE_UP_SECONDS) or _forgotten(connection))


def tidy(connection: sql.Connection) -> Counter[str]:
    """Gives up what has waited too long, and returns how much, by the receiver's name."""
    cut, receivers, given_up = time.time() - GIVE_UP_SECONDS, RECEIVERS.all(connection), Counter[str]()
    for receiver, number in waiting(connection, cut).items():
        if stored := receivers.get(receiver):
            stored.given_up += number
            RECEIVERS.put(connection, receiver, stored)
        given_up[stored.name if stored else "none"] += number
    connection.execute(outbox.delete().where(_IS_WAITING, _note.queued < cut))
    for receiver in _forgotten(connection):
        connection.execute(outbox.delete().where(_note.receiver == receiver, ~_IS_WAITING))
        RECEIVERS.remove(connection, receiver)
    return given_up


def _present(connection: sql.Connection) -> dict[str, StoredReceiver]:
    recently = time.time() - RESTART_SECONDS
    return {name: each for name, each in RECEIVERS.all(connection).items() if each.seen > recently}


def _forgotten(connection: sql.Connection) -> list[str]:
    """Receivers that have been absent for so long that what they missed has been on show for a day."""
    return [name for name, each in RECEIVERS.all(connection).items() if each.seen < time.time() - 2 * DAY]


def _due(receiver: str) -> Any:
    query = outbox.select().where(_note.receiver == receiver, _note.due <= time.time())
    return query.order_by(_note.due, _note.queued)


def _copy(connection: sql.Connection, rows: Sequence[Row], receivers: Collection[str]) -> None:
    ready = [row._asdict() | ({"state": READY} if row.state == NEW else {}) for row in rows]
    upsert(connection, outbox, [row | {"receiver": each} for row in ready for each in receivers])


def _keep_latest(connection: sql.Connection, receiver: str) -> None:
    """A notification tells its whole subject, so the earlier ones are not needed."""
    about = sql.func.coalesce(cases.c.replaced_by, _note.subject).label("about")
    own = sql.select(outbox, about).outerjoin(cases, cases.c.id == _note.subject)
    own = own.where(_note.receiver == receiver).order_by(_note.queued)
    latest = {row.about: row for row in connection.execute(own.where(_IS_WAITING))}
    outdated = {"state": OUTDATED, "due": time.time()}
    for piece in in_pieces(latest):
        rows = connection.execute(own.where(about.in_(piece), _note.state != OUTDATED))
        earlier = [row for row in rows if row != latest[row.about]]
        settle(connection, [(row, outdated if row.identity and row.due else None) for row in earlier])


def _is_about(case_ids: Sequence[str]) -> Any:
    """These cases, or any that they took in."""
    is_meant = cases.c.id.in_(case_ids) | cases.c.replaced_by.in_(case_ids)
    return _note.subject.in_(sql.select(cases.c.id).where(is_meant))
