import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.processes import environment

PROGRAM = """
import os, sys
import numba
from oddflow.data.arrays import kernel

numba.njit(lambda: 0)()  # imports all that compiling needs, while that is allowed
if sys.argv[1] == "read-only" and not os.geteuid():
    os.setuid(65534)

@kernel
def double(x):
    return 2 * x

print(double(2), len(double.stats.cache_hits), sys.argv[2:] and double(0.5))
"""


def test_a_read_only_cache_is_still_read_and_what_it_lacks_is_compiled():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "program.py").write_text(PROGRAM)
        places = {"NUMBA_CACHE_DIR": f"{name}/cache", "HOME": name, "XDG_CACHE_HOME": name}

        def run(*arguments):
            command = [sys.executable, folder / "program.py", *arguments]
            return subprocess.run(command, env=environment(places), capture_output=True, text=True)

        assert run("writable").stdout == "4 0 []\n"
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o555)
        done = run("read-only", "more")
    assert done.stdout == "4 1 1.0\n" and done.stderr.count("NUMBA_CACHE_DIR") == 1, done.stderr
