"""What can be checked of the containers without a container engine."""

import json
import subprocess
from pathlib import Path

import kubernetes_validate
import yaml

from tests.support.processes import program

ROOT = Path(__file__).parents[2]


def run(*command):
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_dockerfile_passes_hadolint():
    assert run(program("hadolint"), "Dockerfile") == ""


def test_compose_pins_its_images_and_publishes_on_loopback_only():
    services = json.loads(run(program("docker-compose"), "--profile", "*", "config", "--format", "json"))[
        "services"
    ]
    assert {name for name, each in services.items() if "profiles" not in each} == {
        "oddflow",
        "prometheus",
        "grafana",
    }
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {"127.0.0.1"}
    assert all("build" in each or each["image"].partition(":")[2].count(".") for each in services.values())
    mounts = [
        mount for each in services.values() for mount in each.get("volumes", []) if mount["type"] == "bind"
    ]
    assert mounts and all(Path(mount["source"]).exists() for mount in mounts)


def test_the_kubernetes_manifests_fit_the_schema():
    manifests = list(yaml.safe_load_all((ROOT / "deploy/kubernetes/oddflow.yaml").read_text()))
    assert [each["kind"] for each in manifests] == ["Deployment", "Service", "HorizontalPodAutoscaler"]
    for manifest in manifests:
        kubernetes_validate.validate(manifest, "1.33", strict=True)
