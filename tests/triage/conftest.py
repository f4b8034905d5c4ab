import pytest

from oddflow.engine import Engine, Policy


@pytest.fixture
def engine(shipped):
    return Engine(shipped, Policy(frozen=True))
