import time

import pytest


@pytest.fixture
def later(monkeypatch):
    """Stops the clock. It then moves only by the seconds that this is called with."""
    now = [float(int(time.time()))]
    monkeypatch.setattr(time, "time", lambda: now[0])

    def advance(seconds):
        now[0] += seconds

    return advance
