"""Every table. The `body` of a label, a group or an incident is the JSON of its struct."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

TABLES = MetaData()

# One row. Every write first raises `revision`, which locks it, so revisions commit in order.
meta = Table(
    "oddflow_meta",
    TABLES,
    Column("schema", Integer, primary_key=True, autoincrement=False),
    Column("revision", BigInteger, nullable=False),
)
labels = Table(
    "oddflow_labels",
    TABLES,
    Column("id", String(32), primary_key=True),
    Column("revision", BigInteger, nullable=False, index=True),
    Column("body", LargeBinary, nullable=False),
    Column("overturned", BigInteger, nullable=False, server_default="0"),  # verdicts that it changed
)
checkpoints = Table(
    "oddflow_checkpoints",
    TABLES,
    Column("model", String(32), primary_key=True),
    Column("body", LargeBinary, nullable=False),
)

# What workers have counted of posted records. The pipeline makes findings of those that alerted.
groups = Table(
    "oddflow_groups",
    TABLES,
    Column("id", String(32), primary_key=True),
    Column("opened", BigInteger, nullable=False),  # the revision that first stored it
    Column("revision", BigInteger, nullable=False, index=True),
    Column("changed", Double, nullable=False),  # by the clock, not in the traffic's time
    Column("listed", Boolean),  # whether it alerted, and so is an incident; null until that is worked out
    Column("merged_into", String(32)),
    Column("tally", LargeBinary, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Index("oddflow_groups_by_age", "listed", "changed"),
)
bodies = Table(
    "oddflow_incident_bodies",
    TABLES,
    Column("id", String(32), primary_key=True),
    Column("body", LargeBinary, nullable=False),
    Column("traces", LargeBinary),  # which events are behind it
    Column("lead", LargeBinary),  # what forming cases needs to know of it
    Column("pinned", Integer, nullable=False, server_default="0"),  # how many of those outlive their time
)

# One row for each incident. It is narrow, so that any mix of filters can scan it.
# Addresses are 16 bytes, with IPv4 mapped into IPv6, so a block is a range.
incidents = Table(
    "oddflow_incidents",
    TABLES,
    Column("id", String(32), primary_key=True),
    # Null while it is listed. Then the incident that took it in, or its own id if it came to nothing.
    Column("replaced_by", String(32)),
    Column("status", String(8), nullable=False),
    Column("label", String(32), index=True),
    Column("quieted", Boolean, nullable=False, server_default="0"),  # whether the site file excuses it
    Column("severity", Double, nullable=False),
    Column("notify", Boolean, nullable=False),
    Column("case_id", String(32), index=True),  # null only after an upgrade, until the store opens
    Column("synthetic", Boolean, nullable=False),
    Column("behaviours", Text, nullable=False),  # each between spaces
    Column("host", LargeBinary),
    Column("machine", String(32)),
    Column("at_home", Boolean, nullable=False),  # whether the host is a home address
    Column("peer", LargeBinary),  # if it has just one; several are in `further_addresses`
    Column("is_wide", Boolean, nullable=False),  # it may have peers that only its events know
    Column("names", Text),  # of the peers, the host and its users, in lower case
    Column("first_seen", Double, nullable=False),
    Column("last_seen", Double, nullable=False),
    Column("records", BigInteger, nullable=False),
    Column("listed", Double, nullable=False, server_default="0"),  # by the clock
    Column("changed", Double, nullable=False),  # by the clock; retention counts from it
    Index("oddflow_incidents_by_host", "host"),
    Index("oddflow_incidents_by_machine", "machine", "at_home", "replaced_by", "status", "severity"),
    Index("oddflow_incidents_by_peer", "peer"),
)
# SQLite would walk these even for a filter that few rows pass, and sorts quickly enough without them.
for _name, _order in (
    ("severity", (incidents.c.synthetic, incidents.c.severity.desc(), incidents.c.id.desc())),
    ("start", (incidents.c.first_seen, incidents.c.id)),
):
    Index(f"oddflow_incidents_by_{_name}", *_order).ddl_if(dialect="postgresql")
further_addresses = Table(
    "oddflow_further_addresses",
    TABLES,
    Column("incident", String(32), primary_key=True),
    Column("address", LargeBinary, primary_key=True),
    Index("oddflow_incidents_by_address", "address", "incident"),
)
# What a telling incident may have in common with others of one story, as a checksum.
ties = Table(
    "oddflow_ties",
    TABLES,
    Column("incident", String(32), primary_key=True),
    Column("tie", BigInteger, primary_key=True, autoincrement=False),
    Index("oddflow_incidents_by_tie", "tie", "incident"),
)
# The fields of a case's standing, and its start. What people read of it follows from its incidents.
cases = Table(
    "oddflow_cases",
    TABLES,
    Column("id", String(32), primary_key=True),
    Column("is_story", Boolean, nullable=False),
    Column("status", String(8), nullable=False),
    Column("severity", Double, nullable=False, index=True),
    Column("threshold", Double, nullable=False),
    Column("notify", Boolean, nullable=False),
    Column("day", Integer, nullable=False),
    Column("told", JSON, nullable=False),
    Column("sent", JSON, nullable=False),
    Column("stage", Integer, nullable=False),
    Column("is_sent", Boolean, nullable=False),
    Column("is_demo", Boolean, nullable=False),
    Column("replaced_by", String(32), index=True),  # as an incident's, but never one that is replaced itself
    Column("first_seen", Double, nullable=False),
)
case_history = Table(
    "oddflow_case_history",
    TABLES,
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("case_id", String(32), nullable=False, index=True),
    Column("time", Double, nullable=False),  # by the clock
    Column("kind", String(32), nullable=False, index=True),
    Column("author", Text),
    Column("text", Text),
)
outbox = Table(
    "oddflow_outbox",
    TABLES,
    Column("receiver", String(32), primary_key=True, default=""),  # empty until it is handed out to each
    Column("subject", String(32), primary_key=True),  # the id of a case, or of what a notice is about
    Column("queued", Double, primary_key=True),
    Column("state", String(8), nullable=False),  # `outbox.py` names them
    Column("due", Double, index=True),  # null once Alertmanager has been told of its end
    Column("identity", LargeBinary),  # the labels that Alertmanager knows it by; null until it is sent
    Column("notice", LargeBinary),  # what it says, if it is about no case
)


# Each worker keeps a row for each five minutes in which something happened.
history = Table(
    "oddflow_history",
    TABLES,
    Column("slot", BigInteger, primary_key=True, autoincrement=False),
    Column("writer", String(16), primary_key=True),
    Column("saved", Double, nullable=False),
    Column("records", BigInteger, nullable=False),  # this writer's, in this slot
    Column("alerts", BigInteger, nullable=False),
    # The rest describe the whole service when the row was saved.
    Column("flows", BigInteger, nullable=False),  # judged so far
    Column("scored_at", Double, nullable=False),
    Column("false_positive_rate", Double),
    Column("lower", Double),
    Column("upper", Double),
    Column("scorer", Text, nullable=False),  # the model and its deciding detector
    Column("recent", JSON, nullable=False),  # see `recent_counts`
)


entries = Table(
    "oddflow_journal",
    TABLES,
    Column("pipeline", String(32), primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("rows", BigInteger, nullable=False),  # in it and all before it
    Column("body", LargeBinary, nullable=False),
)


snapshot_parts = Table(
    "oddflow_snapshots",
    TABLES,
    Column("pipeline", String(32), primary_key=True),
    Column("generation", BigInteger, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)


bundles = Table(
    "oddflow_bundles",
    TABLES,
    Column("id", String(32), primary_key=True),
    Column("kept", Double, nullable=False),
    Column("about", LargeBinary, nullable=False),
    Column("body", LargeBinary, nullable=False),
)


notes = Table(
    "oddflow_notes",
    TABLES,
    Column("kind", String(32), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)


# A file of events counts from the transaction that lists it here. Any other is a leftover, and is removed.
event_files = Table(
    "oddflow_event_files",
    TABLES,
    Column("name", String(128), primary_key=True),
    Column("kind", String(32), nullable=False),
    Column("writer", String(32), nullable=False),
    Column("first", Double, nullable=False),
    Column("last", Double, nullable=False),
    Column("rows", BigInteger, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("written", Double, nullable=False),  # by the clock
    Column("is_pinned", Boolean, nullable=False),  # it holds what severe incidents keep beyond the usual time
)


# The content of listed files that the event store could not take yet.
waiting_files = Table(
    "oddflow_waiting_files",
    TABLES,
    Column("name", String(128), primary_key=True),
    Column("content", LargeBinary, nullable=False),
)


requests = Table(
    "oddflow_requests",
    TABLES,
    Column("key", LargeBinary, primary_key=True),  # a digest of a body of events
    Column("taken", Double, nullable=False, index=True),
)
