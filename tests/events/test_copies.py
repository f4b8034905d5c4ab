import pytest

from oddflow.events import copies
from oddflow.events.copies import Copies
from oddflow.events.flows import POSTED, Flow, Flows

CALL = Flow(1_700_000_000.031, 1, "10.0.0.1", 5000, "192.0.2.1", 443, id="C1")


@pytest.mark.parametrize(
    ("change", "is_copy"),
    [
        ({}, True),
        ({"id": ""}, True),
        ({"id": "77", "sensor": 1, "start": CALL.start + 0.001}, True),
        ({"src_ip": CALL.dst_ip, "src_port": 443, "dst_ip": CALL.src_ip, "dst_port": 5000}, True),
        ({"id": "C2"}, False),
        ({"start": CALL.start + 0.002}, False),
        ({"src_port": 5001}, False),
        ({"sensor": POSTED}, False),
    ],
)
def test_what_is_a_copy(change, is_copy):
    together, apart = Copies(), Copies()
    assert together.among(Flows.of([CALL, CALL._replace(**change)])).tolist() == [False, is_copy]
    assert [apart.among(Flows.of([each])).item() for each in (CALL, CALL._replace(**change))] == [
        False,
        is_copy,
    ]


def test_the_latest_are_remembered_across_a_restart(monkeypatch):
    monkeypatch.setattr(copies, "REMEMBERED", 800)
    flows, first, second = (
        Flows.of([CALL._replace(start=CALL.start + at) for at in range(3000)]),
        Copies(),
        Copies(),
    )
    assert not first.among(flows).any()
    second.restore(first.saved())
    assert second.among(flows[-700:]).all() and not second.among(flows[:100]).any()
