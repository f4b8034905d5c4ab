"""What is routine is no attack, with a baseline or without."""

import pytest

from oddflow.events.flows import ICMP, STATES, UDP, Flow
from oddflow.events.protocols.alerts import Alerts
from oddflow.events.protocols.dce_rpc import DceRpc
from oddflow.events.protocols.tls import Tls
from oddflow.hunting.demo import RESOLVER, WEB_SERVER, WORKSTATIONS
from tests.support.hunts import (
    CONTROLLER,
    HOST,
    HOUR,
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

PLC, SERVER, SECOND_CONTROLLER = "10.1.3.2", "10.1.3.3", "10.1.0.6"


def _resets():
    reset = Flow(0, 0, PLC, 102, HOST, 0, state=STATES.index("RSTOS0"), src_bytes=2, dst_bytes=0)
    return made_of("", PLC, [reset._replace(start=NOON + at, dst_port=50_000 + at) for at in range(2000)])


def _media():
    stream = Flow(0, 60, HOST, 5004, SERVER, 0, UDP, STATES.index("S0"), 6e5, 0, 3000, 0)
    return made_of(
        "", HOST, [stream._replace(start=NOON + 300 * at, dst_port=16_384 + 2 * at) for at in range(40)]
    )


def _tickets(start, controller):
    return calls("", start, [controller], 88, sent=1600, received=1800)


def _replication(start, host, peer):
    requests = calls("", start, [peer] * 20, 49668, gap=900, host=host)
    return inside(requests, DceRpc, endpoint="drsuapi", operation="DRSGetNCChanges")


def _noisy_signature(start, host):
    return inside(calls("", start, [PEER], 443, host=host), Alerts, signature="POLICY old TLS", priority=1)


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
        _replication(NOON, CONTROLLER, SECOND_CONTROLLER),
        _replication(NOON + 1, SECOND_CONTROLLER, CONTROLLER),
    ],
    "a first call on a controller": [
        _tickets(NOON, CONTROLLER),
        calls("", NOON + 1, [CONTROLLER], 135, sent=6000),
    ],
    "a new terminal server": [
        calls("", NOON + 60 * at, [SERVER], 3389, sent=3e4, received=9e5, host=host)
        for at, host in enumerate(WORKSTATIONS)
    ],
    "an updater with a known name": [
        inside(calls("", NOON, [PEER] * 22, 443, gap=1800), Tls, name="handbrake.fr")
    ],
    "a resolver that passes on long queries": [
        calls("", NOON, [PEER] * 1500, 53, gap=20, sent=810, host=RESOLVER, protocol=UDP)
    ],
    "one-way media, to a port for each call": [_media()],
    "a short run of a gadget's reports to its vendor": [calls("", NOON, ["17.1.2.3"] * 40, 8883, gap=20)],
    "a short run of health checks": [calls("", NOON, [SERVER] * 40, 7000, gap=20, sent=40, received=60)],
    "a long run of health checks": [calls("", NOON, [SERVER] * 200, 7000, gap=30, sent=40, received=60)],
    "the Internet's guessers": [
        calls("", NOON + at, [WEB_SERVER] * 150, 22, gap=10, sent=1300, host=f"203.0.{at}.9")
        for at in range(4)
    ],
    "a signature that most hosts set off, beside a host's other routine": [
        *(_noisy_signature(NOON - 3 * HOUR + at, host) for at, host in enumerate(OTHERS[:30])),
        _noisy_signature(NOON, HOST),
        _media(),
    ],
}
# After a baseline, this would be a host that was never a controller.
EARLY_REPLICATION = [
    _replication(START + 60, SECOND_CONTROLLER, CONTROLLER),
    _tickets(START + 1.5 * HOUR, SECOND_CONTROLLER),
]


def at_first_sight(*routines):
    return through(small_pipeline(), mixed(quiet_day(START), routines), (), *events_of(routines))


def notifying(pipeline):
    return [each.summary for each in pipeline.incidents() if each.notify]


@pytest.mark.parametrize("name", ROUTINES)
@pytest.mark.parametrize("hunt", [at_first_sight, pipeline_after])
def test_it_does_not_notify(name, hunt):
    assert not notifying(hunt(*ROUTINES[name]))


def test_a_controller_may_replicate_before_it_is_first_seen_to_serve():
    assert not notifying(at_first_sight(*EARLY_REPLICATION))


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
