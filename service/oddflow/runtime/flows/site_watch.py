"""Keeps a pipeline, and the stored incidents, in step with the site file as it changes."""

import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from oddflow.data.errors import OddflowError
from oddflow.data.logging import log
from oddflow.events.home import Home
from oddflow.pipeline.pipeline import Pipeline
from oddflow.runtime.settings import Settings
from oddflow.site_file.reading import SiteFile, files_of, read_site_file
from oddflow.store.lease import Lease
from oddflow.store.site import SITE_STATES, SiteState
from oddflow.store.store import Store

POLL_SECONDS = 0.5  # a file is read once it has stayed the same for so long, since it may be half written

_Stamps = list[tuple[int, int, int] | None]


class SiteWatch:
    """For the pipeline's owner. Its methods block."""

    def __init__(self, settings: Settings, store: Store, lease: Lease) -> None:
        self._settings, self._store, self._lease = settings, store, lease
        self._state = SiteState()
        self._files: list[Path] = []
        self._read_as: _Stamps = []
        self._seen_as: _Stamps = []
        self._next_poll, self._done_until = 0.0, ""  # the last incident that has been gone through

    @property
    def is_due(self) -> bool:
        return self.is_busy or bool(self._settings.site and time.monotonic() >= self._next_poll)

    @property
    def is_busy(self) -> bool:
        return self._state.applied is None

    def resume(self, pipeline: Pipeline) -> None:
        with self._lease.reading() as connection:
            self._state = SITE_STATES.get(connection, self._settings.pipeline) or SiteState()
        pipeline.use(SiteFile(self._state.entries))
        self._read(pipeline)

    def step(self, pipeline: Pipeline) -> bool:
        """Returns whether other entries or indicators have come into force."""
        before, self._next_poll = pipeline.excuses, time.monotonic() + POLL_SECONDS
        seen_before, self._seen_as = self._seen_as, list(self._stamps())
        if self.is_busy:
            self._go_through_incidents(pipeline)
        elif self._read_as != self._seen_as == seen_before:
            self._read(pipeline)
        elif pipeline.site.entries.in_force(time.time()) != before.entries:
            self._use(pipeline, pipeline.site, self._state.problem)
        return pipeline.excuses is not before

    def _read(self, pipeline: Pipeline) -> None:
        path, site, problem = self._settings.site, pipeline.site, None
        self._files = files_of(path) if path else []
        stamps = list(self._stamps())
        try:
            site = read_site_file(path) if path else SiteFile()
        except OddflowError as error:
            problem = f"{error}. The last good file stays in force."
            log.error("the site file has a mistake; the last good one stays in force", cause=str(error))
        if path and not problem:
            log.info("site file read", indicators=site.indicators.size, warnings=site.warnings)
        self._use(pipeline, site, problem)
        self._read_as = stamps

    def _use(self, pipeline: Pipeline, site: SiteFile, problem: str | None) -> None:
        entries, indicators, warnings = site
        pipeline.use(site)
        if (home := Home([*self._settings.home, *entries.home])).blocks != pipeline.rules.home.blocks:
            pipeline.rules.home = home
        applied = self._state.applied if self._state.applied == pipeline.excuses.entries else None
        if (state := SiteState(entries, applied, indicators.size, warnings, problem)) != self._state:
            with self._lease.writing() as connection:
                SITE_STATES.put(connection, self._settings.pipeline, state)
            self._state = state

    def _go_through_incidents(self, pipeline: Pipeline) -> None:
        """A few at a time, so that other writers never wait long."""
        with self._lease.writing() as connection:
            last = self._store.report_again(pipeline.excuses.applied, self._done_until)
            state = replace(self._state, applied=None if last else pipeline.excuses.entries)
            SITE_STATES.put(connection, self._settings.pipeline, state)
        self._state, self._done_until = state, last

    def _stamps(self) -> Iterator[tuple[int, int, int] | None]:
        for path in self._files:
            try:
                status = path.stat()
                yield status.st_ino, status.st_size, status.st_ctime_ns
            except OSError:
                yield None
