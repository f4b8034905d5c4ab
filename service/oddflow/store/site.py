"""What the state knows of the site file."""

import msgspec

from oddflow.site_file.entries import Entries
from oddflow.store.notes import Notes


class SiteState(msgspec.Struct, frozen=True):
    entries: Entries = Entries()  # of the last good file
    applied: Entries | None = Entries()  # to all stored incidents; None while they are being gone through
    indicators: int = 0
    warnings: tuple[str, ...] = ()
    problem: str | None = None  # with the file as it is now


SITE_STATES = Notes("site file", SiteState)  # by pipeline
