"""Quiet forms of attacks. Each notifies only just, so it needs the terms that a loud one can do without."""

import numpy as np
import pytest

from benchmarks.site import generated
from oddflow.events.protocols.http import Http
from oddflow.events.protocols.kerberos import LOGON, Kerberos
from oddflow.events.protocols.smb import Smb
from oddflow.events.protocols.tls import Tls
from oddflow.hunting.demo import FILE_SERVER, RESOLVER, WEB_SERVER
from tests.support.hunts import (
    CONTROLLER,
    HOST,
    HOUR,
    MIDNIGHT,
    NEIGHBOUR,
    NOON,
    OTHERS,
    PEER,
    about,
    beacon,
    browsing,
    calls,
    inside,
    pipeline_after,
)


def _rng():
    return np.random.default_rng(0)


def _few_calls(count, port=443, gap=600):
    return calls("beacon", NOON, [PEER] * count, port, gap=gap)


def _untidy_beacon():
    attack = beacon(period=120)
    gaps = _rng().lognormal(0, 1.3, len(attack.flows))
    attack.flows.start[:] = NOON + 10 * HOUR * np.cumsum(gaps) / gaps.sum()
    return attack


def _tunnel(has_names, **settings):
    attack = generated.dns_tunnel(_rng(), HOST, RESOLVER, NOON, MIDNIGHT - 2 * HOUR, **settings)
    if not has_names:
        attack.names.clear()
    return attack


def _overwriting():
    writes = calls("mass-rewrite", NOON + HOUR, [FILE_SERVER] * 2000, 445, sent=9e4, received=100)
    return inside(writes, Smb, action="write", file=[f"plans\\{at}.docx" for at in range(2000)])


def _logon(host):
    ticket = calls("", NOON - HOUR, [CONTROLLER], 88, host=host)
    return inside(ticket, Kerberos, type=LOGON, user="alice", success=1)


# The attack comes first, and then what else happens that day.
VARIANTS = {
    "a few calls to dynamic DNS": [inside(_few_calls(7), Tls, name="made-up-77.duckdns.org")],
    "a few calls to a self-signed server": [
        inside(_few_calls(7), Tls, name="a.example", subject="CN=a.example", issuer="CN=a.example")
    ],
    "a few calls under a borrowed name": [
        inside(_few_calls(10, 80, HOUR), Http, name="www.amazon.com"),
        browsing(),
    ],
    "a beacon with no rhythm": [_untidy_beacon()],
    "a slow tunnel, in flows alone": [_tunnel(False, period=240, letters=80)],
    "a slow tunnel of shorter names": [_tunnel(True, period=120, letters=40)],
    "a sweep of a dozen addresses": [generated.sweep(_rng(), HOST, OTHERS[:12], NOON)],
    "a scan of fifty ports": [generated.port_scan(_rng(), HOST, NEIGHBOUR, NOON, ports=50)],
    "a short list of passwords, tried at once": [
        generated.guessing(_rng(), PEER, WEB_SERVER, NOON, port=22, tries=30, period=0.3, inbound=True)
    ],
    "a first visit to a colleague's share": [
        calls("lateral-movement", NOON, [NEIGHBOUR], 445, sent=6000, received=9000),
        _logon(NEIGHBOUR),
    ],
    "files overwritten under their own names, by a host with an implant": [_overwriting(), beacon()],
}


@pytest.mark.parametrize("name", VARIANTS)
def test_it_notifies(name):
    attack, *_ = attacks = VARIANTS[name]
    found = about(pipeline_after(*attacks).incidents(), attack)
    assert any(each.notify and attack.kind in each.behaviours for each in found)
