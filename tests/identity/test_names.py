"""Whose name a peer has, and who is behind a proxy or a resolver."""

import numpy as np

from oddflow.events.protocols.dns import Query
from oddflow.events.protocols.http import Http
from oddflow.events.protocols.tls import Tls
from oddflow.hunting.demo import RESOLVER
from oddflow.hunting.hunter import RELAYED
from tests.support.hunts import (
    HOST,
    NEIGHBOUR,
    NOON,
    PEER,
    about,
    calls,
    examples,
    inside,
    made_of,
    pipeline_after,
    through,
)

PROXY = "10.1.0.3"


def timer(peer=PEER, port=443, start=NOON, **settings):
    return calls("beacon", start, [peer] * 60, port, gap=120, **settings)


def names_of(attack, *others):
    [incident] = about(pipeline_after(attack, *others).incidents(), attack)
    return set(incident.names.values())


def test_the_connections_own_name_goes_before_dns():
    attack, visit = (
        inside(timer(), Tls, name="c2.example"),
        inside(calls("", NOON + 7, [PEER], 443), Tls, name="slack.com"),
    )
    visit.flows.src_port[:] = visit.events[0].src_port[:] = 999
    attack.names.append(Query(NOON - 5, HOST, RESOLVER, "slack.com", (PEER,)))
    [incident] = about(pipeline_after(attack, visit).incidents(), attack)
    assert (incident.names, incident.records, incident.notify) == ({PEER: "c2.example"}, 60, True)


def test_only_the_clients_own_answers_name_a_peer():
    own, others = timer(), timer()
    own.names.append(Query(NOON - 5, HOST, RESOLVER, "c2.example", (PEER,)))
    others.names.append(Query(NOON - 5, NEIGHBOUR, RESOLVER, "c2.example", (PEER,)))
    assert (names_of(own), names_of(others)) == ({"c2.example"}, set())


def test_what_goes_through_a_proxy_is_its_clients():
    asked = inside(timer(PROXY, 3128), Http, name="c2.example", method="connect", onward_port=443, status=200)
    passed_on = inside(timer(start=NOON + 0.05, host=PROXY), Tls, name="c2.example")
    own = inside(timer("203.0.113.60", start=NOON + 9, host=PROXY), Tls, name="own.example")
    pipeline = pipeline_after(inside(asked, Tls, name="c2.example"), passed_on, own)
    found = {(each.host, *each.peers, *each.ports) for each in pipeline.incidents() if each.notify}
    assert found == {(HOST, "c2.example", 443), (PROXY, "203.0.113.60", 443)}
    assert pipeline.dropped[RELAYED] == 60 and pipeline.profiles(PROXY)[0].roles == ["proxy"]


def test_a_query_is_the_clients_and_not_the_resolvers():
    attack = examples()["GeneratedNames"]
    passed_on = [
        each._replace(start=each.start + 0.01, src_ip=RESOLVER, dst_ip="192.0.2.53") for each in attack.names
    ]
    relay = made_of("", RESOLVER, [], passed_on)
    assert [each.host for each in pipeline_after(attack, relay).incidents() if each.notify] == [HOST]
    assert [each.host for each in pipeline_after(relay).incidents() if each.notify] == [RESOLVER]


def test_names_are_the_same_whether_they_come_first_or_with_their_flows():
    attack, pipeline = inside(timer(), Tls, name="c2.example"), pipeline_after()
    attack.flows.start[:] = attack.events[0].start[:] = NOON + 13 * 3600 + 120 * np.arange(60)
    through(pipeline, attack.flows[:0], (), *attack.events)
    [incident] = about(through(pipeline, attack.flows).incidents(), attack)
    assert (incident.names, incident.records) == ({PEER: "c2.example"}, 60)
