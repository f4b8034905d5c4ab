"""The deployed rules and dashboard, on a real Prometheus."""

import json
import subprocess
from pathlib import Path

import pytest

from deploy.grafana import dashboard
from tests.support.mocks import receiver
from tests.support.processes import ODDFLOW, Process, eventually, program
from tests.support.systems import prometheus
from tests.support.traffic import WEB, as_csv, traffic

CONFIG = Path(__file__).parents[2] / "deploy/prometheus/prometheus.yml"


@pytest.mark.parametrize(
    "check", [("check", "config", CONFIG), ("test", "rules", Path(__file__).with_name("rules_test.yml"))]
)
def test_promtool(check):
    done = subprocess.run([program("promtool"), *check], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_committed_dashboard_is_the_generated_one():
    assert dashboard.OUTPUT.read_text() == dashboard.build()


def test_every_panel_has_data_during_a_replay(serve, stack, tmp_path):
    webhook, _ = stack.enter_context(receiver(1))
    server = serve("--shadow", "kmeans", "--webhook", webhook, env={"ODDFLOW_SITE": ""})  # as Compose sets it
    query = stack.enter_context(prometheus(tmp_path, CONFIG, server.port))
    eventually(lambda: query("oddflow_records_total"))
    (tmp_path / "stream.csv").write_text(as_csv(traffic(4000) + traffic(200, label="dos") * 10))
    replay = stack.enter_context(
        Process(*ODDFLOW, "replay", tmp_path / "stream.csv", "--url", server.url, "--rate", 2000)
    )
    assert replay.process.wait(120) == 0
    server.score(WEB | {"context": {"src_ip": "10.0.0.5", "dst_ip": "192.0.2.1", "dst_port": 80}})

    targets = [
        target for panel in json.loads(dashboard.build())["panels"] for target in panel.get("targets", [])
    ]
    assert len(targets) > 20
    for target in targets:
        eventually(lambda it=target: query(it["expr"].replace("$__rate_interval", "2m")))
    eventually(lambda: query('sum(oddflow_records_total{detector="default"})') == [6001])
    eventually(
        lambda: (
            query('oddflow_cases{status="open"}') == [server.get("/v1/cases", status="open")["total"]] != [0]
        )
    )
    measured = pytest.approx([server.metric("false_positive_rate", detector="default")], rel=0.2)
    eventually(lambda: query('detector:oddflow_false_positive_rate:recent{detector="default"}') == measured)
    lint = subprocess.run(
        [program("promtool"), "check", "metrics"],
        input=server.http.get("/metrics").content,
        capture_output=True,
    )
    assert lint.returncode == 0, lint.stderr
