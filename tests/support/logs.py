"""Reading made-up logs, and flows in plain values."""

from oddflow.data import addresses
from oddflow.events.flows import STATES, Flows
from oddflow.sources.inputs import Inputs
from tests.support.traffic import ZEEK_FIELDS, zeek_row


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read_flows(*paths):
    """The flows, and all that was reported."""
    notes = []
    return Flows.joined(list(Inputs(paths, notes.append).flows())), notes


def read_names(*paths):
    notes = []
    return [event for part in Inputs(paths, notes.append).names() for event in part], notes


def rows(flows, names=None):
    """A tuple for each flow, of all its fields or the named ones. NaN becomes None."""
    columns = {name: column.tolist() for name, column in flows.columns().items()}
    columns |= {name: addresses.to_texts(getattr(flows, name)) for name in ("src_ip", "dst_ip")}
    columns["state"] = [STATES[state] for state in columns["state"]]
    chosen = zip(*(columns[name] for name in (names.split() if names else columns)), strict=True)
    return [tuple(None if value != value else value for value in row) for row in chosen]


def zeek_event(number):
    pairs = zip(ZEEK_FIELDS, zeek_row(number), strict=True)
    return {name: value for name, value in pairs if value != "-"}
