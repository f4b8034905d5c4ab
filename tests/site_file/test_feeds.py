import ipaddress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.data.addresses import from_texts, is_address
from oddflow.data.errors import OddflowError
from oddflow.identity.indicators import Indicators
from oddflow.site_file.feeds import read_feed


def read(tmp_path, text):
    (tmp_path / "feed.txt").write_bytes(text.encode())
    return read_feed(tmp_path / "feed.txt")


def hits(feed, *peers):
    addresses = from_texts(each if is_address(each) else "::1" for each in peers)
    names = np.array(["" if is_address(each) else each for each in peers], object)
    found = Indicators([feed]).find(addresses, np.ones(len(peers), bool), names)
    return [found[at].indicator if at in found else None for at in range(len(peers))]


@pytest.mark.parametrize(
    ("line", "indicator"),
    [
        *((each, "203.0.113.9") for each in ("203.0.113.9", " 203.0.113[.]9\t# C2", "203.0.113.9:443")),
        *(
            (each, "203.0.113.9")
            for each in ('"203.0.113.9",7', "203.0.113.9\t5", "http://203.0.113.9/a.exe")
        ),
        ("203.0.113.0/24 ; SBL1", "203.0.113.0/24"),
        *((each, "2001:db8::9") for each in ("2001:DB8:0::9", "[2001:db8::9]:443")),
        *(
            (each, "bad.example")
            for each in ("BAD.example.", "bad(.)example", "bad[dot]example", "*.bad.example")
        ),
        *(
            (each, "bad.example")
            for each in ("0.0.0.0 bad.example", "127.0.0.1\tother.example bad.example # x")
        ),
        *((each, "bad.example") for each in ("||bad.example^", "hxxps[://]bad[.]example:8443/gate.php?a#b")),
        ("bücher.example", "xn--bcher-kva.example"),
    ],
)
def test_a_line_as_feeds_publish_it(tmp_path, line, indicator):
    head = "\ufeff# A feed\r\n! of today\r\n\r\n127.0.0.1 localhost\r\n::1 ip6-localhost ip6-loopback\r\n"
    feed, warning = read(tmp_path, f"{head}127.0.0.1 localhost.localdomain\r\n0.0.0.0 0.0.0.0\r\n{line}")
    assert (hits(feed, indicator.partition("/")[0]), warning) == ([indicator], None)
    assert hits(feed, "127.0.0.1", "0.0.0.0", "localhost.localdomain") == [None] * 3


def test_a_domain_holds_what_is_under_it_and_nothing_that_only_ends_alike(tmp_path):
    feed, _ = read(tmp_path, "# with old line ends\rbad.example\r")
    assert hits(feed, "a.b.bad.example", "notbad.example", "example") == ["bad.example", None, None]


@pytest.mark.parametrize(
    "line", ["dst_ip", "203.0.113.256", "0.0.0.0/0", "com", "https://github.com/a/b.exe"]
)
def test_a_line_that_would_list_nothing_or_too_much_is_counted_and_named(tmp_path, line):
    feed, warning = read(tmp_path, f"bad.example\n\n{line}\n")
    assert feed.size == 1 and warning.startswith(f"feed.txt, line 3: '{line}'") and "1 such line" in warning


def test_an_error_page_is_no_feed_and_an_empty_file_is_warned_of(tmp_path):
    with pytest.raises(OddflowError, match="line 1"):
        read(tmp_path, "<html>\n<h1>Too many requests</h1>\n")
    feed, warning = read(tmp_path, "")
    assert (hits(feed, "203.0.113.9", "bad.example"), warning) == ([None, None], "feed.txt lists nothing.")


@given(
    st.lists(st.tuples(st.ip_addresses(), st.integers(0, 24)), min_size=1, max_size=8),
    st.integers(0, 1 << 25),
)
def test_blocks_hold_just_their_addresses(tmp_path, starts, offset):
    blocks = [ipaddress.ip_network((start, start.max_prefixlen - bits), False) for start, bits in starts]
    blocks = [each for each in blocks if each.version == 4 or int(each[0]) >> 48]  # the rest hold IPv4's
    peers = [type(start)(int(start) ^ offset) for start, _ in starts]
    peers = [each for each in peers if each.version == 4 or int(each) >> 48]
    feed, _ = read(tmp_path, "\n".join(map(str, blocks)))
    found = hits(feed, *map(str, peers))
    assert [bool(each) for each in found] == [any(peer in each for each in blocks) for peer in peers]
