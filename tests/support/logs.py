"""Reading made-up logs, and flows in plain values."""

from collections import Counter

from oddflow.data import addresses
from oddflow.events.events import Events
from oddflow.events.flows import STATES, Flows
from oddflow.events.order import in_order
from oddflow.sources.inputs import Inputs
from tests.support.traffic import ZEEK_FIELDS, zeek_row


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read_events(*paths):
    """In order, stitched and each once; and all that was reported."""
    notes, skipped = [], Counter()
    events = Events.joined(in_order(Inputs(paths, notes.append).events(), skipped))
    return events, notes + [f"skipped {count:,} {reason}" for reason, count in skipped.items()]


def read_flows(*paths):
    events, notes = read_events(*paths)
    return events[Flows], notes


def flows_in(events):
    """With one-way records stitched."""
    return Events.joined(in_order([events], Counter()))[Flows]


def rows(table, names=None):
    """A tuple for each event, of all its fields or the named ones. NaN becomes None."""
    columns = {name: column.tolist() for name, column in table.columns().items()}
    columns |= {name: addresses.to_texts(getattr(table, name)) for name in ("src_ip", "dst_ip")}
    if "state" in columns:
        columns["state"] = [STATES[state] for state in columns["state"]]
    chosen = zip(*(columns[name] for name in (names.split() if names else columns)), strict=True)
    return [tuple(None if value != value else value for value in row) for row in chosen]


def zeek_event(number):
    pairs = zip(ZEEK_FIELDS, zeek_row(number), strict=True)
    return {name: value for name, value in pairs if value != "-"}
