import gzip
import random
import shutil
import string
import subprocess
from contextlib import closing

import psutil
import pytest

from oddflow.data.errors import OddflowError
from oddflow.events.events import Events
from oddflow.events.flows import Flows
from oddflow.sources.following import Follower
from tests.sources.following.histories import Reader, aged, json_log, write
from tests.support.logs import flows_in, read_flows
from tests.support.processes import program
from tests.support.traffic import zeek_log

HUNDREDS = [zeek_log(range(start, start + 100)) for start in range(0, 500, 100)]


def archive(logs, hour):
    return logs / f"2027-01-{1 + hour // 24:02}/conn.{hour % 24:02}:00:00-{(hour + 1) % 24:02}:00:00.log.gz"


@pytest.fixture
def stopped(tmp_path):
    """A follower of Zeek's live log that was stopped after its first 50 rows."""
    reader = Reader(write(tmp_path / "current/conn.log", zeek_log(range(50))))
    reader.catch_up()
    reader.restart()
    return reader


def test_what_was_rotated_before_the_start_is_not_read_even_when_it_moves_later(tmp_path):
    write(tmp_path / "conn.log.1", HUNDREDS[0])
    reader = Reader(write(tmp_path / "conn.log", HUNDREDS[1]))
    reader.restart()
    write(tmp_path / "conn.log.2.gz", HUNDREDS[0])
    reader.path.rename(tmp_path / "conn.log.1")
    write(reader.path, HUNDREDS[2])
    assert (reader.catch_up(), reader.notes) == (list(range(100, 300)), [])


def test_later_archives_are_read_when_its_own_has_aged_out(tmp_path, stopped):
    write(archive(tmp_path, 1), HUNDREDS[1])
    write(archive(tmp_path, 2), HUNDREDS[2])
    write(stopped.path, HUNDREDS[3])
    assert stopped.catch_up() == [*range(50), *range(100, 400)]
    assert len(stopped.notes) == 1 and "more than 53 lines" in stopped.notes[0]


