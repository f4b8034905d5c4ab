"""What the tests of every release's files share."""

import subprocess

import pytest

from tests.support import systems
from tests.support.processes import program


def same_verdicts(ours, theirs):
    """Distances are float32, so a score may differ a little between processors, and its p-value by a step."""

    def plain(verdict):
        return {
            name: value for name, value in verdict.items() if name not in ("score", "p_value", "incident")
        }

    assert list(map(plain, ours)) == list(map(plain, theirs))
    assert [each["score"] for each in ours] == pytest.approx([each["score"] for each in theirs], 1e-3, 5e-3)
    assert [each["p_value"] for each in ours] == pytest.approx([each["p_value"] for each in theirs], abs=2e-3)


def state_from(database, read, folder, stack):
    """`read` gives the content of a file that the release wrote."""
    if database == "sqlite":
        (state := folder / "state").mkdir()
        (state / "state.sqlite").write_bytes(read("state.sqlite"))
        return state
    state = stack.enter_context(systems.Postgres()).url
    load = [program("psql"), "--quiet", "--set=ON_ERROR_STOP=1", state]
    subprocess.run(load, input=read("state.sql"), check=True, capture_output=True)
    return state
