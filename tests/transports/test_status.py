"""What `/v1/status` says of the input."""

from tests.support.traffic import traffic, zeek_log


def scores_records(server):
    return server.get("/v1/status")["scores_records"]


def test_a_service_that_gets_flows_scores_records_from_its_first_real_one_on(serve):
    server, [record] = serve(), traffic(1)
    assert scores_records(server)
    server.http.post("/v1/flows", content=zeek_log(range(5))).raise_for_status()
    server.score(record | {"synthetic": True})
    assert not scores_records(server)
    server.score(record | {"synthetic": False})
    assert scores_records(server)
    server.stop()
    assert scores_records(serve())