@pytest.mark.parametrize("ending", [b"", b"\xff" * 50])
def test_a_damaged_archive_gives_what_it_has_and_is_reported_once(tmp_path, stopped, ending):
    packed = gzip.compress(zeek_log(range(2000)).encode())
    (path := write(archive(tmp_path, 0), "")).write_bytes(packed[: len(packed) // 2] + ending)
    aged(path)
    write(stopped.path, zeek_log(range(2000, 2100)))
    rows = list(stopped.catch_up())
    assert (
        900 < len(rows) < 1200 and rows[:900] == list(range(900)) and rows[-100:] == list(range(2000, 2100))
    )
    assert stopped.follower.losses == {"damaged files": 1} and "lines were read" in stopped.notes[-1]
    notes = list(stopped.notes)
    stopped.restart()
    assert (stopped.catch_up(), stopped.notes) == (rows, notes)


def test_an_archive_that_is_being_written_holds_back_the_new_log(tmp_path, stopped):
    packed = gzip.compress(zeek_log(range(2000)).encode())
    (path := write(archive(tmp_path, 0), "")).write_bytes(packed[: len(packed) // 2])
    write(stopped.path, zeek_log(range(2000, 2100)))
    assert max(stopped.catch_up()) < 2000 and stopped.follower.is_waiting
    write(path, zeek_log(range(2000)))
    assert (stopped.catch_up(), stopped.notes) == (list(range(2100)), [])


def test_a_log_that_is_moved_out_of_sight_is_read_to_its_end(tmp_path):
    reader = Reader(write(tmp_path / "conn.log", HUNDREDS[0]))
    reader.catch_up()
    with reader.path.open("a") as file:
        reader.path.unlink()
        file.write(zeek_log(range(100, 200), header=False))
    write(reader.path, HUNDREDS[2])
    assert (reader.catch_up(), reader.notes) == (list(range(300)), [])


@pytest.mark.parametrize("is_shell", [True, False])
def test_it_may_be_started_inside_the_current_link(tmp_path, monkeypatch, is_shell):
    spool, logs = tmp_path / "spool/zeek", tmp_path / ("elsewhere" if is_shell else "logs")
    write(spool / "conn.log", zeek_log(range(50)))
    logs.mkdir()
    (logs / "current").symlink_to(spool)
    monkeypatch.chdir(logs / "current")
    monkeypatch.setenv("PWD", str(logs / "current") if is_shell else "/")
    reader = Reader(type(logs)("conn.log"))
    reader.catch_up()
    write(archive(logs, 0), HUNDREDS[0])
    shutil.rmtree(spool)  # as zeekctl does when it restarts
    write(spool / "conn.log", HUNDREDS[1])
    assert (reader.catch_up(), reader.notes) == (list(range(200)), [])


@pytest.mark.parametrize("name", ["eve-2027-01-02.json", "eve-%Y-%m-%d.json", "eve.json"])
def test_suricatas_dated_names_are_one_log(tmp_path, name):
    for day in (1, 2):
        write(tmp_path / f"eve-2027-01-0{day}.json", json_log([day]))
    reader = Reader(tmp_path / name)
    assert reader.catch_up() == [2]
    write(tmp_path / "eve-2027-01-02.json", json_log([2, 3]))
    write(tmp_path / "eve-2027-01-03.json", json_log([4]))
    write(tmp_path / "eve-alerts-2027-01-03.json", json_log([5]))
    assert (reader.catch_up(), reader.notes) == ([2, 3, 4], [])


@pytest.mark.parametrize("log", [zeek_log, json_log])
def test_rows_that_a_truncation_tore_apart_are_counted(tmp_path, log):
    text = log(range(100))
    reader = Reader(write(tmp_path / "conn.log", log(range(10))))
    reader.catch_up()
    write(tmp_path / "conn.log.1", text[: text.index("C000000000040") + 20])
    write(reader.path, text[text.index("C000000000060") - 1 :])
    assert reader.catch_up() == [*range(40), *range(61, 100)]
    assert reader.follower.bad_rows == len(reader.notes) >= 1


def test_a_log_without_a_header_takes_that_of_its_last_rotation(tmp_path):
    write(tmp_path / "conn.log.1.gz", HUNDREDS[0])
    reader = Reader(write(tmp_path / "conn.log", zeek_log(range(100, 200), header=False)))
    assert (reader.catch_up(), reader.notes) == (list(range(100, 200)), [])


def test_a_header_in_the_middle_still_holds_after_a_restart(tmp_path):
    def swapped(text):
        rows = [line.split("\t") for line in text.splitlines()]
        return "".join("\t".join([*row[:-2], *row[:-3:-1]] if len(row) > 2 else row) + "\n" for row in rows)

    reader = Reader(write(tmp_path / "conn.log", HUNDREDS[0] + swapped(HUNDREDS[1])))
    states = reader.step()[Flows].state
    reader.restart()
    with reader.path.open("a") as file:
        file.write(swapped(zeek_log(range(200, 300), header=False)))
    assert set(reader.step()[Flows].state) == set(states) and not reader.notes


def test_a_file_that_is_no_log_is_an_error_only_if_it_was_named(tmp_path):
    write(tmp_path / "conn.log.1", "a,b\n1,2\n3,4\n")
    with pytest.raises(OddflowError, match=r"conn\.log\.1: "):
        Reader(tmp_path / "conn.log.1").catch_up()
    write(tmp_path / "conn.log", HUNDREDS[0])
    reader = Reader(tmp_path)
    assert reader.catch_up() == list(range(100)) and reader.follower.bad_rows == 3


def test_a_folders_logs_are_kept_in_step(tmp_path):
    header = (
        "#separator \\x09\n#path\tdns\n#fields\tts\tuid\tid.orig_h\tid.resp_h\tquery\trcode_name\tanswers\n"
    )
    for hour in range(6):
        first = hour * 7200
        write(archive(tmp_path, hour), zeek_log([first, first + 7000]))
        times = (1_700_000_000 + number / 2 for number in (first, first + 7000))
        rows = "".join(f"{time}\tD1\t192.0.2.2\t192.0.2.1\texample.org\tNOERROR\t-\n" for time in times)
        write(
            archive(tmp_path, hour).with_name(f"dns.{hour:02}:00:00-{hour + 1:02}:00:00.log.gz"),
            header + rows,
        )
    reader = Reader(tmp_path)
    while reader.step():
        assert abs(len(reader.rows) - len(reader.names)) <= 2
    assert (len(reader.rows), len(reader.names), reader.notes) == (12, 12, [])


def test_the_position_stays_small_and_a_file_from_long_ago_is_reported(tmp_path):
    for hour in range(1, 400):
        write(archive(tmp_path, hour), json_log([hour]))
    reader = Reader(tmp_path)
    reader.catch_up()
    assert len(reader.follower.to_bytes()) < 20_000 and not reader.follower.behind
    reader.restart()
    assert reader.catch_up() == list(range(1, 400))
    write(archive(tmp_path, 0), json_log([0]))
    reader.restart()
    assert len(reader.catch_up()) == 399 and reader.follower.losses == {"files that came too late": 1}


def test_a_folders_logs_are_known_by_name_or_by_content_and_count_once(tmp_path):
    write(tmp_path / "conn.log", HUNDREDS[0])
    for name in ("json_streaming_conn.log", "conn.json", "conn_long.log"):
        write(tmp_path / name, json_log(range(100)))
    write(tmp_path / "stderr.log", "listening on eth0\n" * 3)
    write(tmp_path / "branch/office.txt", "")
    reader = Reader(tmp_path)
    assert reader.catch_up() == list(range(100))
    write(tmp_path / "branch/office.txt", HUNDREDS[1])
    assert reader.catch_up() == list(range(200))
    assert [" second copy " in note for note in reader.notes] == [True, True]


def test_one_way_records_are_read_across_files_and_a_restart(tmp_path):
    header = "version srcaddr dstaddr srcport dstport protocol packets bytes start end action log-status\n"
    ends = "10.0.0.1 192.0.2.1 50000 443", "192.0.2.1 10.0.0.1 443 50000"
    reader = Reader(tmp_path)
    for minute, each in enumerate(ends):
        row = f"2 {each} 6 10 5000 1798884000 1798884030 ACCEPT OK\n"
        write(
            tmp_path / f"2027/01/02/1_vpcflowlogs_eu-west-1_fl-1_20270102T100{minute}Z_0a.log.gz",
            header + row,
        )
        assert reader.catch_up() == []
        reader.restart()
    flows = flows_in(Events(*reader.one_way))
    assert (flows.src_packets.tolist(), flows.dst_packets.tolist(), reader.notes) == ([10], [10], [])


def test_a_link_that_leads_nowhere_is_reported_once_and_then_followed(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    (logs / "current").symlink_to(tmp_path / "spool")  # as in a container that has only the logs folder
    reader = Reader(logs)
    assert reader.catch_up() == reader.catch_up() == []
    write(tmp_path / "spool/conn.log", HUNDREDS[0])
    assert reader.catch_up() == list(range(100))
    assert len(reader.notes) == 1 and "current is a link to" in reader.notes[0]


@pytest.mark.parametrize(
    "settings", ["create", "copytruncate", "compress delaycompress", "copytruncate compress"]
)
def test_the_real_logrotate(tmp_path, settings):
    lines = "\n".join(["rotate 9", *settings.split()])
    (rules := tmp_path / "rules").write_text(f"{tmp_path}/conn.log {{\n{lines}\n}}\n")
    reader = Reader(write(tmp_path / "conn.log", zeek_log([])))
    for turn in range(5):
        with reader.path.open("a") as file:
            file.write(zeek_log(range(100 * turn, 100 * turn + 100), header="copytruncate" not in settings))
        subprocess.run([program("logrotate"), "--force", "--state", tmp_path / "state", rules], check=True)
        reader.restart() if turn % 2 else reader.catch_up()
    assert (reader.catch_up(), reader.notes) == (list(range(500)), [])


def test_many_finished_files_come_in_time_order_with_few_of_them_open(tmp_path):
    for number in range(300):
        name = "".join(random.Random(number).choices(string.ascii_lowercase, k=8))
        write(tmp_path / f"flows-{name}.json", json_log([4 * number]))
    reader, before = Reader(tmp_path), psutil.Process().num_fds()
    while reader.step():
        assert psutil.Process().num_fds() < before + 40
    assert reader.rows == list(range(0, 1200, 4))


def test_nfcapds_files_are_read_once_they_have_their_final_names(tmp_path, data_file):
    reader, sample = Reader(tmp_path), data_file("slips-test1.nfdump")
    program("nfdump")
    write(tmp_path / "nfcapd.current.77", sample.read_bytes())
    assert reader.follower.read() is None
    (tmp_path / "nfcapd.current.77").rename(tmp_path / "nfcapd.202701021000")
    count = len(flows_in(reader.follower.read()))
    reader.restart()
    assert reader.follower.read() is None
    whole = len(read_flows(sample)[0])
    assert count == whole


def test_what_was_read_under_another_path_is_not_read_again(tmp_path):
    def rows_from(path, own, other):
        follower = Follower(path, own, pytest.fail, others=[other] if other else [])
        flows = Events.joined(iter(follower.read, None))[Flows]
        follower.close()
        return sorted(int(each[1:]) for each in flows.id.tolist()), follower.to_bytes()

    write(archive(tmp_path, 0), HUNDREDS[0])
    live = write(tmp_path / "current/conn.log", HUNDREDS[1])
    rows, of_log = rows_from(live, None, None)
    assert rows == list(range(100, 200))

    write(archive(tmp_path, 1), zeek_log(range(100, 250)))
    live.unlink()
    write(live, zeek_log(range(250, 300)))
    rows, of_folder = rows_from(tmp_path, None, of_log)
    assert rows == [*range(100), *range(200, 300)]

    write(live, zeek_log(range(250, 320)))
    for own in (of_log, None):
        assert rows_from(live, own, of_folder)[0] == list(range(300, 320))


def test_it_is_catching_up_until_every_log_has_had_its_turn(tmp_path):
    def write(numbers):
        for sensor in "ab":
            (tmp_path / sensor).mkdir(exist_ok=True)
            with (tmp_path / sensor / "conn.log").open("a") as log:
                log.write(zeek_log([2 * each + (sensor == "b") for each in numbers], header=not numbers[0]))

    with closing(Follower(tmp_path, None, print)) as follower:
        for numbers in (range(100), range(100, 200)):
            write(numbers)
            assert [follower.is_catching_up for _ in iter(follower.read, None)] == [True, False]
