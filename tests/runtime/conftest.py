from itertools import count

import psycopg
import pytest

from tests.support import systems
from tests.support.workers import Worker


@pytest.fixture(scope="module")
def postgres():
    with systems.Postgres() as database:
        yield database.url, count()


@pytest.fixture(params=["sqlite", "postgresql"])
def state(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "state"
    url, numbers = request.getfixturevalue("postgres")
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {(name := f'test_{next(numbers)}')}")
    return f"{url}?options=-csearch_path%3D{name}"


@pytest.fixture
def start(shipped, tmp_path, stack):
    """Starts a worker in this process; those that a test starts share their state."""

    def start(state=tmp_path / "state"):
        worker = Worker(shipped, state)
        stack.callback(worker.database.close)
        return worker

    return start
