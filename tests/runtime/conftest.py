import pytest

from tests.support.workers import Worker


@pytest.fixture
def start(shipped, tmp_path, stack):
    """Starts a worker in this process; those that a test starts share their state."""

    def start(state=tmp_path / "state"):
        worker = Worker(shipped, state)
        stack.callback(worker.database.close)
        return worker

    return start
