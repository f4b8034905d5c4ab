"""The kinds of protocol event, one a file. Those listed here are read, shipped, kept and searched."""

from oddflow.events.protocols.alerts import Alerts
from oddflow.events.protocols.base import ProtocolEvents
from oddflow.events.protocols.dce_rpc import DceRpc
from oddflow.events.protocols.dhcp import Dhcp
from oddflow.events.protocols.dns import Dns
from oddflow.events.protocols.http import Http
from oddflow.events.protocols.kerberos import Kerberos
from oddflow.events.protocols.ntlm import Ntlm
from oddflow.events.protocols.smb import Smb
from oddflow.events.protocols.tls import Certificates, Tls

# A row is of the first kind that it fits. An alert may repeat the fields of the protocol that it was raised
# on.
PROTOCOLS: tuple[type[ProtocolEvents], ...] = (
    *(Alerts, Dns, Tls, Http, Kerberos, Ntlm, DceRpc, Smb, Dhcp, Certificates),
)
