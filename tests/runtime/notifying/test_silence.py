import asyncio
import time
from pathlib import Path

import httpx
import pytest

from oddflow.runtime.flows.following import HEARD
from oddflow.runtime.notifying.silence import UNWATCHED_SECONDS, SilenceWatch
from oddflow.runtime.settings import Settings
from oddflow.store.journal import ARRIVALS, Arrivals
from tests.support.processes import eventually
from tests.support.receivers import alertmanager, alerts_in, deliver, scripted
from tests.support.traffic import zeek_log

LIMIT = 900


def hear(worker, followed=None):
    with worker.store.writing() as connection:
        ARRIVALS.put(connection, "main", Arrivals(received=time.time()))
        if followed:
            HEARD.put(connection, followed, time.time())


def watch(worker, *followed, **settings):
    return SilenceWatch(Settings(None, follow=list(map(Path, followed)), **settings), worker.sync)


@pytest.fixture
def hook():
    with scripted() as started:
        yield started


@pytest.fixture
def after(hook, later):
    """What the webhook is newly told once so many seconds have passed."""

    def told(seconds, worker, *watches, also=()):
        later(seconds)
        hook.bodies.clear()
        deliver([hook.url, *also], worker)
        for each in watches:
            asyncio.run(each.check())
        deliver([hook.url, *also], worker)
        return [(each["labels"]["source"], each["status"]) for each in alerts_in(hook.bodies)]

    return told


def test_silence_is_told_once_by_several_replicas_and_across_a_restart_and_so_is_its_end(
    start, state, after, tmp_path
):
    first, second = start(state), start(state)
    watches = watch(first), watch(second)
    with alertmanager(tmp_path) as url:
        assert after(2 * LIMIT, first, *watches) == []  # no sensor has ever spoken
        hear(first)
        assert after(LIMIT - 5, first, *watches) == []
        assert after(10, first, *watches, also=[url]) == [("the sensors", "firing")]
        [alert] = httpx.get(url, trust_env=False).json()
        assert alert["labels"]["alertname"] == "OddflowSilence"
        assert "Nothing has come from the sensors for 15 minutes" in alert["annotations"]["summary"]
        watches = watch(first), watch(second)
        assert after(2 * LIMIT, second, *watches) == []
        hear(second)
        assert after(5, second, *watches) == [("the sensors", "resolved")]
        assert after(5, first, *watches) == []


def test_each_followed_log_is_watched_by_itself(start, after):
    worker = start()
    watches = watch(worker, "/a", "/b"), watch(worker)
    hear(worker, "/a")
    assert after(LIMIT - 5, worker, *watches) == []
    hear(worker, "/b")
    assert after(10, worker, *watches) == [("/a", "firing")]
    assert after(LIMIT, worker, *watches) == [("/b", "firing")]
    assert after(UNWATCHED_SECONDS, worker, *watches) == []
    without_b = watch(worker, "/a")
    assert after(UNWATCHED_SECONDS + 1, worker, without_b) == [("/b", "resolved")]


def test_it_is_no_silence_if_oddflow_was_not_listening_or_is_not_to_tell(start, after, later):
    worker = start()
    hear(worker)
    later(10 * LIMIT)
    started, off = watch(worker), watch(worker, silence_minutes=0)
    assert after(5, worker, started) == []
    later(10 * LIMIT)
    worker.sync.failing = True
    asyncio.run(started.check())
    worker.sync.failing = False
    assert after(5, worker, started) == after(2 * LIMIT, worker, off) == []


def test_a_service_tells_of_a_log_that_stops_and_starts_again(serve, hook, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    with alertmanager(tmp_path) as url:
        server = serve(
            "--follow",
            logs,
            "--workers",
            2,
            "--silence-minutes",
            0.05,
            "--webhook",
            hook.url,
            "--webhook",
            url,
        )

        def firing():
            return {each["labels"]["since"] for each in httpx.get(url, trust_env=False).json()}

        [since] = eventually(firing)
        assert (
            server.get("/v1/status")["silent_sources"] == [str(logs)] and server.metric("silent_sources") == 1
        )
        eventually(lambda: hook.bodies)
        (logs / "conn.log").write_text(zeek_log(range(100)))
        eventually(lambda: since not in firing() and len(hook.bodies) > 1)
    began, ended = alerts_in(hook.bodies)[:2]
    assert (began["status"], began["labels"]["source"], began["labels"]["since"]) == (
        "firing",
        str(logs),
        since,
    )
    assert (began["fingerprint"], "resolved") == (ended["fingerprint"], ended["status"]) or (
        ended["labels"]["since"] > since  # on a slow machine, the next silence stood for the return
    )
