import random
from dataclasses import replace

import numpy as np
import pytest

from oddflow.data.errors import RecordError
from oddflow.events import arrow
from oddflow.events.events import Events
from oddflow.events.flows import Flows
from oddflow.events.protocols.dns import Dns, Query
from oddflow.hunting.demo import demo_site
from tests.support.logs import rows


@pytest.fixture(scope="module")
def events():
    site = demo_site(1_767_225_600)
    queries = Dns.of(
        [*site.queries[:9], Query(5, "::1", "10.0.0.2", "ü.example", ("192.0.2.1", "::7"), "nxdomain")]
    )
    return Events(
        replace(site.flows[:50], start=site.flows.start[:50].round(6)),
        replace(queries, start=queries.start.round()),
    )


def test_events_come_back_as_they_went(events):
    assert list(map(rows, arrow.from_bytes(arrow.to_bytes(events)).tables)) == list(map(rows, events.tables))


@pytest.mark.parametrize(
    ("kind", "name", "spoil"),
    [
        (Flows, "state", lambda column: column + 100),
        (Flows, "start", lambda column: -column),
        (Flows, "src_bytes", lambda column: -1 - column),
        (Dns, "answers", lambda column: np.fromiter([("nowhere",)] * len(column), object)),
        (Dns, "name", lambda column: column * 5000),
    ],
)
def test_what_another_process_sent_is_checked(events, kind, name, spoil):
    table = replace(events[kind], **{name: spoil(getattr(events[kind], name))})
    with pytest.raises(RecordError, match="not events"):
        arrow.from_bytes(arrow.to_bytes(Events(table)))


def test_damaged_bytes_are_read_or_refused(events):
    content, chance, refused = arrow.to_bytes(events), random.Random(0), 0
    for _ in range(300):
        damaged = bytearray(content)
        damaged[chance.randrange(2500)] = chance.randrange(256)
        try:
            arrow.from_bytes(bytes(damaged))
        except RecordError:
            refused += 1
    assert refused > 30
