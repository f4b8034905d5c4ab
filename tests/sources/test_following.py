import gzip
import os
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from oddflow.sources.following import Follower, Position


class Reader:
    def __init__(self, path):
        self.path, self.position, self.text, self.notes = path, Position(), b"", []
        self.restart()

    def restart(self):
        self._pieces = iter(Follower(self.path, self.position, self.notes.append))

    def catch_up(self):
        for piece in iter(self._pieces.__next__, None):
            if piece.end:
                self.text, self.position = self.text + piece.text, piece.end
        return self.text


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(["write", "rename", "copy and truncate", "compress", "read", "restart"]), max_size=25
    )
)
def test_every_line_comes_once_whatever_happens_to_the_log(steps):
    with tempfile.TemporaryDirectory() as folder:
        log, written = Path(folder) / "eve.json", b""
        reader = Reader(log)
        for number, step in enumerate(["write", "read", *steps, "write"]):
            archive = log.with_name(f"eve.json.{number}")
            if step == "write":
                with log.open("ab") as file:
                    file.write(line := f"line {number}\n".encode())
                written += line
            elif step == "read":
                reader.catch_up()
            elif step == "restart":
                reader.restart()
            elif log.exists():
                if step == "rename":
                    log.rename(archive)
                elif step == "compress":
                    (archive := Path(f"{archive}.gz")).write_bytes(gzip.compress(log.read_bytes()))
                    log.unlink()
                else:
                    archive.write_bytes(log.read_bytes())
                    log.write_bytes(b"")
                os.utime(archive, (number, number))
        assert (reader.catch_up(), reader.notes) == (written, [])


def test_half_a_line_waits_for_its_end(tmp_path):
    (log := tmp_path / "conn.log").write_bytes(b"one\ntw")
    reader = Reader(log)
    assert reader.catch_up() == b"one\n"
    with log.open("ab") as file:
        file.write(b"o\n")
    assert reader.catch_up() == b"one\ntwo\n"


def test_zeeks_dated_archive_is_found_after_a_restart(tmp_path):
    for name in ("current", "2024-05-01"):
        (tmp_path / name).mkdir()
    (log := tmp_path / "current/conn.log").write_bytes(b"one\n")
    reader = Reader(log)
    reader.catch_up()
    (tmp_path / "2024-05-01/conn.10:00:00-11:00:00.log.gz").write_bytes(gzip.compress(b"one\ntwo\n"))
    (tmp_path / "2024-05-01/conn-summary.10:00:00-11:00:00.log.gz").write_bytes(gzip.compress(b"other\n"))
    log.write_bytes(b"three\n")
    reader.restart()
    assert reader.catch_up() == b"one\ntwo\nthree\n"


def test_a_possible_gap_is_reported(tmp_path):
    (log := tmp_path / "conn.log").write_bytes(b"one\n")
    reader = Reader(log)
    reader.catch_up()
    log.write_bytes(b"another, and longer\n")
    assert reader.catch_up() == b"one\nanother, and longer\n"
    assert "no rotated copy" in reader.notes[0]
