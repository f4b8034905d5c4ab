"""An incident begins with what shows it, not with the everyday flows of the same row."""

import pytest

from oddflow.events.flows import STATES, Flow
from tests.support.hunts import HOST, HOUR, NEIGHBOUR, NOON, OTHERS, PEER, START, made_of, pipeline_after

REFUSED = Flow(0, 0, HOST, 5000, NEIGHBOUR, 9100, state=STATES.index("REJ"), src_bytes=0, dst_bytes=0)
CALL = Flow(0, 1, HOST, 5000, PEER, 443, 6, 1, 900, 700)
RETRIES = [REFUSED._replace(start=START + 300 * at) for at in range(1, 280)]  # of a printer that is gone
FLOWS = {
    "long-connection": [
        *(CALL._replace(start=START + hours * HOUR) for hours in (1, 2.7, 22.5)),
        CALL._replace(start=NOON, duration=9 * HOUR),
    ],
    "port-scan": [*RETRIES, *(REFUSED._replace(start=NOON + at, dst_port=1 + at) for at in range(100))],
    "sweep": [*RETRIES, *(REFUSED._replace(start=NOON + at, dst_ip=peer) for at, peer in enumerate(OTHERS))],
}


def found(behaviour, flows):
    incidents = pipeline_after(made_of(behaviour, HOST, flows)).incidents()
    [incident] = (each for each in incidents if each.host == HOST and each.behaviours[0] == behaviour)
    return incident


@pytest.mark.parametrize("behaviour", FLOWS)
def test_it_is_dated_from_its_own_first_flow(behaviour):
    incident = found(behaviour, FLOWS[behaviour])
    assert incident.first_seen.timestamp() == NOON and "from 2026-01-01 12:00 UTC" in incident.summary


def test_a_connection_that_is_opened_again_and_again_is_dated_from_its_first_time():
    flows = [CALL._replace(start=NOON + 3 * HOUR * at, duration=2.5 * HOUR + at) for at in range(4)]
    assert found("long-connection", flows).first_seen.timestamp() == NOON


def test_a_slow_scan_that_ends_in_a_hurry_is_dated_from_its_first_probe():
    times = [*(NOON + 900 * at for at in range(30)), *(NOON + 8 * HOUR + at for at in range(20))]
    flows = [REFUSED._replace(start=time, dst_port=port) for port, time in enumerate(times, 1)]
    assert found("port-scan", flows).first_seen.timestamp() == NOON
