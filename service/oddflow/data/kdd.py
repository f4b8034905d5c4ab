"""The 41 features, and their two schemas: one for KDD's records, and one for records derived from flows."""

from typing import NamedTuple

from msgspec.structs import replace

from oddflow.data.schema import ORIGIN_OF, Feature, Schema, Source

FEATURES = (
    Feature("duration", "size", 0, "Length of the connection in seconds", "seconds"),
    Feature("protocol_type", "category", "tcp", "Transport protocol"),
    Feature("service", "category", "http", "Destination service, named from its port"),
    Feature("flag", "category", "SF", "How the connection ended, as Zeek's conn_state", upper_case=True),
    Feature("src_bytes", "size", 240, "Payload bytes from the originator", "bytes"),
    Feature("dst_bytes", "size", 2200, "Payload bytes from the responder", "bytes"),
    Feature("land", "flag", 0, "Both ends have the same address and port"),
    Feature("wrong_fragment", "count", 0, "Malformed fragments"),
    Feature("urgent", "count", 0, "Packets with URG set"),
    Feature("hot", "count", 0, "Suspicious actions in the session"),
    Feature("num_failed_logins", "count", 0, "Failed logins"),
    Feature("logged_in", "flag", 1, "A login succeeded"),
    Feature("num_compromised", "count", 0, "Signs of compromise"),
    Feature("root_shell", "flag", 0, "A root shell was obtained"),
    Feature("su_attempted", "count", 0, "Attempts at `su root`"),
    Feature("num_root", "count", 0, "Accesses as root"),
    Feature("num_file_creations", "count", 0, "Files created"),
    Feature("num_shells", "count", 0, "Shell prompts"),
    Feature("num_access_files", "count", 0, "Operations on access-control files"),
    Feature("num_outbound_cmds", "count", 0, "Outbound commands in an FTP session"),
    Feature("is_host_login", "flag", 0, "The login is a privileged one"),
    Feature("is_guest_login", "flag", 0, "The login is a guest's"),
    Feature("count", "window", 6, "Connections to this host in the last 2 seconds"),
    Feature("srv_count", "window", 7, "Connections to this service in the last 2 seconds"),
    Feature("serror_rate", "rate", 0, "Share of `count` with a SYN error"),
    Feature("srv_serror_rate", "rate", 0, "Share of `srv_count` with a SYN error"),
    Feature("rerror_rate", "rate", 0, "Share of `count` rejected or reset"),
    Feature("srv_rerror_rate", "rate", 0, "Share of `srv_count` rejected or reset"),
    Feature("same_srv_rate", "rate", 1, "Share of `count` to this service"),
    Feature("diff_srv_rate", "rate", 0, "Distinct services in `count`, as a share; 0 if one"),
    Feature("srv_diff_host_rate", "rate", 0, "Distinct hosts in `srv_count`, as a share; 0 if one"),
    Feature("dst_host_count", "window", 40, "Recent connections to this host, up to 255"),
    Feature("dst_host_srv_count", "window", 255, "Recent connections to this service, up to 255"),
    Feature("dst_host_same_srv_rate", "rate", 1, "Share of `dst_host_count` to this service"),
    Feature("dst_host_diff_srv_rate", "rate", 0, "Distinct services in `dst_host_count`, as a share"),
    Feature("dst_host_same_src_port_rate", "rate", 0.03, "Share of `dst_host_count` from this source port"),
    Feature(
        "dst_host_srv_diff_host_rate", "rate", 0.04, "Distinct hosts in `dst_host_srv_count`, as a share"
    ),
    Feature("dst_host_serror_rate", "rate", 0, "Share of `dst_host_count` with a SYN error"),
    Feature("dst_host_srv_serror_rate", "rate", 0, "Share of `dst_host_srv_count` with a SYN error"),
    Feature("dst_host_rerror_rate", "rate", 0, "Share of `dst_host_count` rejected or reset"),
    Feature("dst_host_srv_rerror_rate", "rate", 0, "Share of `dst_host_srv_count` rejected or reset"),
)


class Weights(NamedTuple):
    """How much each kind of feature counts. `benchmarks/validation.py` compares the alternatives."""

    size: float  # duration and bytes
    window: float  # connection counts
    protocol: float
    service: float
    flag: float
    unseen: float
    least_spread: float


def weighted(schema: Schema, weights: Weights) -> Schema:
    by_kind = {"size": weights.size, "window": weights.window}
    by_name = {"protocol_type": weights.protocol, "service": weights.service, "flag": weights.flag}
    features = tuple(
        replace(feature, weight=by_name.get(feature.name, by_kind.get(feature.kind, 1.0)))
        for feature in schema.features
    )
    return replace(schema, features=features, unseen_weight=weights.unseen, least_spread=weights.least_spread)


# In KDD records, sizes tell sessions apart, benign programs change port, and ICMP is rarely benign.
KDD_WEIGHTS = Weights(size=3, window=1, protocol=5, service=0.5, flag=2, unseen=2, least_spread=0.08)
# In one site's logs, sizes and the rates over small windows are noisy, and a new service is news.
LOG_WEIGHTS = Weights(size=1, window=1, protocol=2, service=5, flag=2, unseen=3, least_spread=0.5)

KDD = weighted(Schema("kdd", FEATURES), KDD_WEIGHTS)
LOGS = weighted(Schema("flows", FEATURES, folds="time", services="kdd-ports"), LOG_WEIGHTS)

# For code that is about these features in particular. All else asks the bundle's schema.
NAMES, NUMERIC_NAMES, EXAMPLE = KDD.names, KDD.numeric_names, KDD.example


def schema_for(source: Source, read_as: Schema = KDD) -> Schema:
    """The schema of a model for records of this source, which were read with the features of `read_as`."""
    return {"kdd": KDD, "flows": LOGS, read_as.origin: read_as}.get(ORIGIN_OF[source], read_as)
