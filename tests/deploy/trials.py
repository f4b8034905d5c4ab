"""A first use of oddflow as it is installed. scripts/try-install and scripts/try-image run these."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.processes import Server, environment, eventually
from tests.support.traffic import FLOOD, zeek_log

NO_CHECKOUT = {"PYTHONPATH": ""}


def wheel(folder, program):
    (folder / "conn.log").write_text(zeek_log(range(1500)))
    with Server("--state", "state", command=[program], cwd=folder, env=NO_CHECKOUT) as server:
        assert server.score(FLOOD)["anomaly"]
        assert all(server.http.get(path).is_success for path in ("/", "/docs", "/openapi.json", "/metrics"))
        for arguments in (
            ["consume", "--help"],
            ["replay", "--count", "100", "--url", server.url],
            ["train", "conn.log", "--out", "bundle"],
            ["evaluate", "conn.log", "--model", "bundle", "--report", "report.html"],
            ["hunt", "conn.log", "--report", "hunt.html"],
        ):
            run(program, *arguments, cwd=folder)
        assert server.get("/v1/incidents")["items"] and "Traceback" not in server.log, server.log


def image(folder, container):
    for each in (folder, logs := folder / "logs", site := folder / "site"):
        each.mkdir(exist_ok=True)
        each.chmod(0o755)
    (logs / "conn.log").write_text(zeek_log(range(1500)))

    def save(name, text):
        """As an editor does: a new file takes the old one's name."""
        (draft := site / "draft").write_text(text)
        draft.chmod(0o644)
        draft.replace(site / name)

    save("feed.txt", "bad.example\n")
    save("site.toml", 'indicators = ["feed.txt"]\n')
    inside = "buildah", "run", "--volume", f"{logs}:/logs:ro", "--volume", f"{site}:/etc/oddflow:ro"
    command = *inside, container, "--", "oddflow"
    options = "--follow", "/logs", "--site", "/etc/oddflow/site.toml", "--host", "127.0.0.1"
    with Server(*options, command=command) as server:
        eventually(lambda: server.get("/v1/status")["flows"]["count"] == 1500)
        assert server.http.get("/").is_success and server.get("/v1/status")["site"]["indicators"] == 1
        save("feed.txt", "bad.example\nworse.example\n")
        eventually(lambda: server.get("/v1/status")["site"]["indicators"] == 2)
        save("site.toml", '[[hosts]]\naddress = "10.0.0.19"\nroles = ["scanner"]\n')
        eventually(lambda: server.get("/v1/status")["site"]["hosts"] == 1)
        users = {
            each.uids().real for each in server.process.children(recursive=True) if each.name() == "oddflow"
        }
        assert users == {10001}, users
    assert "nfdump" in run(*inside, container, "--", "nfdump", "-V").stdout
    # Another user cannot write the cache of compiled code, and is warned if anything is missing from it.
    done = run(*inside, "--user", "4242", container, "--", "oddflow", "hunt", "/logs")
    assert "NUMBA_CACHE_DIR" not in done.stderr, done.stderr


def run(*command, **settings):
    done = subprocess.run(command, capture_output=True, text=True, env=environment(NO_CHECKOUT), **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        {"wheel": wheel, "image": image}[sys.argv[1]](Path(name), sys.argv[2])
