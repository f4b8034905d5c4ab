"""What is said of a peer, and what that is worth."""

import pytest
from mmdb_writer import MMDBWriter
from netaddr import IPSet

from oddflow.data.errors import OddflowError
from oddflow.data.incidents import PeerFacts
from oddflow.identity import lists
from oddflow.identity.peers import Directory


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("settings-win.data.microsoft.com", PeerFacts("microsoft.com", "popular")),
        ("d0made0up0name.cloudfront.net", PeerFacts("d0made0up0name.cloudfront.net", "obscure", "shared")),
        ("x.made-up-77.sharepoint.com", PeerFacts("made-up-77.sharepoint.com", "obscure", "shared")),
        ("made-up-77.duckdns.org", PeerFacts("made-up-77.duckdns.org", "obscure", "dynamic-dns")),
        ("www.made-up-77-name.co.uk", PeerFacts("made-up-77-name.co.uk", "obscure")),
        ("printer.local", PeerFacts()),
    ],
)
def test_a_name_says_how_popular_it_is_and_whose_tenant(name, facts):
    assert Directory().facts([name], {name: name}) == {name: facts}


def test_an_address_says_whose_cloud_it_is_in_and_what_it_does():
    peers = ["9.9.9.9", "104.16.0.1", "2606:4700::1", "162.142.125.3", "203.0.113.1"]
    assert list(Directory().facts(peers, {}).values()) == [
        PeerFacts(public_resolver=True),
        PeerFacts(cloud="Cloudflare"),
        PeerFacts(cloud="Cloudflare"),
        PeerFacts(scanner=True),
        PeerFacts(),
    ]


def test_mmdb_files_add_the_owner_and_the_country(tmp_path):
    records = {"autonomous_system_organization": "Example\x1b Net"}, {"country": {"iso_code": "NZ"}}
    for number, record in enumerate(records):
        (writer := MMDBWriter()).insert_network(IPSet(["203.0.113.0/24"]), record)
        writer.to_db_file(str(tmp_path / f"{number}.mmdb"))
    facts = Directory(sorted(tmp_path.glob("*.mmdb"))).facts(["203.0.113.1", "192.0.2.1", "2001:db8::1"], {})
    assert list(facts.values()) == [
        PeerFacts(owner="Example\\x1b Net", country="NZ"),
        PeerFacts(),
        PeerFacts(),
    ]


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), (b"text", "no MMDB file")])
def test_a_bad_mmdb_file_is_named(tmp_path, content, cause):
    if content:
        (tmp_path / "x.mmdb").write_bytes(content)
    with pytest.raises(OddflowError, match=f"x.mmdb.*{cause}"):
        Directory([tmp_path / "x.mmdb"])


def test_the_lists_are_compiled_once_and_again_if_their_file_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    usual, times = lists._compiled(), []
    monkeypatch.setattr(lists, "_compile", lambda _: times.append(1) or usual)
    assert lists._compiled.__wrapped__().keys() == lists._compiled.__wrapped__().keys() and len(times) == 1
    [path] = tmp_path.rglob("*.npz")
    assert path.stat().st_size < 20e6
    path.write_bytes(path.read_bytes()[:1000])
    assert lists._compiled.__wrapped__().keys() == usual.keys() and len(times) == 2
