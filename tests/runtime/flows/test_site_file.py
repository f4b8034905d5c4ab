"""A real service, told what is good and what is bad while it runs."""

import pytest

from benchmarks.site.writing import conn_header, conn_lines
from oddflow.events.flows import Flows
from tests.support.following import incidents_of, judged
from tests.support.hunts import DAY, HOST, NOON, OTHERS, PEER, beacon, calls, examples
from tests.support.processes import eventually, oddflow

SCANNER = f'[[hosts]]\naddress = "{HOST}"\nname = "vuln-scanner"\nroles = ["scanner"]\n'
TLS = "#path\tssl\n#fields\tts\tuid\tid.orig_h\tid.orig_p\tid.resp_h\tid.resp_p\tserver_name\n"


def post(server, *attacks, name=None):
    flows = Flows.joined([each.flows for each in attacks]).by_start()
    count, lines = server.get("/v1/status")["flows"]["count"] + len(flows), conn_lines(flows)
    greetings = TLS + "".join("\t".join([*line.split("\t")[:6], f"{name}\n"]) for line in lines)
    for body in [greetings] * bool(name) + [conn_header() + "".join(lines)]:
        server.http.post("/v1/flows", content=body).raise_for_status()
    judged(server, count)


def site_of(server):
    return server.get("/v1/status")["site"]


def hits(server):
    return {each.host: each for each in incidents_of(server, behaviour="indicator")}


@pytest.mark.parametrize("workers", [1, 2])
def test_the_file_is_reloaded_and_a_mistake_leaves_the_last_good_one_in_force(serve, tmp_path, workers):
    (path := tmp_path / "site.toml").write_text("")
    server = serve("--site", path, "--workers", workers)
    post(server, examples()["Sweep"], beacon())
    assert {each.behaviours[0] for each in incidents_of(server, status="open")} == {"sweep", "beacon"}

    path.write_text(SCANNER)
    eventually(lambda: site_of(server)["quieted"] == 1)
    [sweep], [left] = incidents_of(server, quieted=True), incidents_of(server, status="open")
    assert (sweep.status, sweep.quieted) == ("normal", "vuln-scanner has the role scanner.")
    assert (left.behaviours, left.host_name) == (["beacon"], "vuln-scanner")
    eventually(lambda: server.get(f"/v1/hosts/{HOST}")["roles"] == ["scanner"])

    path.write_text(SCANNER.replace('["scanner"]', '["scaner"]'))
    assert "line 4, hosts.roles" in eventually(lambda: site_of(server)["problem"])
    assert "line 4, hosts.roles" in oddflow("site", "check", path, status=1).stderr
    post(server, examples(NOON + 3 * DAY)["PortScan"])
    assert (server.metric("site_file_failing"), server.metric("quieted_incidents")) == (1, 2)

    label = server.label("attack", incident=sweep.id)
    assert server.get(f"/v1/incidents/{sweep.id}")["status"] == "attack"
    server.http.delete(f"/v1/feedback/{label['id']}").raise_for_status()
    assert server.get(f"/v1/incidents/{sweep.id}")["status"] == "normal"

    server.stop()
    again = serve()
    eventually(lambda: len(incidents_of(again, status="open")) == 3)
    assert site_of(again)["problem"] is None


def test_a_new_indicator_is_looked_up_once_and_then_watched(serve, tmp_path):
    (path := tmp_path / "site.toml").write_text('indicators = ["feed.txt"]\n')
    (feed := tmp_path / "feed.txt").write_text("# nothing yet\n")
    server = serve("--site", path)
    post(server, past := calls("past", NOON - 20 * DAY, [PEER] * 2, 443), name="a.bad.example")
    post(server, calls("today", NOON, ["203.0.113.7"], 443))
    assert hits(server) == {}

    feed.write_text("0.0.0.0 bad[.]example\n")
    found = eventually(lambda: hits(server))[HOST]
    assert found.notify and set(found.record_ids) == past.ids
    assert server.get("/v1/events", incident=found.id, kind="flow")["total"] == 2

    feed.write_text("bad.example\n203.0.113.7\n")
    eventually(lambda: len(incidents_of(server, behaviour="indicator")) == 2)
    server.kill()
    server = serve("--site", path)
    post(server, calls("next", NOON + 60, ["203.0.113.7"], 443, host=OTHERS[0]))
    assert sorted(each.records for each in incidents_of(server, behaviour="indicator")) == [1, 1, 2]


@pytest.mark.parametrize("widen", [[], ["host"]])
def test_a_ruled_attack_finds_its_earlier_and_its_next_victims(serve, widen):
    server, (earlier, later, bystander) = serve(), OTHERS[:3]
    post(server, calls("earlier", NOON - DAY, [PEER], 443, host=earlier), beacon(), name="c2.example")
    [first] = incidents_of(server, host=HOST)
    assert server.label("attack", incident=first.id, widen=widen)["indicators"] == ["c2.example", PEER]
    assert set(eventually(lambda: hits(server))) == {earlier}

    post(server, calls("shared", NOON + DAY, [PEER], 443, host=bystander), name="shop.example")
    post(server, calls("later", NOON + DAY, ["198.51.100.3"], 443, host=later), name="c2.example")
    found = hits(server)
    assert {host: (each.status, each.notify) for host, each in found.items()} == {
        earlier: ("open", True),
        later: ("open", True),
    }
    assert server.get(f"/v1/cases/{found[later].case}")["status"] == "open"


def test_labels_and_suggestions_are_printed_as_a_file_that_does_the_same(serve, tmp_path):
    server = serve()
    post(server, beacon(host=OTHERS[0]), name="updates.vendor.example")
    post(server, *(examples(NOON + day * DAY)["Sweep"] for day in (0, 4, 7)))
    [updates] = incidents_of(server, behaviour="beacon")
    server.label("normal", incident=updates.id, note='The "updater"\n[[hosts]]', author="night\nshift")
    printed = [oddflow("site", each, "--url", server.url).stdout for each in ("labels", "suggest")]
    assert f"# {HOST} scans the site every Monday and Thursday." in printed[1]
    (path := tmp_path / "site.toml").write_text("".join(printed))
    assert "1 host, 1 allow entry" in oddflow("site", "check", path).stdout

    other = serve("--site", path, state=tmp_path / "other")
    post(other, beacon(host=OTHERS[0]), name="updates.vendor.example")
    post(other, examples()["Sweep"])
    assert (len(incidents_of(other, quieted=True)), incidents_of(other, status="open")) == (2, [])
