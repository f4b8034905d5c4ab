"""Where the state is, and what is refused."""

import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from oddflow.data import defaults
from oddflow.data.errors import OddflowError
from oddflow.store.database import Database
from oddflow.store.location import default_state, local_folder, made
from tests.support.processes import oddflow, program
from tests.support.traffic import BACKUP, noise
from tests.support.workers import sent


def test_each_model_path_has_its_own_default_state(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    models = [None, defaults.shipped_bundle(), Path("a/site.bundle"), Path("b/site.bundle")]
    states = list(map(default_state, models))
    assert len(set(states)) == 4 and states == list(map(default_state, models))
    assert default_state(tmp_path / "b/../a/site.bundle") == states[2]


def test_state_that_exists_is_adopted_once():
    (made(local_folder(None)) / "state.sqlite").touch()
    with capture_logs() as lines:
        states = [default_state(Path(name)) for name in ("first", "second", "first")]
    assert states[0] == states[2] == str(local_folder(None)) != states[1]
    assert ["adopted" in line["event"] for line in lines] == [True]


def test_processes_that_start_together_make_the_tables_once(tmp_path):
    def prepare(_):
        with closing(Database(str(tmp_path))) as database:
            database.prepare()

    prepare(0)
    with closing(sqlite3.connect(tmp_path / "state.sqlite")) as database:
        database.execute("DROP TABLE oddflow_outbox")
    with ThreadPoolExecutor() as pool:
        list(pool.map(prepare, range(4)))
    with closing(sqlite3.connect(tmp_path / "state.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM oddflow_outbox, oddflow_meta").fetchall() == [(0,)]


def test_newer_state_is_refused(start, tmp_path):
    start()
    with closing(sqlite3.connect(tmp_path / "state/state.sqlite")) as database, database:
        database.execute("UPDATE oddflow_meta SET schema = schema + 1")
    with pytest.raises(OddflowError, match="upgrade oddflow"):
        start()


@pytest.mark.parametrize("damage", ["page", "header", "label"])
def test_damaged_state_is_refused_with_a_way_to_restore(start, tmp_path, damage):
    worker, path = start(), tmp_path / "state/state.sqlite"
    worker.rule(worker.judge([sent(BACKUP), *noise(50)])[0].incident, "normal")
    worker.database.close()
    with closing(sqlite3.connect(path)) as database:
        [(page,)] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'oddflow_incidents'")
    content = bytearray(path.read_bytes())
    at = {"page": 4096 * (page - 1), "header": 0, "label": content.rindex(b'"label":"normal"')}[damage]
    content[at : at + 16] = b"\xff" * 16
    path.write_bytes(content)
    with pytest.raises(OddflowError, match=r"is damaged.*restore a backup"):
        start()
    if damage == "page":
        assert ".clone" in oddflow("serve", "--port", 0, "--state", path.parent, status=1).stderr
        other = path.parent.rename(tmp_path / "other")
        made(path.parent)
        subprocess.run(
            [program("sqlite3"), other / path.name, f".clone {path}"], check=True, capture_output=True
        )
        rescued = start()
        assert len(rescued.ids()) == 51 and not rescued.judge([sent(BACKUP)])[0].anomaly
