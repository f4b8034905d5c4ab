import datetime
from pathlib import PurePath

import pytest

from oddflow.sources.following.names import name_of

NOON = int(datetime.datetime(2027, 1, 2, 12, tzinfo=datetime.UTC).timestamp())
MIDNIGHT = NOON - 12 * 3600


@pytest.mark.parametrize(
    ("path", "log", "stamp", "age"),
    [
        ("conn.log", "conn.log", 0, 0),
        ("2027-01-02/conn.12:00:00-13:00:00.log.gz", "conn.log", NOON, 0),
        ("2027-01-02/conn.12_00_00-13_00_00.log.zst", "conn.log", NOON, 0),
        ("2027-01-02/conn.12:00:00-13:00:00-logger-1.log.gz", "conn.log", NOON, 0),
        ("2027-01-02/conn-summary.12:00:00-13:00:00.log.gz", "conn-summary.log", NOON, 0),
        ("conn.2027-01-02-12-00-00.log", "conn.log", NOON, 0),
        ("conn-27-01-02_12.00.00.log", "conn.log", NOON, 0),
        ("conn__2027-01-02-12-00-00__2027-01-02-13-00-00__.log", "conn.log", NOON, 0),
        (
            "conn__2027-01-02-12-00-00__2027-01-02-13-00-00__log_suffix=logger-1,pid=7__.log",
            "conn.log",
            NOON,
            0,
        ),
        ("eve.json.12.gz", "eve.json", 0, 12),
        ("eve.3.json", "eve.json", 0, 3),
        ("eve.json.old", "eve.json", 0, 0),
        ("eve.json-20270102.gz", "eve.json", MIDNIGHT, 0),
        (f"eve.json.{NOON}", "eve.json", NOON, 0),
        ("eve-2027-01-02-12:00.json", "eve.json", NOON, 0),
        ("eve-%Y-%m-%d-%H:%M.json", "eve.json", 0, 0),
        ("eve-2027-01-02-eth1.json", "eve-eth1.json", MIDNIGHT, 0),
        ("flows-2027-01-02-12-00-00-1c9e4a7b-0d2f-4b6a-9e3c-5a7f8d1b2c4e.gz", "flows", NOON, 0),
        ("2027/01/02/nfcapd.202701021200", "nfcapd", NOON, 0),
        (
            "5_vpcflowlogs_eu-west-1_fl-1a_20270102T1200Z_9fe12345.log.gz",
            "5_vpcflowlogs_eu-west-1_fl-1a.log",
            NOON,
            0,
        ),
    ],
)
def test_a_name_gives_its_log_and_its_place(path, log, stamp, age):
    assert name_of(PurePath(path))[1:] == (log, stamp, age)
