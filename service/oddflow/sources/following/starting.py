"""Where the following begins: after what was read under any name, and for a named log after its history."""

from contextlib import suppress

from msgspec import structs

from oddflow.sources.following.files import HEAD_BYTES, LogFile
from oddflow.sources.following.listing import ListedFile, LogListing
from oddflow.sources.following.position import DATED_FILES, FileMark, Position
from oddflow.sources.following.rows import first_row, zeek_header


def catch_up(position: Position, entries: list[ListedFile], other: Position) -> bool:
    """Skips what was read of these files under another path. Returns whether that was anything."""
    has_moved = False
    for entry in reversed(entries):
        if 0 < entry.stamp <= position.horizons.get(entry.series, 0):
            continue
        head = _head(entry)
        own, theirs = (each.mark_of(head, entry.is_live) for each in (position, other))
        if not theirs or theirs.is_history or (own and (own.is_history or own.offset >= theirs.offset)):
            continue
        position.marks = [each for each in position.marks if each is not own]
        position.marks.append(structs.replace(theirs, series=entry.series))
        if header := other.headers.get(theirs.series):
            position.headers[entry.series] = header
        # What lies behind the history of a named log was never read.
        if (horizon := other.horizons.get(theirs.series)) and not any(
            each.is_history for each in other.marks
        ):
            position.horizons[entry.series] = max(horizon, position.horizons.get(entry.series, 0))
        has_moved = True
    return has_moved


def mark_history(position: Position, listing: LogListing, saved_at: float) -> None:
    """At the first start: what was rotated before the starting point is not read.

    `saved_at` is the time of the position's marks, if it has any.
    """
    entries = listing.entries()
    if listing.is_folder:
        return
    if position.marks:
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
        is_known = position.mark_of(head, is_live=True) or any(each.startswith(head) for each in to_read)
        if is_telling and not is_known:
            position.marks.append(mark := FileMark(stamp=entry.stamp, is_history=True))
            mark.advance(head, len(head), 0)
            mark.is_closed = True


def _before(entries: list[ListedFile], position: Position, saved_at: float) -> list[ListedFile]:
    """The files before the marked one. If that is gone, those that were rotated before the mark was saved."""
    for at in reversed(range(len(entries))):
        if position.mark_of(_head(entries[at]), entries[at].is_live):
            return entries[:at]
    for at, entry in enumerate(entries):
        with suppress(OSError):
            if entry.is_live or entry.path.stat().st_ctime > saved_at:
                return entries[:at]
    return entries


def _head(entry: ListedFile) -> bytes:
    with suppress(OSError), LogFile(entry) as file:
        return file.head
    return b""
