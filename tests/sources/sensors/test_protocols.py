"""Each kind of protocol event, as Zeek, Suricata and ECS write it."""

import json

import pytest

from oddflow.events import arrow
from oddflow.events.events import KINDS
from tests.support.logs import read_events, rows, saved

CLIENT, SERVER, TIME = "10.0.0.5", "10.0.0.9", "2027-01-01T00:00:00.000000+0000"
ZEEK = {
    "ts": 1798761600.0,
    "uid": "C1",
    "id.orig_h": CLIENT,
    "id.orig_p": 50000,
    "id.resp_h": SERVER,
    "id.resp_p": 445,
}
SURICATA = {
    "timestamp": TIME,
    "flow_id": 1,
    "src_ip": CLIENT,
    "src_port": 50000,
    "dest_ip": SERVER,
    "dest_port": 445,
}
ANSWER = SURICATA | {"src_ip": SERVER, "src_port": 88, "dest_ip": CLIENT, "dest_port": 50000}
ECS = {
    "@timestamp": TIME,
    "source": {"ip": CLIENT, "port": 50000},
    "destination": {"ip": SERVER, "port": 445},
}
SVCCTL = "367abb81-9844-35f1-ad32-98f038001003"

# The fields and their values; then Zeek's log and row, Suricata's event, and the same in ECS.
CASES = {
    "tls": (
        {"name": "", "ja3": "ab", "subject": "CN=a", "issuer": "CN=b"},
        ("ssl", {"server_name": None, "established": True, "ja3": "AB", "subject": "CN=a", "issuer": "CN=b"}),
        {
            "event_type": "tls",
            "tls": {"version": "TLS 1.2", "ja3": {"hash": "ab"}, "subject": "CN=a", "issuerdn": "CN=b"},
        },
        {
            "tls": {
                "established": True,
                "client": {"ja3": "ab"},
                "server": {"subject": "CN=a", "issuer": "CN=b"},
            }
        },
    ),
    "tls quic": (
        {"name": "a.example"},
        ("quic", {"version": "1", "server_name": "A.example"}),
        {"event_type": "quic", "quic": {"version": "1", "sni": "a.example"}},
        {"tls": {"client": {"server_name": "a.example"}}},
    ),
    "http": (
        {"name": "a.example", "method": "get", "path": "/A.png", "status": 200, "onward_port": 8080},
        (
            "http",
            {
                "method": "GET",
                "host": "a.example:8080",
                "uri": "http://me:secret@a.example:8080/A.png?secret",
                "status_code": 200,
            },
        ),
        {
            "event_type": "http",
            "http": {
                "hostname": "a.example",
                "url": "http://a.example:8080/A.png;secret",
                "http_method": "GET",
                "status": 200,
            },
        },
        {
            "url": {"original": "http://a.example:8080/A.png#secret"},
            "http": {"request": {"method": "get"}, "response": {"status_code": 200}},
        },
    ),
    "http connect": (
        {"name": "2001:db8::1", "path": "", "onward_port": 443},
        ("http", {"method": "CONNECT", "host": "[2001:db8::1]", "uri": "[2001:db8::1]:443"}),
        {"event_type": "http", "http": {"url": "[2001:db8::1]:443", "http_method": "CONNECT"}},
        {"url": {"original": "[2001:db8::1]:443"}, "http": {"request": {"method": "CONNECT"}}},
    ),
    "dhcp": (
        {"mac": "00:00:5e:00:53:0a", "host_name": "LT-1"},
        (
            "dhcp",
            {
                "mac": "00:00:5E:00:53:0A",
                "assigned_addr": CLIENT,
                "host_name": "LT-1",
                "msg_types": ["REQUEST", "ACK"],
            },
        ),
        ANSWER
        | {
            "event_type": "dhcp",
            "dhcp": {
                "client_mac": "00:00:5e:00:53:0a",
                "assigned_ip": CLIENT,
                "dhcp_type": "ack",
                "hostname": "LT-1",
            },
        },
        {"zeek": {"dhcp": {"address": {"assigned": CLIENT, "mac": "00-00-5E-00-53-0A"}, "hostname": "LT-1"}}},
    ),
    "kerberos": (
        {"type": "tgs", "user": "Ana", "service": "sql/db", "cipher": "rc4-hmac", "success": 1},
        (
            "kerberos",
            {
                "request_type": "TGS",
                "client": "Ana/ACME",
                "service": "sql/db",
                "success": True,
                "cipher": "rc4-hmac",
            },
        ),
        ANSWER
        | {
            "event_type": "krb5",
            "krb5": {
                "msg_type": "KRB_TGS_REP",
                "cname": "Ana",
                "sname": "sql/db",
                "ticket_encryption": "rc4-hmac",
            },
        },
        {
            "zeek": {
                "kerberos": {
                    "request_type": "TGS",
                    "client": "Ana/ACME",
                    "service": "sql/db",
                    "success": True,
                    "cipher": "rc4-hmac",
                }
            }
        },
    ),
    "ntlm": (
        {"user": "ana", "host_name": "LT-1", "success": 1},
        ("ntlm", {"username": "ana", "hostname": "LT-1", "domainname": "ACME", "success": True}),
        {
            "event_type": "smb",
            "smb": {"status": "STATUS_SUCCESS", "ntlmssp": {"user": "ana", "host": "LT-1"}},
        },
        {"zeek": {"ntlm": {"username": "ana", "hostname": "LT-1", "success": True}}},
    ),
    "dce_rpc": (
        {"endpoint": "svcctl", "operation": "CreateServiceW"},
        ("dce_rpc", {"endpoint": "svcctl", "operation": "CreateServiceW"}),
        {
            "event_type": "dcerpc",
            "dcerpc": {"req": {"opnum": 12}, "interfaces": [{"uuid": SVCCTL, "version": "2.0"}]},
        },
        {"zeek": {"dce_rpc": {"endpoint": "svcctl", "operation": "CreateServiceW"}}},
    ),
    "smb": (
        {"action": "rename", "share": "\\\\b\\c$", "file": "x\\a.lock", "earlier_file": "a"},
        (
            "smb_files",
            {
                "action": "SMB::FILE_RENAME",
                "path": "\\\\b\\c$",
                "name": "x\\a.lock",
                "size": 1,
                "prev_name": "a",
            },
        ),
        {
            "event_type": "smb",
            "smb": {
                "command": "SMB2_COMMAND_SET_INFO",
                "share": "\\\\b\\c$",
                "rename": {"from": "a", "to": "x\\a.lock"},
            },
        },
        {
            "zeek": {
                "smb_files": {
                    "action": "SMB::FILE_RENAME",
                    "path": "\\\\b\\c$",
                    "name": "x\\a.lock",
                    "previous_name": "a",
                }
            }
        },
    ),
    "alert": (
        {"signature": "Intel::Notice", "priority": 2},
        ("notice", {"note": "Intel::Notice", "msg": "hit"}),
        ANSWER
        | {
            "event_type": "alert",
            "alert": {"signature": "Intel::Notice", "severity": 2},
            "http": {"hostname": "a"},
        },
        {"event": {"kind": "alert", "severity": 2}, "rule": {"name": "Intel::Notice"}},
    ),
}


