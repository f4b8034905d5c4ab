"""What a peer is raises or lowers a finding, with no history at all."""

import pytest

from oddflow.events.protocols.dns import Query
from oddflow.events.protocols.http import Http
from oddflow.events.protocols.tls import Certificates, Tls
from oddflow.hunting.demo import RESOLVER, WORKSTATIONS
from tests.support.hunts import (
    HOST,
    NOON,
    PEER,
    about,
    browsing,
    calls,
    events_of,
    inside,
    mixed,
    names_of,
    pipeline_after,
    small_pipeline,
    through,
)


def timer(peer=PEER, port=443, count=20, gap=60):
    return calls("beacon", NOON, [peer] * count, port, gap=gap)


def in_a_capture(attack, *others):
    attacks = attack, *others
    flows = mixed(attack.flows[:0], attacks)
    found = about(
        through(small_pipeline(), flows, names_of(attacks), *events_of(attacks)).incidents(), attack
    )
    return found[0] if found else None


def terms(incident):
    return {term for each in incident.evidence for term in each.scores}


@pytest.mark.parametrize(
    ("term", "port", "kind", "fields"),
    [
        ("obscure name", 443, Tls, {"name": "c2.example"}),
        ("dynamic DNS", 443, Tls, {"name": "made-up-77.duckdns.org"}),
        ("no server name", 443, Tls, {}),
        ("self-signed", 443, Tls, {"subject": "CN=a.example", "issuer": "CN=a.example"}),
        ("stock certificate", 443, Tls, {"subject": "CN=localhost", "issuer": "CN=localhost"}),
        ("wrong port", 80, Tls, {}),
        ("wrong port", 443, Http, {"name": PEER, "method": "get"}),
    ],
)
def test_each_sign_raises_it(term, port, kind, fields):
    plain, marked = in_a_capture(timer(port=port)), in_a_capture(inside(timer(port=port), kind, **fields))
    assert term in terms(marked) - terms(plain) and marked.severity >= plain.severity + 0.5


def test_a_certificate_that_is_logged_apart_is_found_by_its_fingerprint():
    attack = inside(timer(), Tls, certificate="ab12")
    attack.events.append(
        Certificates.filled(
            start=attack.flows.start[:1] + 0.2, certificate="ab12", subject="C=US", issuer="C=US"
        )
    )
    assert "stock certificate" in terms(in_a_capture(attack))


def test_absent_logs_are_no_evidence():
    assert "never looked up" not in terms(in_a_capture(timer()))
    assert "never looked up" in terms(in_a_capture(timer(), browsing()))


def test_a_program_that_calls_one_peer_alone_is_rare():
    attack = inside(timer(port=80), Http, name="c2.example", user_agent="odd/1.0")
    assert "rare client" in terms(in_a_capture(attack, browsing()))


@pytest.mark.parametrize(
    "attack", [inside(timer(), Tls, name="update.googleapis.com"), timer("9.9.9.9", 853), timer("17.1.2.3")]
)
def test_what_is_vouched_for_falls(attack):
    incident = in_a_capture(attack)
    assert incident is None or incident.severity < 5


def test_a_popular_name_that_never_led_to_the_address_vouches_for_nothing():
    claimed, true = (inside(timer(port=80, count=200), Http, name="www.amazon.com") for _ in range(2))
    true.names.append(Query(NOON - 1, HOST, RESOLVER, "www.amazon.com", (PEER,)))
    assert in_a_capture(claimed, browsing()).notify and in_a_capture(true, browsing()) is None


def test_an_upload_unlike_its_host_notifies_wherever_it_goes():
    def upload(host, start, size):
        return inside(
            calls("upload", start, [PEER], 443, sent=size, host=host), Tls, name="content.dropboxapi.com"
        )

    everyone = [upload(host, NOON - 86_400 + at, 2e4) for at, host in enumerate(WORKSTATIONS)]
    attack = upload(HOST, NOON, 6e8)
    [incident] = about(pipeline_after(attack, baseline=everyone).incidents(), attack)
    assert incident.notify and {"popular name", "common peer"} <= terms(incident)
