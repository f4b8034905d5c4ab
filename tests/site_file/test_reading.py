import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.data.errors import OddflowError
from oddflow.data.words import visible
from oddflow.site_file.entries import Allow, Host
from oddflow.site_file.reading import read_site_file
from oddflow.site_file.writing import as_toml

GOOD = """\
home = ["10.0.0.0/16"]

[[hosts]]
address = "10.0.0.19"
roles = ["scanner"]

[[hosts]]
address = "10.0.0.16"   # the second
name = "backup"
roles = [
    "backup",
    "server",
]

[[allow]]
peer = "*.Backups.example"
port = 443
behaviours = ["upload"]
expires = 2099-06-01
"""


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "site.toml").write_bytes(text.encode(encoding))
    return read_site_file(tmp_path / "site.toml")


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_a_good_file(tmp_path, newline, encoding):
    entries = read(tmp_path, GOOD.replace("\n", newline), encoding).entries
    expires = datetime.datetime(2099, 6, 1, tzinfo=datetime.UTC)
    assert entries.hosts[1] == Host("10.0.0.16", "backup", ("backup", "server"))
    assert entries.allow == (Allow((), ("*.backups.example",), (443,), ("upload",), None, expires),)
    assert entries.in_force(expires.timestamp() - 1).allow and not entries.in_force(expires.timestamp()).allow


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"server"', '"sever"', "line 12, hosts.roles: 'sever' is no role here; did you mean 'server'"),
        ("name =", "nmae =", "line 9, hosts.nmae"),
        ('"10.0.0.16"', '"10.0.0.256"', "line 8, hosts.address: '10.0.0.256' is not an address"),
        ('address = "10.0.0.16"', "", "line 7, hosts: this entry needs an address"),
        ("443", '"443"', "line 17, allow.port"),
        ('["upload"]', "[]", "line 18, allow.behaviours: an empty list"),
        ('["upload"]', '["uploads"]', "line 18, allow.behaviours"),
        ("*.Backups", "*Backups", "line 16, allow.peer"),
        ("2099-06-01", '"soon"', "line 19, allow.expires"),
        ("2099-06-01", '2099-06-01\n[[allow]]\nnote = "all"', "line 20, allow: this entry needs one of"),
        ("2099-06-01", '2099-06-01\nindicators = ["a"]', "line 20, allow.indicators: .* at the top"),
        ("home =", 'indicators = ["absent.txt"]\nhome =', "line 1, indicators: absent.txt cannot be read"),
        ("[[allow]]", "[[alow]]", "line 15, alow"),
        ("/16", "/33", "line 1, home"),
        ("port = 443", "port 443", "not TOML: .*line 17"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_mistake_names_its_line_and_key(tmp_path, old, new, message, newline):
    with pytest.raises(OddflowError, match=message):
        read(tmp_path, GOOD.replace(old, new).replace("\n", newline))


@given(note=st.text(min_size=1).filter(str.strip), ports=st.lists(st.integers(0, 65535), max_size=3))
def test_a_written_entry_reads_back_whatever_its_text(tmp_path, note, ports):
    entry = Allow(("10.0.0.0/24",), ("a.example",), tuple(ports), ("beacon",), visible(note.strip()))
    assert read(tmp_path, as_toml(entry)).entries.allow == (entry,)
