"""What is pasted into the search, and the links to a look-up service."""

import pytest

from oddflow.data.errors import OddflowError, RecordError
from oddflow.runtime.lookups import lookups
from oddflow.runtime.preparing import prepare
from oddflow.runtime.search_text import read_text
from oddflow.runtime.settings import Settings


@pytest.mark.parametrize(
    ("given", "read"),
    [
        (" 10.0.0.7 ", ("10.0.0.7", True, None)),
        ("203.0.113[.]9:8443", ("203.0.113.9", True, 8443)),
        ("10.0.3.9/24", ("10.0.3.0/24", True, None)),
        ("[2001:DB8:0::9]:443", ("2001:db8::9", True, 443)),
        ("2001:db8::443", ("2001:db8::443", True, None)),
        ("hxxps[://]bad(dot)example:8080/a.php?b=c", ("bad.example", False, 8080)),
        ("http://203.0.113.9/8", ("203.0.113.9", True, None)),
        ("bad[.]example/a.php", ("bad.example", False, None)),
        ("*.bad.example.", ("bad.example", False, None)),
        ("CORP\\ann", ("ann", False, None)),
        ("02:00:00:00:00:01", ("02:00:00:00:00:01", False, None)),
        ("CHhAvVGS1DHFjwGM9", ("CHhAvVGS1DHFjwGM9", False, None)),
    ],
)
def test_a_text_is_read_as_it_was_meant(given, read):
    assert read_text(given) == read


@pytest.mark.parametrize("given", ["", " . ", "10.0.0.256", "10.0.0.0/33", "10.0.0.7:65536", "1::2::3"])
def test_a_text_that_can_mean_nothing_is_refused(given):
    with pytest.raises(RecordError) as refused:
        read_text(given)
    assert refused.value.field == "q"


def test_a_name_cannot_change_the_link_that_it_is_put_in():
    [found] = lookups(["https://siem.example/{}?q={}"], "a/b?c&d#e")
    assert (found.site, found.url) == (
        "siem.example",
        "https://siem.example/{0}?q={0}".format("a%2Fb%3Fc%26d%23e"),
    )


@pytest.mark.parametrize(
    "url",
    ["javascript:open('{}')", "siem.example/{}", "https://siem.example/", "https://{}", "https://siem{}/"],
)
def test_a_lookup_url_must_be_a_web_address_with_a_place_for_the_peer(url):
    with pytest.raises(OddflowError, match="--lookup-url"):
        prepare(Settings(None, lookup_urls=[url]))
