"""Real processes on loopback, for tests and benchmarks."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

ODDFLOW = [sys.executable, "-m", "oddflow"]


def environment(more=None):
    return {name: value for name, value in os.environ.items() if not name.startswith("ODDFLOW_")} | (
        more or {}
    )


def oddflow(*arguments, status=0, stdin=None, env=None):
    command = [*ODDFLOW, *map(str, arguments)]
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, env=environment(env), timeout=600
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def program(name):
    debian = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))), "/usr/sbin"]
    path = shutil.which(
        name, path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], *debian])
    )
    return path or pytest.skip(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=60):
    """Wait for a truthy result. The limit only keeps a broken run from hanging."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(httpx.TransportError, ConnectionError, psutil.NoSuchProcess):
            if result := condition():
                return result
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.03)


class Process:
    """Its output goes to files. On leaving, it and its children are ended."""

    def __init__(self, *command, env=None, **settings):
        self._out, self._err = (tempfile.TemporaryFile("a+b") for _ in range(2))  # noqa: SIM115
        arguments = list(map(str, command))
        self.process = psutil.Popen(
            arguments, stdout=self._out, stderr=self._err, env=environment(env), **settings
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._out.close()
        self._err.close()

    @property
    def output(self):
        return os.pread(self._out.fileno(), 1 << 27, 0).decode()

    @property
    def log(self):
        return os.pread(self._err.fileno(), 1 << 27, 0).decode()

    def wait_for_log(self, text):
        eventually(lambda: text in self.log or self.process.poll() is not None, 120)
        assert text in self.log, self.log

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        if self.process.poll() is None:
            for each in (self.process, *self.process.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            self.process.wait()


class Server(Process):
    def __init__(self, *options, env=None, token=None, verify=True, command=ODDFLOW, **settings):
        super().__init__(*command, "serve", "--port", 0, *options, env=env, **settings)
        try:
            self.wait_for_log('"serving"')
            self.url = re.search(r'"url": "(.+?)"', self.log)[1]
            headers = {"authorization": f"Bearer {token}"} if token else {}
            self.http = httpx.Client(
                base_url=self.url, headers=headers, verify=verify, timeout=60, trust_env=False
            )
            eventually(lambda: self.http.get("/readyz").is_success)
        except BaseException:
            self.kill()
            raise

    @property
    def port(self):
        return self.http.base_url.port

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def post(self, path, body=None, **query):
        return self.http.post(path, json=body, params=query).raise_for_status().json()

    def score(self, record, **query):
        return self.post("/v1/score", record, **query)

    def score_all(self, records, **query):
        return self.post("/v1/score/batch", records, **query)

    def label(self, label, **target):
        return self.post("/v1/feedback", {"label": label, **target})

    def metric(self, name, **labels):
        return metric_in(self.http.get("/metrics").text, name, **labels)


def metric_in(text, name, **labels):
    """The sum of the matching samples, or None if there is none."""
    values = [
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == f"oddflow_{name}" and labels.items() <= sample.labels.items()
    ]
    return sum(values) if values else None
