"""Flows shared out over JetStream, with real consumers on one PostgreSQL."""

import asyncio

import numpy as np
import pytest

from oddflow.data.errors import RecordError
from oddflow.events.flows import Flows
from oddflow.events.home import Home
from oddflow.hunting.demo import demo_site
from oddflow.hunting.hunter import Hunter
from oddflow.runtime.flows.delivery import Delivery
from oddflow.sources.sensors.parser import Reading
from oddflow.transports.broker.connecting import Servers
from oddflow.transports.broker.partitions import Partitions, PartitionSink
from oddflow.transports.packing import check_flows, unpacking
from tests.support import systems
from tests.support.drills import lose_a_partition


@pytest.fixture(scope="module")
def site():
    baseline, day, names = demo_site()
    return Flows.joined([baseline, day]), names


def test_three_consumers_with_one_killed_find_what_one_process_does(tmp_path, site):
    flows, names = site
    (alone := Hunter()).observe(flows, names=names)
    counted, incidents, notified = lose_a_partition(tmp_path, flows, names)
    assert counted == len(flows) and notified and set(notified.values()) == {1}
    expected, found = (
        {(each.host, *each.behaviours) for each in some if each.notify}
        for some in (alone.incidents(), incidents)
    )
    assert len(expected) >= 5 and len(expected - found) <= 1


def test_a_read_is_cut_to_fit_the_broker_and_each_flow_has_one_owner(tmp_path, site):
    (tmp_path / "nats.conf").write_text("max_payload: 100000\n")

    async def parcels():
        async with Servers(urls).connected(print) as broker:
            return PartitionSink(broker, Partitions("flows", 2, Home())).parcels(Reading(*site))

    with systems.jetstream(tmp_path, more=("-c", tmp_path / "nats.conf")) as (urls, _):
        messages = asyncio.run(parcels())
    deliveries = [Delivery.from_bytes(each.body) for each in messages]
    assert max(len(each.body) for each in messages) < 100_000
    assert sorted(Flows.joined([each.flows for each in deliveries]).start) == sorted(site[0].start)
    assert sum(len(each.names) for each in deliveries) == 2 * len(site[1])


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("state", lambda column: column + 100),
        ("state", lambda column: column.astype(np.int64)),
        ("src_ip", lambda column: column[1:]),
        ("start", lambda column: column * np.nan),
        ("src_bytes", lambda column: -1 - column),
        ("id", lambda column: np.full(len(column), b"\xff")),
    ],
)
def test_packed_flows_are_checked(site, name, spoil):
    check_flows(flows := site[0][:10])
    with pytest.raises(RecordError, match="not flows"), unpacking():
        check_flows(Flows(**flows.columns() | {name: spoil(getattr(flows, name))}))
