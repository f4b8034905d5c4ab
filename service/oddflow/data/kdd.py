"""The 41 features. The record schema, the readers, the encoding and OpenAPI all follow from this table."""

from functools import lru_cache
from typing import Literal, NamedTuple

Kind = Literal["category", "size", "window", "count", "flag", "rate"]

# Far above any real count, and low enough to shut out Infinity.
LARGEST_COUNT = 1e19


class Feature(NamedTuple):
    name: str
    kind: Kind
    example: float | str
    meaning: str

    @property
    def is_fraction(self) -> bool:
        return self.kind in ("flag", "rate")

    @property
    def maximum(self) -> float:
        return 1.0 if self.is_fraction else LARGEST_COUNT


FEATURES = (
    Feature("duration", "size", 0, "Length of the connection in seconds"),
    Feature("protocol_type", "category", "tcp", "Transport protocol"),
    Feature("service", "category", "http", "Destination service, named from its port"),
    Feature("flag", "category", "SF", "How the connection ended, as Zeek's conn_state"),
    Feature("src_bytes", "size", 240, "Payload bytes from the originator"),
    Feature("dst_bytes", "size", 2200, "Payload bytes from the responder"),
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

NAMES = tuple(feature.name for feature in FEATURES)
NUMERIC = tuple(feature for feature in FEATURES if feature.kind != "category")
NUMERIC_NAMES = tuple(feature.name for feature in NUMERIC)
CATEGORY_NAMES = tuple(feature.name for feature in FEATURES if feature.kind == "category")
# The order of the features once encoded: numbers first.
ENCODED_NAMES = NUMERIC_NAMES + CATEGORY_NAMES
EXAMPLE = {feature.name: feature.example for feature in FEATURES}

# A record's protocol, service and flag.
Categories = tuple[str, str, str]


@lru_cache(maxsize=4096)
def canonical(categories: Categories) -> Categories:
    """One spelling for each value, whatever letter case a file used."""
    protocol, service, flag = categories
    return protocol.strip().lower(), service.strip().lower(), flag.strip().upper()
