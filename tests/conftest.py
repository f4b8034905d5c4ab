import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from oddflow.data import defaults
from oddflow.data.errors import OddflowError
from oddflow.evaluation import datasets
from oddflow.model.bundle import Bundle
from tests.support.kept import KeptSite
from tests.support.processes import Server, oddflow
from tests.support.traffic import zeek_log

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

SLOW_FOLDERS = {"cli", "console", "deploy", "public_data", "released", "transports"}


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name in SLOW_FOLDERS or "serve" in item.fixturenames:
            item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With ODDFLOW_TESTS_REQUIRED set, a test that lacks its data or its program fails."""
    report = yield
    if report.skipped and os.environ.get("ODDFLOW_TESTS_REQUIRED"):
        report.outcome = "failed"
        report.longrepr = str(report.longrepr)
    return report


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "user-state"))


@pytest.fixture(scope="session")
def shipped():
    return Bundle.load(defaults.shipped_bundle())


@pytest.fixture(scope="session")
def data_folder():
    if not os.environ.get("ODDFLOW_DATA"):
        pytest.skip("ODDFLOW_DATA is not set")
    return Path(os.environ["ODDFLOW_DATA"])


@pytest.fixture(scope="session")
def data_file(data_folder):
    def find(name):
        try:
            return datasets.find(data_folder, name)
        except OddflowError:
            pytest.skip(f"no {name} under ODDFLOW_DATA")

    return find


@pytest.fixture(scope="session")
def site_bundle(tmp_path_factory):
    """A model trained on a made-up Zeek log."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "conn.log").write_text(zeek_log(range(1500)))
    oddflow("train", folder / "conn.log", "--out", folder / "site.bundle")
    return folder / "site.bundle"


@pytest.fixture
def stack():
    with ExitStack() as entered:
        yield entered


@pytest.fixture
def serve(tmp_path, stack):
    """Starts a real service; the ones that a test starts share their state folder."""

    def start(*options, state=tmp_path / "state", **settings):
        return stack.enter_context(Server("--state", state, *options, **settings))

    return start


@pytest.fixture
def kept(shipped, tmp_path, stack):
    site = KeptSite(shipped, tmp_path)
    stack.callback(site.database.close)
    return site
