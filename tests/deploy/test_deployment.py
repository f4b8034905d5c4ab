"""What can be checked of the containers without building one. scripts/try-image builds the image."""

import json
import os
import re
import subprocess
from pathlib import Path

import kubernetes_validate
import yaml

from tests.support.processes import program

ROOT = Path(__file__).parents[2]


def run(*command, **variables):
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_dockerfile_passes_hadolint():
    assert run(program("hadolint"), "Dockerfile") == ""


def compose(**variables):
    command = program("docker-compose"), "--profile", "*", "config", "--format", "json"
    return json.loads(run(*command, **variables))["services"]


def test_compose_passes_settings_on_and_mounts_a_sensors_folder_where_it_is():
    settings = {
        "ODDFLOW_MODEL": "/models/site.bundle",
        "ODDFLOW_WEBHOOK": "http://receiver/",
        "ODDFLOW_NOTIFY": "syslog://",
    }
    services = compose(**settings, SENSOR_FOLDER="/opt/zeek", ODDFLOW_FOLLOW="/opt/zeek/logs")
    ours = [each for name, each in services.items() if "build" in each and name != "demo"]
    assert len(ours) == 7 and all(settings.items() <= each["environment"].items() for each in ours)
    main = services["oddflow"]
    assert main["environment"]["ODDFLOW_FOLLOW"] == "/opt/zeek/logs"
    assert ("/opt/zeek", "/opt/zeek") in [(each["source"], each["target"]) for each in main["volumes"]]


def test_compose_gives_every_process_the_site_files_folder_and_the_bucket(tmp_path):
    services = compose(SITE_FOLDER=str(tmp_path), ODDFLOW_EVENTS="s3://bucket/path")
    ours = [each for name, each in services.items() if "build" in each and name != "demo"]
    assert {
        (each["environment"]["ODDFLOW_SITE"], each["environment"]["ODDFLOW_EVENTS"]) for each in ours
    } == {("/etc/oddflow/site.toml", "s3://bucket/path")}
    mounts = [mount for each in ours for mount in each["volumes"] if mount["target"] == "/etc/oddflow"]
    assert [(each["source"], each["read_only"]) for each in mounts] == [(str(tmp_path), True)] * 7
    assert compose()["oddflow"]["environment"]["ODDFLOW_SITE"] == ""


def test_compose_pins_its_images_and_publishes_on_loopback_only():
    services = compose()
    assert not any("ports" in each and "deploy" in each for each in services.values())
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


def test_composes_cluster_keeps_its_events_on_one_volume_that_the_images_user_owns():
    members = [each for each in compose().values() if "ODDFLOW_STATE" in each.get("environment", {})]
    [folder] = {each["environment"]["ODDFLOW_EVENTS"] for each in members}
    mounts = [mount for each in members for mount in each["volumes"] if mount["target"] == folder]
    assert [(each["source"], each.get("read_only")) for each in mounts] == [("events", None)] * 6
    assert re.search(rf"install -d -o oddflow .* {folder} ", (ROOT / "Dockerfile").read_text())


def manifests():
    files = (ROOT / "deploy/kubernetes").rglob("*.yaml")
    return [each for file in files for each in yaml.safe_load_all(file.read_text())]


def test_every_pod_keeps_its_events_on_one_shared_claim():
    kinds = {each["kind"]: each for each in manifests()}
    claim = kinds["PersistentVolumeClaim"]
    assert claim["spec"]["accessModes"] == ["ReadWriteMany"]
    for kind in ("Deployment", "StatefulSet"):
        pod = kinds[kind]["spec"]["template"]["spec"]
        [container], [volume] = pod["containers"], pod["volumes"]
        [folder] = [each["value"] for each in container["env"] if each["name"] == "ODDFLOW_EVENTS"]
        assert container["volumeMounts"] == [{"name": volume["name"], "mountPath": folder}]
        assert volume["persistentVolumeClaim"] == {"claimName": claim["metadata"]["name"]}


def test_the_kubernetes_manifests_fit_the_schema():
    assert {each["kind"] for each in manifests()} == {
        "PersistentVolumeClaim",
        "Deployment",
        "Service",
        "HorizontalPodAutoscaler",
        "StatefulSet",
    }
    for manifest in manifests():
        kubernetes_validate.validate(manifest, "1.33", strict=True)
