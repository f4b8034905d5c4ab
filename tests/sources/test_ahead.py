import os
import threading
from itertools import count, islice

import pytest

from oddflow.sources.ahead import ITEMS_AHEAD, read_ahead


@pytest.fixture(params=[1, 3])
def cores(request, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(request.param))


def test_items_and_errors_come_in_order(cores):
    def failing():
        yield "last"
        raise ValueError("damaged")

    lengths, taken = [0, 50, 1, 0, 20, 3], []
    with pytest.raises(ValueError, match="damaged"):
        taken.extend(read_ahead([*(iter(range(each)) for each in lengths), failing(), iter(["never"])]))
    assert taken == [*(at for each in lengths for at in range(each)), "last"]


def test_it_reads_only_a_little_ahead_and_leaves_no_thread(cores):
    before, streams = set(threading.enumerate()), [count() for _ in range(5)]
    items = read_ahead(streams)
    assert list(islice(items, 3)) == [0, 1, 2]
    items.close()
    assert set(threading.enumerate()) <= before
    read = list(map(next, streams))
    assert max(read) <= 3 + ITEMS_AHEAD and read[3:] == [0, 0]
