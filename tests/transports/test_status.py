"""What `/v1/status` says of the input."""

from oddflow.runtime.flows.following import NO_EVENT, NO_LOG
from tests.support.following import judged
from tests.support.processes import eventually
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


def followed(server):
    return server.get("/v1/status")["flows"]["followed"]


def test_skipped_rows_are_told_with_their_file_line_and_cause(serve, tmp_path):
    log = tmp_path / "conn.log"
    log.write_text(zeek_log(range(3)) + zeek_log([3], header=False).replace("192.0.2.", "nobody"))
    server = serve("--follow", log)
    judged(server, 3)
    server.http.post("/v1/flows", content=log.read_bytes()).raise_for_status()
    flows = server.get("/v1/status")["flows"]
    posted, read = flows["causes"]
    assert read.startswith(f"{log}: line 7: ") and "id.orig_h" in read and flows["skipped"]["bad rows"] == 2
    assert posted == read.replace(str(log), "A request from 127.0.0.1")
    assert flows["followed"][0]["problem"] is None


def test_a_file_that_is_no_sensors_log_is_a_problem_until_it_gives_an_event(serve, tmp_path):
    log, empty, foreign = tmp_path / "syslog", tmp_path / "empty", tmp_path / "foreign"
    empty.mkdir(), foreign.mkdir()
    for path in (log, foreign / "syslog"):
        path.write_text("Jan  4 15:00:01 gateway cron[12]: session opened for user root\n")
    options = [word for path in (log, empty, foreign, tmp_path / "absent") for word in ("--follow", path)]
    server = serve(*options)
    eventually(lambda: all(each["problem"] for each in followed(server)))
    assert followed(server)[0]["problem"] == NO_EVENT
    assert [each["is_awaited"] for each in followed(server)] == [False, True, False, False]
    server.stop()

    (empty / "conn.log").write_text(zeek_log(range(3)))
    server = serve(*options)
    judged(server, 3)
    assert [each["problem"] for each in followed(server)[:2]] == [NO_EVENT, None]
    log.write_text(zeek_log(range(3, 6)))
    (empty / "conn.log").unlink()
    eventually(lambda: [each["problem"] for each in followed(server)[:2]] == [None, NO_LOG])
    assert not followed(server)[1]["is_awaited"]
