import shutil
import time
from contextlib import suppress

import httpx
import psutil

from oddflow.data import defaults
from tests.support.processes import eventually
from tests.support.traffic import BACKUP, FLOOD, WEB, fit, traffic


def workers_of(server):
    return [child for child in server.process.children() if "spawn_main" in " ".join(child.cmdline())]


def one_client_each(server, stack):
    """A connection to each of two workers. The other one is paused while it is made."""
    clients = []
    for paused in workers_of(server):
        client = stack.enter_context(
            httpx.Client(base_url=server.url, trust_env=False, limits=httpx.Limits(keepalive_expiry=60))
        )
        paused.suspend()
        try:
            # A signal takes effect only when its process next runs, and until then that can still accept.
            eventually(lambda it=paused: it.status() == psutil.STATUS_STOPPED)
            client.get("/healthz", timeout=60)
        finally:
            paused.resume()
        clients.append(client)
    return clients


def test_workers_are_one_service(serve, stack, tmp_path):
    path = shutil.copy(defaults.shipped_bundle(), tmp_path / "model")
    (scratch := tmp_path / "scratch").mkdir()
    server = serve("--workers", 2, "--model", path, env={"TMPDIR": str(scratch)})
    eventually(lambda: server.metric("workers") == 2)
    first, second = clients = one_client_each(server, stack)

    def score(client, record):
        return client.post("/v1/score", json=record).json()

    for _ in range(100):
        incidents = [score(client, FLOOD)["incident"] for client in clients]
    assert server.metric("records_total", verdict="anomaly") == 200
    for client in clients:
        eventually(
            lambda it=client: [each["records"] for each in it.get("/v1/incidents").json()["items"]] == [200]
        )
        assert all(client.get(f"/v1/incidents/{each}").json()["records"] == 200 for each in incidents)

    label = first.post(
        "/v1/feedback", json={"incident": score(second, BACKUP)["incident"], "label": "normal"}
    ).json()
    eventually(lambda: not score(second, BACKUP)["anomaly"])
    second.delete(f"/v1/feedback/{label['id']}").raise_for_status()
    eventually(lambda: score(first, BACKUP)["anomaly"])

    (other := fit(traffic(300))).save(path)
    first.post("/v1/model/reload").raise_for_status()
    eventually(lambda: score(second, WEB)["model"] == other.id)

    path.write_bytes(b"not yet reloaded")
    counted, files, victim = server.metric("records_total"), sorted(scratch.rglob("*")), workers_of(server)[0]
    victim.suspend()
    time.sleep(1)  # so that it dies with the supervisor's ping unanswered
    victim.kill()
    eventually(lambda: len(set(workers_of(server)) - {victim}) == 2, seconds=30)
    replaced = one_client_each(server, stack)
    assert (eventually(lambda: server.metric("records_total")), sorted(scratch.rglob("*"))) == (
        counted,
        files,
    )
    assert [score(client, WEB)["model"] for client in replaced] == [other.id] * 2
    assert server.stop() == 0 and not list(scratch.iterdir())


def test_workers_do_not_outlive_their_parent(serve, tmp_path):
    server = serve("--workers", 2, env={"TMPDIR": str(tmp_path)})
    eventually(lambda: server.metric("workers") == 2)
    workers = workers_of(server)
    server.process.kill()

    def has_ended(worker):
        with suppress(psutil.NoSuchProcess):
            return worker.status() == psutil.STATUS_ZOMBIE
        return True

    assert eventually(lambda: all(map(has_ended, workers)))
