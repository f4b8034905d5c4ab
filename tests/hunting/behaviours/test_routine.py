"""What is routine is no attack, with a baseline or without."""

import pytest

from oddflow.events.flows import ICMP, STATES, UDP, Flow
from oddflow.events.protocols.dce_rpc import DceRpc
from tests.support.hunts import (
    CONTROLLER,
    HOST,
    NEIGHBOUR,
    NOON,
    OTHERS,
    PEER,
    START,
    about,
    calls,
    events_of,
    inside,
    made_of,
    mixed,
    pipeline_after,
    quiet_day,
    small_pipeline,
    through,
)

PLC = "10.1.3.2"


def _resets():
    reset = Flow(0, 0, PLC, 102, HOST, 0, state=STATES.index("RSTOS0"), src_bytes=2, dst_bytes=0)
    return made_of("", PLC, [reset._replace(start=NOON + at, dst_port=50_000 + at) for at in range(2000)])


ROUTINES = {
    "a controller's Kerberos and SMB": [
        calls("", NOON + port, [CONTROLLER] * 400, port, gap=20, sent=1600) for port in (88, 445)
    ],
    "UPnP": [calls("", NOON, [NEIGHBOUR] * 200, 49152, gap=180, sent=700)],
    "SNMP polling": [calls("", NOON, OTHERS[:40] * 30, 161, gap=7, sent=60, received=0, protocol=UDP)],
    "Modbus polling": [calls("", NOON, [PLC] * 5000, 502, gap=2, sent=12, received=30)],
    "a PLC's resets": [_resets()],
    "mail polling": [calls("", NOON, [PEER] * 300, 993, gap=120, sent=1200, received=4000)],
    "one ping, sampled": [made_of("", HOST, [Flow(NOON, 1, HOST, 8, PEER, 0, ICMP, 1, 8000, 0, 1000, 0)])],
    "a push service": [calls("", START + 9e3, [PEER], 5228, seconds=7e4)],
    "a video call": [calls("", NOON, [PEER], 8801, sent=7e8, received=7e7, protocol=UDP, seconds=3500)],
    "controllers that replicate": [
        inside(
            calls("", NOON + at, [peer] * 20, 49668, gap=900, host=host),
            DceRpc,
            endpoint="drsuapi",
            operation="DRSGetNCChanges",
        )
        for at, (host, peer) in enumerate([(CONTROLLER, "10.1.0.6"), ("10.1.0.6", CONTROLLER)])
    ],
}


@pytest.mark.parametrize("name", ROUTINES)
def test_it_does_not_notify(name):
    routines = ROUTINES[name]
    at_first_sight = through(small_pipeline(), mixed(quiet_day(START), routines), (), *events_of(routines))
    for pipeline in (at_first_sight, pipeline_after(*routines)):
        assert not [each.summary for each in pipeline.incidents() if each.notify]


def test_a_quiet_night_is_no_history():
    night = calls("", START, ["192.0.2.123"] * 36, 123, gap=1000, sent=48, received=48, protocol=UDP)
    morning = calls("", START + 36_000, [f"198.{at}.1.1" for at in range(200)], 443, gap=20, sent=2500)
    application = calls("", START + 36_001, [PEER] * 40, 443, gap=600)
    [incident] = about(
        through(small_pipeline(), mixed(night.flows, [morning, application])).incidents(), application
    )
    assert not incident.notify and "too short to say" in incident.summary


def test_a_connection_as_old_as_the_log_is_not_new_for_being_logged_late():
    lasting = calls("", START + 60, [PEER], 443, seconds=80_000)
    [incident] = about(
        through(through(small_pipeline(), quiet_day(START)), lasting.flows).incidents(), lasting
    )
    assert "too short to say" in incident.summary and incident.evidence[0].scores["new peer"] < 0.5
