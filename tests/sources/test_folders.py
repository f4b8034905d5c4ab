import gzip
import json
from pathlib import Path

import pytest

from oddflow.data.errors import OddflowError
from oddflow.sources.folders import role_of
from oddflow.sources.inputs import Inputs
from tests.support.logs import read_flows, rows, saved, zeek_event
from tests.support.traffic import as_csv, traffic, zeek_log


def packed(numbers):
    return gzip.compress(zeek_log(numbers).encode())


def as_json(numbers):
    return "\n".join(json.dumps(zeek_event(number)) for number in numbers)


def test_a_sensors_folder_gives_each_connection_once_and_says_what_it_skipped(tmp_path):
    files = {
        "logs/2024-01-01/conn.00:00:00-01:00:00.log.gz": packed(range(10)),
        "logs/2024-01-01/conn-summary.00:00:00-01:00:00.log.gz": gzip.compress(b">== Total === 10\n"),
        "logs/2024-01-01/conn_long.00:00:00-01:00:00.log.gz": packed(range(100, 105)),
        "logs/conn-20240102.log": zeek_log(range(10, 20)),
        "logs/conn-20240102.log.gz": packed(range(10, 20))[:-30],
        "logs/backup/conn.log.1": zeek_log(range(5, 15)),
        "logs/monday.txt": zeek_log(range(20, 30)),
        "logs/old.zip": b"PK\3\4",
        "spool/conn.log": zeek_log(range(30, 40)),
        "spool/json_streaming_conn.log": as_json(range(35, 45)),
        "spool/open_conn.log": zeek_log(range(100, 105)),
        "spool/http.log": "#separator \\x09\n#fields\tts\tuid\thost\n1\tC1\tx\n",
        "spool/stderr.log": "listening on eth0\n",
        "spool/.status": "RUNNING",
    }
    for name, content in files.items():
        saved(tmp_path / name, content)
    for link, target in (("current", "spool"), ("again", "logs"), ("gone", "nowhere")):
        (tmp_path / "logs" / link).symlink_to(tmp_path / target)
    flows, notes = read_flows(tmp_path / "logs")
    assert rows(flows) == rows(read_flows(saved(tmp_path / "whole", zeek_log(range(45))))[0])
    told = "reading 2024-01-01/conn.00", "and 3 more", "15 second copies", "current/open_conn.log", "old.zip"
    assert all(each in "\n".join(notes) for each in (*told, "conn-20240102.log.gz", "http.log", "stderr.log"))


def test_two_sensors_on_one_wire_give_each_connection_once(tmp_path):
    event = zeek_event(0)
    ends = dict(
        zip(("src_ip", "src_port", "dest_ip", "dest_port", "proto"), list(event.values())[2:], strict=False)
    )
    saved(tmp_path / "conn.log", zeek_log(range(2)))
    saved(tmp_path / "eve.json", json.dumps({"event_type": "flow", **ends, "flow": {"start": event["ts"]}}))
    assert read_flows(tmp_path)[0].id.tolist() == [b"C000000000000", b"C000000000001"]


def test_a_damaged_connection_log_is_an_error_and_not_skipped(tmp_path):
    saved(tmp_path / "conn.log.gz", packed(range(10))[:-30])
    with pytest.raises(OddflowError, match=r"conn\.log\.gz: the compressed data is damaged"):
        read_flows(tmp_path)


def test_a_folder_of_records_stands_for_all_its_files(tmp_path):
    saved(tmp_path / "a.csv", as_csv(traffic(3)))
    saved(tmp_path / "a.csv.gz", gzip.compress(as_csv(traffic(3)).encode()))
    saved(tmp_path / "more/conn.csv", as_csv(traffic(4)))
    assert sum(map(len, Inputs([tmp_path], print))) == 7


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("flows", "conn.log.1 eve.json-20270102.gz conn.10:00:00-11:00:00-logger-1.log.gz conn__2027__.log"),
        ("flows", "eve-2027-01-02.json nfcapd.202701021000 123_vpcflowlogs_us-east-1_fl-1_2027Z_a.log.gz"),
        ("protocols", "dns.log ssl.10:00:00-11:00:00.log.gz json_streaming_dns.log"),
        (
            None,
            "nfcapd.current.77 open_conn.log conn-summary.log weird.log events.log .conn.log.swp conn.tar.gz",
        ),
    ],
)
def test_a_files_name_tells_its_role(role, names):
    assert {role_of(Path(name)) for name in names.split()} == {role}


def test_standard_input_may_be_compressed_and_is_read_for_flows_and_names(tmp_path):
    saved(log := tmp_path / "log", packed(range(5)))
    with log.open("rb") as file, pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.stdin", file)
        inputs = Inputs([Path("-")], pytest.fail)
        assert sum(map(len, inputs.events())) == 5
