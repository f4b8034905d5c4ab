from contextlib import closing, contextmanager

import pytest

from oddflow.data.errors import BusyError, StorageError
from oddflow.store import journal as journal_module
from oddflow.store.database import Database
from oddflow.store.journal import Entry, Journal, Mark
from oddflow.store.lease import Lease, LeaseLostError
from oddflow.store.store import Store
from oddflow.triage.encoded import EncodedSpace


@pytest.fixture
def store(tmp_path, shipped):
    with closing(Database(str(tmp_path))) as database:
        database.prepare()
        yield Store(database, EncodedSpace(shipped))


def test_a_full_journal_takes_no_more(store):
    with store.writing() as connection:
        marks = [Journal("a").append(connection, Entry(b"x", 6), {}, most_waiting=10) for _ in range(2)]
        with pytest.raises(BusyError):
            Journal("a").append(connection, Entry(b"x", 6), {}, most_waiting=10)
        assert marks == [Mark(1, 6), Mark(2, 12)] and Journal("another").after(connection, Mark()) == []


@pytest.mark.parametrize("transactions", range(5))
def test_a_snapshot_that_is_cut_short_leaves_the_one_before_and_its_entries(store, monkeypatch, transactions):
    monkeypatch.setattr(journal_module, "PART_BYTES", 4)
    journal, allowed = Journal("a"), iter(range(transactions))

    @contextmanager
    def failing():
        if next(allowed, None) is None:
            raise StorageError("cut short")
        with store.writing() as connection:
            yield connection

    with store.writing() as connection:
        first, second = (journal.append(connection, Entry(body, 1), {}, 10) for body in (b"first", b"second"))
    journal.put_snapshot(store.writing, first, b"the old one")
    with pytest.raises(StorageError):
        journal.put_snapshot(failing, second, b"the new one")
    with store.writing() as connection:
        assert journal.snapshot(connection) == (first, b"the old one")
        assert journal.after(connection, first) == [(second, b"second")]
    journal.put_snapshot(store.writing, second, b"new")
    with store.writing() as connection:
        assert journal.snapshot(connection) == (second, b"new") and not journal.after(connection, first)


def test_a_job_has_one_owner_and_an_ousted_one_cannot_write(store):
    first, second = Lease(store, "job"), Lease(store, "job")
    assert first.take() and not second.take()
    first.release()  # as when its connection to the database is cut
    assert second.take()
    with pytest.raises(LeaseLostError), first.writing():
        pass
    second.release()
