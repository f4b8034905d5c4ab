"""What a port is for, in the words that an analyst uses."""

_TCP = {
    20: "FTP data", 21: "FTP", 22: "SSH", 23: "Telnet", 25: "SMTP", 53: "DNS", 80: "HTTP", 88: "Kerberos",
    110: "POP3", 135: "Windows RPC", 139: "SMB", 143: "IMAP", 389: "LDAP", 443: "HTTPS", 445: "SMB",
    465: "SMTP", 587: "SMTP", 636: "LDAP", 853: "DNS over TLS", 993: "IMAP", 995: "POP3", 1433: "SQL Server",
    1521: "Oracle", 2049: "NFS", 3306: "MySQL", 3389: "RDP", 5222: "XMPP", 5432: "PostgreSQL", 5900: "VNC",
    5985: "WinRM", 5986: "WinRM", 6379: "Redis", 6667: "IRC", 8080: "HTTP", 8443: "HTTPS", 27017: "MongoDB",
}  # fmt: skip
_UDP = {
    53: "DNS", 67: "DHCP", 68: "DHCP", 69: "TFTP", 88: "Kerberos", 123: "NTP", 137: "NetBIOS", 138: "NetBIOS",
    161: "SNMP", 162: "SNMP", 389: "LDAP", 443: "QUIC", 500: "IPsec", 514: "syslog", 546: "DHCP", 547: "DHCP",
    1900: "SSDP", 3389: "RDP", 3478: "STUN", 4500: "IPsec", 5060: "SIP", 5351: "NAT-PMP", 5353: "mDNS",
}  # fmt: skip


def _ports_of(names: dict[int, str], *services: str) -> tuple[int, ...]:
    return tuple(port for port, name in names.items() if name in services)


DNS_PORT = 53
# TCP services through which one machine is run from another.
ADMINISTRATION_PORTS = _ports_of(_TCP, "SSH", "Telnet", "Windows RPC", "SMB", "RDP", "VNC", "WinRM")
# TCP services that begin by asking for a password.
LOGIN_PORTS = _ports_of(
    _TCP,
    *("FTP", "SSH", "Telnet", "SMB", "RDP", "VNC", "WinRM", "POP3", "IMAP"),
    *("SQL Server", "Oracle", "MySQL", "PostgreSQL", "Redis", "MongoDB"),
)
# Those of them that take one in a few bytes, with no handshake.
PLAIN_LOGIN_PORTS = _ports_of(_TCP, "FTP", "Telnet", "POP3", "IMAP", "VNC", "Redis")
# UDP services that run on a timer by design.
HOUSEKEEPING_PORTS = _ports_of(
    _UDP, "DNS", "DHCP", "NTP", "NetBIOS", "SNMP", "syslog", "SSDP", "STUN", "NAT-PMP", "mDNS"
)
MAIL_PORTS = _ports_of(_TCP, "SMTP", "POP3", "IMAP")
SMB_PORTS = _ports_of(_TCP, "SMB")
FILE_SHARING_PORTS = _ports_of(_TCP, "Windows RPC", "SMB")
# Those from which much of a site's data can be read.
DATA_PORTS = _ports_of(
    _TCP, "SMB", "NFS", "SSH", "SQL Server", "Oracle", "MySQL", "PostgreSQL", "Redis", "MongoDB"
)
DIRECTORY_PORTS = (*_ports_of(_TCP, "LDAP"), 3268, 3269, 9389)  # with the global catalog, and its web service
FIRST_RPC_PORT = 49152
PUSH_PORTS = (5223, 5228)  # Apple's and Google's
# Where these protocols surprise nobody.
HTTP_PORTS = (80, 3128, 8000, 8080, 8530)
TLS_PORTS = (443, 8443, 636, 853, 989, 990, 3389, 5061, *MAIL_PORTS, *PUSH_PORTS, 5222, 5671, 8883)
# TCP services that are asked on a timer: controllers of plant, UPnP and its kin, and monitoring agents.
POLLED_PORTS = (102, 502, 2404, 4840, 20000, 44818, 2869, 5000, 5357, 49152, 5666, 9100, 9182, 10050, 10051)
KNOWN_TCP_PORTS = (*_TCP, *HTTP_PORTS, *TLS_PORTS, 1883, 3478, 5938)  # with MQTT, STUN and TeamViewer
WEB_PORTS = _ports_of(_TCP, "HTTP", "HTTPS")


def service_name(protocol: str, port: int) -> str | None:
    """The service that usually has this port, if it is a well-known one."""
    return {"tcp": _TCP, "udp": _UDP}.get(protocol, {}).get(port)
