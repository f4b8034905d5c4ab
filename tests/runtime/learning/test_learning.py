"""A real service, from no bundle to its own, to the next, and back."""

import json

from benchmarks.site import START, write_zeek
from benchmarks.site.writing import append_zeek
from oddflow.data.kdd import EXAMPLE
from oddflow.hunting.demo import demo_site
from oddflow.model.bundle import Bundle
from tests.support.following import incidents_of, judged, trained
from tests.support.processes import oddflow
from tests.support.traffic import zeek_log


def test_it_learns_retrains_compares_and_rolls_back(serve, tmp_path):
    first_day, second_day, _ = demo_site(START)
    log = write_zeek(first_day[:1000], tmp_path / "conn.log")
    options = "--follow", log, "--learn-hours", 20, "--budget", 0.05
    server = serve(*options)
    judged(server, 1000)
    model = server.get("/v1/model")
    hours = (first_day.start[999] - first_day.start[0]) / 3600
    assert (model["state"], model["id"]) == ("learning", None) and abs(
        model["learning"]["hours_left"] + hours - 20
    ) < 0.1
    refused = server.http.post("/v1/score", json={**EXAMPLE, "source": "zeek"})
    assert refused.status_code == 503 and "learning" in refused.json()["error"]
    assert server.http.post("/v1/model/rollback").status_code == 404

    append_zeek(first_day[1000:], log)
    first = trained(server)
    assert first["accepted"] and server.get("/v1/model")["id"] == first["model"]
    morning, evening = (
        second_day[second_day.start < START + 19 * 3600],
        second_day[second_day.start >= START + 19 * 3600],
    )
    append_zeek(morning, log)
    judged(server, len(first_day) + len(morning))
    assert server.metric("records_total") == len(morning)
    label = server.label("attack", incident=incidents_of(server, behaviour="sweep")[0].id)
    append_zeek(evening, log)  # a day after the first training
    second = trained(server, after=first)
    assert second["accepted"] and "left out" in second["reason"], second
    assert [each["id"] for each in server.get("/v1/feedback")["items"] if each["in_force"]] == [label["id"]]

    compared = json.loads(oddflow("model", "compare", "--json", "--url", server.url).stdout)
    assert (compared["old"]["id"], compared["new"]["id"]) == (first["model"], second["model"])
    assert compared["recent_flows"] > 1000 and compared["ruled_attacks"] == 1
    oddflow("model", "rollback", "--url", server.url)
    server.kill()
    server = serve(*options)
    assert server.get("/v1/model")["id"] == first["model"]
    assert f"{first['model']}  in force" in oddflow("model", "list", "--url", server.url).stdout
    assert server.post("/v1/model/rollback", {"to": second["model"]})["id"] == second["model"]
    server.post("/v1/model/retrain")
    assert trained(server, after=second)["model"]


def test_train_keeps_the_bundle_that_it_replaces_and_a_rollback_lasts_until_another_is_given(
    serve, tmp_path, site_bundle
):
    out, log, old = tmp_path / "site.bundle", tmp_path / "conn.log", Bundle.id_of(site_bundle)
    out.write_bytes(site_bundle.read_bytes())
    server = serve("--model", out)
    log.write_text(zeek_log(range(2000, 2600)) + zeek_log(range(3000, 3100), scan=True, header=False))
    oddflow("train", log, "--out", out)
    kept, new = tmp_path / f"site.{old}.bundle", Bundle.id_of(out)
    assert kept.read_bytes() == site_bundle.read_bytes()
    assert f"{old} catches 1 and {new} 1" in oddflow("model", "compare", kept, out, "--on", log).stdout

    assert server.post("/v1/model/reload")["id"] == new
    assert server.post("/v1/model/rollback")["id"] == old
    server.stop()
    server = serve("--model", out)
    assert server.get("/v1/model")["id"] == old
    assert server.post("/v1/model/reload")["id"] == new
    assert server.http.post("/v1/model/rollback", json={"to": "nothing"}).status_code == 404
    assert server.http.post("/v1/model/retrain").status_code == 422
