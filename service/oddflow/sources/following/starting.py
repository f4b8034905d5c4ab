"""The first position of a named log: what was rotated before the starting point is history."""

from contextlib import suppress

from oddflow.sources.following.files import HEAD_BYTES, LogFile
from oddflow.sources.following.listing import Entry, Listing
from oddflow.sources.following.position import DATED_FILES, Mark, Position
from oddflow.sources.following.rows import first_row, zeek_header


def first_position(listing: Listing, released: Mark | None, saved_at: float) -> Position:
    """`released` is where version 0.1 had come to, at the time `saved_at`."""
    entries, position = listing.entries(), Position([])
    if listing.is_folder:
        return position
    if released and released.offset:
        position.marks.append(released)
        history = _before(entries, position, saved_at)
    else:
        start = listing.starting_point(entries)
        history = entries[: entries.index(start)] if start else entries
    dated = [each.stamp for each in history if each.stamp]
    if old := [stamp for stamp in dated[:-DATED_FILES] if stamp < dated[-DATED_FILES]]:
        position.horizons[""] = old[-1]
    # A copy of the log that is still to be read is no history.
    to_read = [_head(each) for each in entries[len(history) :][:DATED_FILES]]
    for entry in reversed(history):
        if 0 < entry.stamp <= position.horizons.get("", 0):
            continue
        head = _head(entry)
        if header := zeek_header(head):
            position.headers.setdefault("", header.decode("latin-1"))
        is_telling = first_row(head) or len(head) == HEAD_BYTES
        if is_telling and not any(each.startswith(head) for each in to_read):
            position.marks.append(mark := Mark(stamp=entry.stamp, is_history=True))
            mark.advance(head, len(head), 0)
            mark.is_closed = True
    return position


def _before(entries: list[Entry], position: Position, saved_at: float) -> list[Entry]:
    """The files before the marked one. If that is gone, those that were rotated before the mark was saved."""
    for at in reversed(range(len(entries))):
        if position.mark_of(_head(entries[at]), entries[at].is_live):
            return entries[:at]
    for at, entry in enumerate(entries):
        with suppress(OSError):
            if entry.is_live or entry.path.stat().st_ctime > saved_at:
                return entries[:at]
    return entries


def _head(entry: Entry) -> bytes:
    with suppress(OSError), LogFile(entry) as file:
        return file.head
    return b""
