"""The unit, as far as it can be checked with no systemd running."""

import re
import subprocess
from pathlib import Path

from tests.support.processes import Server, eventually, program
from tests.support.traffic import zeek_log

FOLDER = Path(__file__).parents[2] / "deploy/systemd"
UNIT = FOLDER / "oddflow.service"


def analyze(*arguments):
    return subprocess.run([program("systemd-analyze"), *arguments, UNIT], capture_output=True, text=True)


def test_systemd_has_no_complaint():
    done = analyze("verify")
    assert done.returncode == 0 and "oddflow" not in done.stdout + done.stderr, done.stderr


def test_its_exposure_is_at_most_2_of_10():
    done = analyze("security", "--offline=true", "--threshold=20")
    assert done.returncode == 0, done.stdout + done.stderr


def test_with_its_variables_the_service_writes_only_where_the_unit_lets_it(tmp_path):
    lines = re.findall(r"^Environment=(.*)", UNIT.read_text(), re.MULTILINE)
    lines += re.findall(r"^ODDFLOW.*", (FOLDER / "oddflow.env").read_text(), re.MULTILINE)
    variables = dict(each.replace("=/", f"={tmp_path}/").split("=") for each in " ".join(lines).split())
    del variables["PATH"], variables["NUMBA_CACHE_DIR"]  # an empty cache would take minutes to fill
    (logs := Path(variables["ODDFLOW_FOLLOW"])).mkdir(parents=True)
    (logs / "conn.log").write_text(zeek_log(range(100)))
    with Server(env=variables | {"HOME": str(tmp_path / "home")}) as server:
        eventually(lambda: server.metric("flows_total") == 100)
        assert server.stop() == 0
    written = {
        "/".join(each.relative_to(tmp_path).parts[:3]) for each in tmp_path.rglob("*") if each.is_file()
    }
    assert {"var/lib/oddflow"} <= written <= {"opt/zeek/logs", "var/lib/oddflow", "var/cache/oddflow"}