def _cell(value):
    if type(value) is list:
        return ",".join(value)
    return (
        {None: "-", True: "T"}[value] if value is None or value is True else str(value).replace("\\", "\\\\")
    )


def written(form, zeek, suricata, ecs):
    log, row = zeek[0], ZEEK | zeek[1]
    if log == "dhcp":
        row = {"ts": ZEEK["ts"], "uids": ["C1"], **zeek[1]}
    if form == "columns":
        return (
            f"#separator \\x09\n#path\t{log}\n#fields\t"
            + "\t".join(row)
            + "\n"
            + "\t".join(map(_cell, row.values()))
            + "\n"
        )
    forms = {
        "json": row,
        "json with _path": {"_path": log, **row},
        "suricata": SURICATA | suricata,
        "ecs": ECS | ecs,
    }
    return json.dumps(forms[form]) + "\n"


@pytest.mark.parametrize("form", ["columns", "json", "json with _path", "suricata", "ecs"])
@pytest.mark.parametrize("case", CASES)
def test_every_sensor_gives_the_same_event(case, form, tmp_path):
    expected, *spellings = CASES[case]
    events, notes = read_events(saved(tmp_path / "x.log", written(form, *spellings)))
    shipped = arrow.from_bytes(arrow.to_bytes(events))
    assert not notes and len(events) == 1 and "secret" not in str(rows(events.tables[0]))
    assert rows(shipped[KINDS[case.split()[0]]], " ".join(["src_ip", *expected])) == [
        (CLIENT, *expected.values())
    ]


@pytest.mark.parametrize(
    "row",
    [
        ZEEK | {"method": "INVITE", "uri": "sip:a@b", "status_code": 200},
        ZEEK | {"tunnel_type": "Tunnel::HTTP", "action": "Tunnel::DISCOVER"},
        {"_path": "software", "ts": 1.0, "host": CLIENT, "name": "curl"},
        {"_path": "notice", "ts": 1.0, "note": "CaptureLoss::Too_Much_Loss"},
    ],
)
def test_other_logs_with_the_same_words_are_counted_and_left_out(row, tmp_path):
    events, notes = read_events(
        saved(tmp_path / "x.log", json.dumps(row) + "\n" + written("json", *CASES["ntlm"][1:]))
    )
    assert len(events) == 1 and len(notes) == 1 and "skipped 1 events" in notes[0]


def test_an_attackers_text_is_spelled_out(tmp_path):
    hostile, spelled = "a\x1b[2J\x07\x00\u202e.example", "a\\x1b[2j\\x07\\x00\\u202e.example"
    lines = [
        ZEEK | {"query": hostile},
        ZEEK | {"host": hostile, "uri": hostile},
        ZEEK | {"hostname": "a", "username": hostile},
    ]
    events, _ = read_events(saved(tmp_path / "x.log", "\n".join(map(json.dumps, lines))))
    dns, http, ntlm = events.tables
    assert dns.name[0] == http.name[0] == http.path[0].lower() == ntlm.user[0].lower() == spelled
