"""Reaching an S3 bucket, and not waiting for one that is away."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qs, urlsplit

from pyarrow import fs

SILENT_SECONDS = 3  # after which a request is given up; it is tried twice
SLOWEST_UPLOAD = 100_000  # bytes a second
PROBE_SECONDS = 1
_TOO_SLOW = "an upload took too long"
_NO_ANSWER = re.compile(f"AWS Error (NETWORK_CONNECTION|REQUEST_TIMEOUT)|{_TOO_SLOW}")


def open_bucket(url: str) -> tuple[Any, str]:
    """Arrow's file system, and the path in it. Nothing is asked of the network. Raises ValueError."""
    parts = urlsplit(url)
    if not parts.hostname or "@" in parts.path + parts.query + parts.fragment:
        raise ValueError  # a secret with a bare slash would be taken for a path, and shown in errors
    if "region" not in parse_qs(parts.query):  # or Arrow would ask Amazon for it
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
        url += f"{'&' if parts.query else '?'}region={region}"
    system, path = fs.FileSystem.from_uri(url)
    [from_url] = system.__reduce__()[1]  # a URL cannot set what follows, so it is made again
    settings = {
        "connect_timeout": SILENT_SECONDS,
        "request_timeout": SILENT_SECONDS,
        "retry_strategy": fs.AwsStandardS3RetryStrategy(max_attempts=2),
        "allow_delayed_open": True,  # so that a small file takes one request
    }
    return fs.S3FileSystem(**from_url | settings), path


def upload(system: Any, path: str, content: bytes) -> None:
    """Arrow takes some 20 s to give up on a server that hangs, so it is left to do that by itself."""

    def write() -> None:
        with system.open_output_stream(path) as file:
            file.write(content)

    writing = (thread := ThreadPoolExecutor(1)).submit(write)
    thread.shutdown(wait=False)
    if not wait([writing], SILENT_SECONDS + len(content) / SLOWEST_UPLOAD).done:
        raise TimeoutError(_TOO_SLOW)
    writing.result()


def is_from_bucket(error: Exception) -> bool:
    """Arrow raises a plain OSError both for that and for a damaged file."""
    return "AWS Error" in str(error)


class Breaker:
    """Once a request has had no answer, all others fail at once, until a probe in the background gets one."""

    def __init__(self, probe: Callable[[], object]) -> None:
        self._probe, self._lock = probe, threading.Lock()
        self.problem: str | None = None

    def check(self) -> None:
        if problem := self.problem:
            raise ConnectionError(problem)

    @contextmanager
    def guarding(self) -> Iterator[None]:
        self.check()
        try:
            yield
        except OSError as error:
            if not (found := _NO_ANSWER.search(str(error))):
                raise
            problem = f"the bucket does not answer ({str(error)[found.start() :]})"
            with self._lock:
                if not self.problem:
                    self.problem = problem
                    threading.Thread(target=self._await_answer, daemon=True).start()
            raise ConnectionError(problem) from None

    def _await_answer(self) -> None:
        while not self._is_answered():
            time.sleep(PROBE_SECONDS)
        self.problem = None

    def _is_answered(self) -> bool:
        """A refusal is an answer too."""
        try:
            self._probe()
        except (OSError, ValueError) as error:
            return not _NO_ANSWER.search(str(error))
        return True
