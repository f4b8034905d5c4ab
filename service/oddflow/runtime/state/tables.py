"""The tables of labels and incidents. A `body` is the JSON of a struct in `triage` or `data.incidents`.

Another module declares its own table on `TABLES`, and is named in `migrations.TABLE_MODULES`.
"""

from sqlalchemy import (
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
    Column("threshold", Double),  # the severity from which an incident notifies, as the hunter last set it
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

# What the two producers of incidents wrote: groups of records, and the hunter's incidents.
groups = Table(
    "oddflow_groups",
    TABLES,
    Column("id", String(32), primary_key=True),
    Column("opened", BigInteger, nullable=False),  # the revision that first stored it
    Column("revision", BigInteger, nullable=False, index=True),
    Column("changed", Double, nullable=False),  # by the clock, not in the traffic's time
    Column("listed", Boolean),  # whether it has a row in `incidents`; null until that is worked out
    Column("merged_into", String(32)),
    Column("tally", LargeBinary, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Index("oddflow_groups_by_age", "listed", "changed"),
)
host_incidents = Table(
    "oddflow_host_incidents",
    TABLES,
    Column("id", String(32), primary_key=True),
    Column("body", LargeBinary, nullable=False),
)

# One row for each incident of either producer. It is narrow, so that any mix of filters can scan it.
# Addresses are 16 bytes, with IPv4 mapped into IPv6, so a block is a range.
incidents = Table(
    "oddflow_incidents",
    TABLES,
    Column("id", String(32), primary_key=True),
    Column("hunted", Boolean, nullable=False),
    Column(
        "story", String(32), nullable=False, index=True
    ),  # the hunter's incident that takes it in, or itself
    Column("part_of", String(32)),  # the one of its story that is listed in its place
    Column("status", String(8), nullable=False),
    Column("label", String(32), index=True),
    Column("severity", Double, nullable=False),
    Column("notify", Boolean, nullable=False),
    Column("announced", Boolean, nullable=False),  # since it last opened
    Column("synthetic", Boolean, nullable=False),
    Column("behaviours", Integer, nullable=False),  # a bit for each
    Column("host", LargeBinary),
    Column("at_home", Boolean, nullable=False),  # whether the host is a home address
    Column("peer", LargeBinary),  # if it has just one; several are in `further_addresses`
    Column("names", Text),  # of the peers, in lower case
    Column("first_seen", Double, nullable=False),
    Column("last_seen", Double, nullable=False),
    Column("records", BigInteger, nullable=False),
    Column("changed", Double, nullable=False),  # by the clock; retention counts from it
    Index("oddflow_incidents_by_host", "host", "at_home", "part_of", "status", "severity"),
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
outbox = Table(
    "oddflow_outbox",
    TABLES,
    Column("incident", String(32), primary_key=True),
    Column("queued", Double, nullable=False),
    Column("due", Double, index=True),  # null once Alertmanager has been told of its end
    Column("identity", LargeBinary),  # the labels that Alertmanager knows it by; null until it is sent
)
