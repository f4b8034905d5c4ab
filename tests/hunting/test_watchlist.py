from dataclasses import replace

import msgspec
import pytest

from oddflow.events.flows import STATES, Flow, Flows
from oddflow.events.protocols.dns import Query
from oddflow.events.protocols.http import Http
from oddflow.events.protocols.tls import Tls
from oddflow.hunting.watchlist import UNANSWERED
from oddflow.identity.indicators import Feed, Indicators
from oddflow.site_file.reading import SiteFile
from tests.support.hunts import (
    HOST,
    NOON,
    PEER,
    RESOLVER,
    beacon,
    calls,
    inside,
    made_of,
    small_pipeline,
    through,
)

PROXY, REFUSED = "10.1.0.8", STATES.index("REJ")


def watching(*peers):
    pipeline = small_pipeline(cases_per_day=0.01)
    pipeline.use(SiteFile(indicators=Indicators([Feed.of("", "listed in feed.txt", peers)])))
    return pipeline


def hits(attack, pipeline):
    through(pipeline, attack.flows, attack.names, *attack.events)
    return [each for each in pipeline.incidents() if "indicator" in each.behaviours]


def one_flow(source, destination, state=1, sent=90, received=400):
    return made_of("one", HOST, [Flow(NOON, 1, source, 5000, destination, 443, 6, state, sent, received)])


@pytest.mark.parametrize(
    ("contact", "notifies"),
    [
        (one_flow(HOST, PEER), True),
        (one_flow(HOST, PEER, REFUSED, 0, 0), True),
        (one_flow(PEER, HOST), True),
        (one_flow(PEER, HOST, REFUSED, 0, 0), False),
        (one_flow(PEER, HOST, received=0), False),
    ],
)
def test_a_hit_notifies_whatever_the_budget_if_a_home_host_called_or_really_answered(contact, notifies):
    found = hits(contact, pipeline := watching(PEER))
    assert [(each.host, each.peers, each.notify) for each in found] == [(HOST, [PEER], True)] * notifies
    assert pipeline.dropped[UNANSWERED] == (not notifies)


def test_a_name_is_found_in_a_query_a_handshake_and_behind_a_proxy_and_is_the_clients():
    asked = one_flow(HOST, "203.0.113.77")
    asked.names.append(Query(NOON, HOST, RESOLVER, "a.bad.example", (), "nxdomain", "query"))
    greeted = inside(calls("tls", NOON, [PEER], 443), Tls, name="a.bad.example")
    proxied = inside(
        calls("proxied", NOON, [PROXY], 3128), Http, name="a.bad.example", method="connect", onward_port=443
    )
    relayed = inside(calls("relayed", NOON + 1, [PEER], 443, host=PROXY), Tls, name="a.bad.example")
    both = Flows.joined([proxied.flows, relayed.flows])
    proxied = replace(proxied, flows=both, events=proxied.events + relayed.events)
    for attack, peer in ((asked, "bad.example"), (greeted, PEER), (proxied, "a.bad.example")):
        [incident] = hits(attack, watching("bad.example", "10.0.0.0", PROXY, RESOLVER))
        assert (incident.host, incident.peers, incident.notify) == (HOST, [peer], True)
        assert "The indicator bad.example is listed in feed.txt." in incident.summary


def test_a_listed_beacon_is_one_incident_in_any_pieces_and_across_a_restart():
    flows = beacon(NOON + 7 * 3600).flows
    [whole] = through(watching(PEER), flows).incidents()
    assert (whole.behaviours, whole.records) == (["indicator", "beacon"], len(flows))
    pipeline = watching(PEER)
    for piece in flows.pieces(len(flows) // 7):
        saved, pipeline = through(pipeline, piece).to_bytes(), watching(PEER)
        pipeline.restore(saved)
    [pieced] = pipeline.incidents()
    assert msgspec.structs.replace(
        pieced, bytes_sent=0, bytes_received=0, peak=None
    ) == msgspec.structs.replace(whole, bytes_sent=0, bytes_received=0, peak=None)
