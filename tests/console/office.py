"""A small office as Zeek's logs of every kind, and a real service that follows them.

Ann's laptop moves from one address to another, which leaves the first to a machine with a hostile name.
"""

import json
from collections import defaultdict
from contextlib import contextmanager

from tests.console.site import MIDNIGHT
from tests.support.browser import MARKUP
from tests.support.processes import Server, eventually

FIRST, SECOND, CONTROLLER, PROXY = "10.0.0.7", "10.0.0.8", "10.0.0.10", "10.0.0.14"
C2 = "x7kq2v.duckdns.org"  # reached through the proxy, so that it has no address
MOVED, HANDED_ON = 4 * 3600, 5 * 3600
ANSWERED = {"conn_state": "SF", "duration": 0.5, "orig_bytes": 900, "resp_bytes": 2000}
EVERY_KIND = {
    "ssl": {"server_name": "shop.example", "version": "TLSv12", "subject": f"CN={MARKUP}", "issuer": "CN=CA"},
    "http": {"method": "GET", "host": "shop.example", "uri": f"/{MARKUP}", "status_code": 404},
    "ntlm": {"username": "ann", "hostname": "LT-ANN", "domainname": "CORP", "success": False},
    "dce_rpc": {"endpoint": "svcctl", "operation": "OpenSCManagerW"},
    "smb_files": {"action": "SMB::FILE_RENAME", "path": "docs", "name": MARKUP, "prev_name": "a", "size": 9},
    "notice": {"note": "SSL::Invalid_Server_Cert", "msg": MARKUP},
}


def _logs():
    logs = defaultdict(list)

    def note(log, second, source, destination, port, **fields):
        ends = {
            "id.orig_h": source,
            "id.orig_p": 20_000 + second,
            "id.resp_h": destination,
            "id.resp_p": port,
        }
        logs[log].append({"ts": MIDNIGHT + second, "uid": f"C{second}", "proto": "tcp"} | ends | fields)

    def arrive(second, address, mac, name, user):
        lease = {"assigned_addr": address, "server_addr": CONTROLLER, "mac": mac, "host_name": name}
        logs["dhcp"].append({"ts": MIDNIGHT + second, "uids": [f"D{second}"], "lease_time": 36_000} | lease)
        logon = {"request_type": "AS", "client": f"{user}/CORP", "service": "krbtgt/CORP", "success": True}
        note("kerberos", second + 20, address, CONTROLLER, 88, **logon)
        note("conn", second + 20, address, CONTROLLER, 88, **ANSWERED)

    def sweep(second, source, block):
        for at in range(1, 200):
            note("conn", second + at, source, f"{block}.{at}", 445, conn_state="S0")

    arrive(0, FIRST, "02:00:00:00:00:01", "LT-ANN", "ann")
    for second, (log, fields) in enumerate(EVERY_KIND.items(), 30):
        note(log, second, FIRST, CONTROLLER, 445, **fields)
    for second in range(100, MOVED - 100, 60):
        note("http", second, FIRST, PROXY, 3128, method="CONNECT", host=C2, uri=f"{C2}:443", status_code=200)
        note("conn", second, FIRST, PROXY, 3128, **ANSWERED)
    arrive(MOVED, SECOND, "02:00:00:00:00:01", "LT-ANN", "ann")
    sweep(MOVED + 100, SECOND, "10.9.0")
    arrive(HANDED_ON, FIRST, "02:00:00:00:00:02", MARKUP, MARKUP)
    sweep(HANDED_ON + 100, FIRST, "10.0.0")
    return logs


@contextmanager
def served_office(folder, *options):
    logs = _logs()
    (folder / "logs").mkdir()
    for name, rows in logs.items():
        (folder / f"logs/{name}.log").write_text("".join(json.dumps(row) + "\n" for row in rows))
    with Server("--state", folder / "state", "--follow", folder / "logs", *options) as server:
        eventually(lambda: server.get("/v1/events")["total"] == sum(map(len, logs.values())))
        eventually(lambda: server.get("/v1/incidents", behaviour="sweep")["total"] == 2)
        yield server
