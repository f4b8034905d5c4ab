"""The command line, run as a user runs it."""

import hashlib
import json

import pytest

from oddflow.data.errors import OddflowError
from oddflow.sources import download
from tests.support.mocks import file_server
from tests.support.processes import json_lines, oddflow
from tests.support.traffic import as_csv, traffic, zeek_log


@pytest.fixture
def records_file(tmp_path):
    (tmp_path / "records.csv").write_text(as_csv(traffic(600)))
    return tmp_path / "records.csv"


def test_train_then_score_then_evaluate(records_file, tmp_path):
    bundle = tmp_path / "own.bundle"
    assert (
        "stores training rows"
        in oddflow("train", records_file, "--out", bundle, "--detector", "kmedoids").stderr
    )
    verdicts = json_lines(oddflow("score", records_file, env={"ODDFLOW_MODEL": str(bundle)}).stdout)
    figures = json.loads(oddflow("evaluate", records_file, "--model", bundle, "--json").stdout)
    right = [
        verdict["anomaly"] == (record["label"] != "normal")
        for verdict, record in zip(verdicts, traffic(600), strict=True)
    ]
    assert (figures["detector"], figures["accuracy"]) == ("kmedoids", sum(right) / 600)
    assert figures["families"]["dos"]["detection_rate"] == 1


def test_the_analyst_lowers_the_false_positive_rate(tmp_path):
    (tmp_path / "stream.csv").write_text(as_csv(traffic(5000)))
    alone, helped = (
        json.loads(oddflow("evaluate", tmp_path / "stream.csv", "--json", *more).stdout)
        for more in ([], ["--analyst-every", 100])
    )
    assert (
        10 < helped["labels_given"] <= 50 and helped["false_positive_rate"] < alone["false_positive_rate"] / 2
    )


def test_a_bad_row_fails_the_command_but_not_the_other_rows():
    records = traffic(5)
    records[2]["count"] = "\x1b[31m"
    done = oddflow("score", "-", stdin=as_csv(records), status=1)
    assert len(json_lines(done.stdout)) == 4
    assert "line 4: count" in done.stderr and "\x1b" not in done.stderr


def test_mistakes_get_one_clear_line(records_file, tmp_path):
    for arguments, message in (
        (["score", tmp_path / "absent.csv"], "absent.csv: No such file"),
        (["score", records_file, "--budget", 2], "between 0 and 1"),
        (["score", records_file, "--model", records_file], "not an oddflow bundle"),
        (["train", records_file, "--out", records_file], "one of the input files"),
        (["serve", "--port", 0, "--state", "mysql://host/db"], "postgresql://"),
    ):
        [line] = oddflow(*arguments, status=1).stderr.splitlines()
        assert message in line


def test_replay(serve, records_file):
    server = serve()
    assert "synthetic" in oddflow("replay", "--url", server.url, "--count", 300, "--rate", 1000).stderr
    assert server.metric("synthetic_records_total") == 300 and server.get("/v1/status")["synthetic"]
    summary = oddflow("replay", records_file, "--url", server.url).stderr
    assert f"false positives {server.metric('false_positive_rate'):.2%}" in summary


def test_a_log_needs_a_model_of_its_own(serve, tmp_path, site_bundle):
    (log := tmp_path / "conn.log").write_text(zeek_log(range(50)))
    url = serve().url
    for command in (["score"], ["evaluate"], ["replay", "--url", url]):
        done = oddflow(*command, log, status=1)
        assert "oddflow train conn.log --out site.bundle" in done.stderr and not done.stdout
    through_features = oddflow(
        "score", "-", "--model", site_bundle, stdin=oddflow("features", log).stdout
    ).stdout
    assert through_features == oddflow("score", log, "--model", site_bundle).stdout


def test_fetch_data_keeps_only_what_matches_its_checksum(tmp_path, monkeypatch):
    (tmp_path / "KDDTrain+.txt").write_bytes(b"rows")
    with file_server(tmp_path) as url:
        assert (
            "checksum" in oddflow("fetch-data", "--data", tmp_path / "data", "--mirror", url, status=1).stderr
        )
        assert not (tmp_path / "data").exists()
        monkeypatch.setattr(
            download, "CHECKSUMS", {"KDDTrain+.txt": hashlib.sha256(b"rows").hexdigest(), "absent": ""}
        )
        with pytest.raises(OddflowError, match="answered 404"):
            download.fetch(tmp_path / "data", url, print)
    assert (tmp_path / "data/KDDTrain+.txt").read_bytes() == b"rows"
