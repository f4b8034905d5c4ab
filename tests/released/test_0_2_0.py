"""Bundles, state and a position that release 0.2.0 wrote; 0.2.0/write.py says how."""

import json
import lzma
from collections import Counter
from pathlib import Path

import msgspec
import pytest

from oddflow.engine import Engine, Policy
from oddflow.events import arrow
from oddflow.events.events import Events
from oddflow.model.bundle import Bundle
from tests.released.opening import same_verdicts, state_from
from tests.support.following import judged, trained
from tests.support.logs import saved
from tests.support.mocks import receiver
from tests.support.processes import eventually, oddflow
from tests.support.traffic import batch_of, zeek_log

RELEASED = Path(__file__).parent / "0.2.0"
UNPAIRED = 26  # of the connections in netflow.csv, whose records still waited


def released(name):
    content = lzma.decompress((RELEASED / f"{name}.xz").read_bytes())
    return json.loads(content) if name.endswith(".json") else content


def test_its_bundle_gives_the_same_verdicts():
    theirs, engine = released("verdicts.json"), Engine(Bundle.load(RELEASED / "zeek.bundle"), Policy())
    same_verdicts(msgspec.to_builtins(engine.judge(batch_of(theirs["records"]))), theirs["verdicts"])


def test_its_position_is_taken_up_with_what_it_had_not_sent(serve, tmp_path):
    (tmp_path / "at").write_text(json.dumps(released("position.json")))
    (tmp_path / "conn.log").write_text(zeek_log(range(1100)))
    server = serve()
    oddflow("watch", tmp_path / "conn.log", "--url", server.url, "--position", tmp_path / "at", "--once")
    kept = server.get("/v1/events", limit=1000, order="oldest")["items"]
    assert [int(each["id"][1:]) for each in kept] == list(range(800, 1100))


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_its_state_opens_whole(database, serve, stack, tmp_path):
    theirs, logs, state = (
        released(f"{database}.json"),
        released("logs.json"),
        state_from(database, released, tmp_path, stack),
    )
    folder = tmp_path / "moved logs"
    for name, text in logs["files"].items():
        saved(folder / name, text)
    url, posts = stack.enter_context(receiver(0))
    server = serve("--follow", folder, "--learn-hours", 20, "--budget", 0.05, "--webhook", url, state=state)
    eventually(lambda: server.get("/v1/status")["flows"]["unpaired"])
    server.http.post(
        "/v1/flows", content=arrow.to_bytes(Events(is_last=True)), headers={"content-type": arrow.MEDIA_TYPE}
    )
    assert judged(server, count := theirs["flows"] + theirs["waiting"] + UNPAIRED) == count

    now = {each["id"]: each for each in server.get("/v1/incidents", limit=5000)["items"]}
    notifying = {now[each["id"]]["case"] for each in theirs["incidents"] if each["notify"]}
    for before in theirs["incidents"]:
        after = now[before["id"]]
        assert [after[name] for name in ("status", "feedback", "host", "first_seen")] == [
            before[name] for name in ("status", "feedback", "host", "first_seen")
        ]
        has_grown = before["peers"] == ["203.0.113.31"]  # in netflow.csv
        assert after["notify"] == (before["notify"] or has_grown or after["case"] in notifying)
        assert after["records"] >= before["records"]
    assert all(server.get(f"/v1/incidents/{part}")["id"] == whole for part, whole in theirs["parts"].items())
    labels = server.get("/v1/feedback", undone=True)["items"]
    assert [{name: each[name] for name in theirs["labels"][0]} for each in labels] == theirs["labels"]
    assert [server.score(each)["feedback"]["changed"] for each in theirs["probes"]] == [True, True]
    assert server.get("/v1/models")["items"] == theirs["models"]
    assert server.get("/v1/model")["learning"]["hours_seen"] == pytest.approx(
        theirs["hours_seen"] + 1, abs=0.2
    )
    profile = server.get("/v1/hosts/10.1.0.104")["profile"]
    assert (
        profile["first_seen"] == theirs["profile"]["first_seen"]
        and profile["connections"] > theirs["profile"]["connections"]
    )

    def told():
        return [alert for post in posts for alert in post["alerts"]]

    def cases_of(incidents):
        return {server.get(f"/v1/incidents/{each}")["case"] for each in incidents}

    waiting = {each["id"] for each in theirs["incidents"] if each["notify"] and each["status"] != "normal"}
    eventually(lambda: cases_of(waiting) <= cases_of(each["labels"]["incident"] for each in told()))

    with (folder / "conn.log").open("a") as log:
        log.write(logs["later"])
    [beacon] = [each for each in theirs["incidents"] if each["behaviours"] == ["beacon"] and each["notify"]]
    eventually(lambda: server.get(f"/v1/incidents/{beacon['id']}")["records"] > 2 * beacon["records"])
    attempt = eventually(lambda: (last := trained(server))["model"] != theirs["models"][0]["id"] and last)
    assert attempt["accepted"] and int(attempt["reason"].split()[2].replace(",", "")) > 4500, attempt
    eventually(lambda: any("exfiltration" in each["case"]["tactics"] for each in told()))  # a new stage
    repeats = Counter(
        (each["labels"]["incident"], "exfiltration" in each["case"]["tactics"]) for each in told()
    )
    assert set(repeats.values()) == {1} and not {name for name, _ in repeats} & theirs["parts"].keys()
