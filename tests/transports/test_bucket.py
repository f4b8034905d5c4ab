"""`--events s3://...`, on a real S3 server."""

import json

import pytest

from benchmarks.site.writing import conn_header, conn_lines
from oddflow.data.errors import OddflowError
from oddflow.store import event_keeping
from oddflow.store.event_files import EventFolder
from tests.support import systems
from tests.support.following import flow_count, incidents_of, judged
from tests.support.hunts import DAY, HOST, NOON, START, about, beacon, calls, mixed, quiet_day
from tests.support.kept import KeptSite
from tests.support.processes import eventually
from tests.support.traffic import FLOOD


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with systems.S3(tmp_path_factory.mktemp("bucket")) as server:
        yield server


def has_secret(text):
    return any(each in text for each in (systems.S3.KEY, systems.S3.SECRET, "secret%2Fword"))


def test_events_are_merged_searched_learnt_from_and_let_go(s3, shipped, tmp_path, stack):
    kept = KeptSite(shipped, tmp_path, s3.url)
    stack.callback(kept.database.close)
    for piece in quiet_day(START - DAY).pieces(300):
        kept.take(piece).keeper.merge()
    assert len(kept.folder.names()) < event_keeping.MERGED_AT_ONCE + 2
    kept.take(mixed(quiet_day(), [attack := beacon()]))
    [incident] = about(kept.pipeline.incidents(), attack)
    assert kept.events(address="0.0.0.0/0", limit=1).total == kept.pipeline.flows > 10_000
    assert len(quiet_day()) < len(kept.material().draw(0).ordinary.flows) <= 2 * len(quiet_day())

    kept.take(last := quiet_day(START + 3 * DAY)).expire(days=1.5)
    assert {each["id"] for each in kept.events(incident.id).items} == attack.ids
    assert kept.events(limit=1).total == len(last) + len(attack.ids)
    assert sorted(kept.folder.names()) == sorted(each.name for each in kept.keeper.files())

    damaged, *others = kept.keeper.files()
    kept.folder.put(damaged.name, b"PAR1")
    assert kept.events().unreadable == damaged.rows
    kept.expire(size=1)  # a damaged file does not hold that up
    assert others and damaged.name not in kept.folder.names()


def test_no_error_shows_a_credential(s3):
    for url in (s3.url.replace("%2F", "/"), s3.url.replace("secret%2F", "12/"), f"{s3.url}&wrong=1"):
        with pytest.raises(OddflowError) as refusal:
            EventFolder.within(url, "state")
        assert "word" not in str(refusal.value)
    with pytest.raises(OSError, match="SIGNATURE_DOES_NOT_MATCH") as refusal:
        EventFolder.within(s3.url.replace("@", "-old@"), "state").put("file", b"content")
    assert not has_secret(str(refusal.value))


def test_two_replicas_go_on_while_their_bucket_hangs_and_lose_nothing(s3, serve, stack, tmp_path):
    (site := tmp_path / "site.toml").write_text('indicators = ["feed.txt"]\n')
    (feed := tmp_path / "feed.txt").write_text("# nothing yet\n")
    database, posted = stack.enter_context(systems.Postgres()), set()
    first = serve("--site", site, "--events", s3.url, state=database.url)
    second = serve("--site", site, "--events", "s3://events/site", state=database.url, env=s3.variables)

    def post(attack):
        posted.update(attack.ids)
        second.http.post(
            "/v1/flows", content=conn_header() + "".join(conn_lines(attack.flows))
        ).raise_for_status()
        judged(second, len(posted))

    def kept():
        return sorted(each["id"] for each in second.get("/v1/events", limit=1000)["items"])

    post(early := calls("early", NOON - DAY, ["203.0.113.7"] * 2, 443))
    eventually(lambda: kept() == sorted(early.ids))

    with s3.hanging():
        post(beacon())
        eventually(lambda: incidents_of(second, host=HOST, behaviour="beacon"))
        assert (
            second.score(FLOOD | {"context": None})["anomaly"] and second.metric("event_store_failing") == 1
        )
        assert second.get("/v1/events")["unreadable"] >= len(early.ids)
        feed.write_text("203.0.113.7\n")
        assert first.stop() == 0  # what waits in its memory moves to the database, and the other takes over
        post(calls("late", NOON + DAY, ["203.0.113.8"] * 3, 443))
        status = second.get("/v1/status")["events"]
        assert "does not answer" in status["problem"] and status["count"] == len(early.ids)
        assert status["waiting"] == second.metric("events_waiting") == len(posted - early.ids)

    eventually(lambda: not second.metric("event_store_failing"))
    assert kept() == sorted(posted) and flow_count(second) == len(posted)
    assert second.metric("events_waiting") == second.metric("events_lost_total") == 0
    [hit] = eventually(lambda: incidents_of(second, behaviour="indicator"))
    assert set(hit.record_ids) == early.ids
    assert not has_secret(first.log + second.log + json.dumps(status) + second.http.get("/metrics").text)
