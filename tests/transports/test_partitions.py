"""Flows shared out over JetStream, with real consumers on one PostgreSQL."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from oddflow.events.flows import Flows
from oddflow.hunting.demo import demo_site
from oddflow.runtime.flows.pooling import Pool
from oddflow.runtime.settings import Settings
from oddflow.store.lease import Lease
from tests.support.drills import lose_a_partition
from tests.support.hunts import small_pipeline, through


@pytest.fixture(scope="module")
def site():
    baseline, day, names = demo_site()
    return Flows.joined([baseline, day]), names


def test_three_consumers_with_one_killed_find_what_one_process_does(tmp_path, site):
    flows, names = site
    alone = through(small_pipeline(), flows, names)
    counted, incidents, notified = lose_a_partition(tmp_path, flows, names)
    assert counted == len(flows) and notified and set(notified.values()) == {1}
    expected, found = (
        {(each.host, *each.behaviours) for each in some if each.notify}
        for some in (alone.incidents(), incidents)
    )
    assert len(expected) >= 5 and found == expected


def test_partitions_share_one_budget(kept):
    def pool(index):
        lease = Lease(kept.store, str(index))
        assert lease.take()
        own = Pool(Settings(None, partition=(index, 2)), lease, asyncio.Event())(
            86_400.0, {f"i-{index}": 8.0}
        )
        lease.release()
        return own

    with ThreadPoolExecutor() as threads:
        assert list(threads.map(pool, range(2))) == [{"i-0": 8.0, "i-1": 8.0}] * 2
