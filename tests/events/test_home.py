import pytest

from oddflow.events.flows import ICMP, UDP, Flow, Flows
from oddflow.events.home import Home


def calls(hosts, count):
    """To and from peers all over the Internet."""
    pairs = ((hosts[at % len(hosts)], f"{20 + at % 97}.{at % 89}.7.7") for at in range(count))
    return [Flow(0, 1, pair[at % 2], 5000, pair[1 - at % 2], 443) for at, pair in enumerate(pairs)]


CAMPUS = [f"198.18.{84 + at % 3}.{at}" for at in range(1, 200)]
STRAYS = calls(["192.168.1.7", "10.0.0.3"], 5)


def settled(flows, size):
    """As the pipeline asks: what must wait is given again."""
    home, flows, taken = Home(), Flows.of(flows), 0
    for end in range(size, len(flows) + size, size):
        taken = end if home.settle(flows[taken:end], end >= len(flows)) else taken
    assert home.is_settled
    return home


@pytest.mark.parametrize("size", [5, 64, 10_000])
def test_a_few_private_addresses_do_not_hide_a_public_site(size):
    home = settled(flows := STRAYS + calls(CAMPUS, 500), size)
    assert home.guess == "198.18.84.0/22" and not home.classify(Flows.of(flows)).is_foreign.any()


@pytest.mark.parametrize("size", [1, 7, 10_000])
def test_a_few_public_flows_do_not_make_a_private_site_public(size):
    assert settled(calls(CAMPUS, 10) + STRAYS * 10, size).guess is None


@pytest.mark.parametrize("size", [3000, 7001, 60_000])
def test_the_first_flows_settle_it_however_they_are_cut(size):
    assert settled(calls(CAMPUS, 16_000) + calls(["203.0.113.9"], 30_000), size).guess == "198.18.84.0/22"


def test_a_private_flow_does_not_wait_and_a_public_site_waits_only_for_a_few():
    assert Home().settle(Flows.of(STRAYS[:1]), False)
    assert not Home().settle(Flows.of(calls(CAMPUS, 1)), False)
    assert (home := Home()).settle(Flows.of(calls(CAMPUS, 10)), False) and home.guess


def test_a_site_may_have_several_networks_but_a_scanner_is_none():
    six = [Flow(0, 1, "2001:db8:1:1::5", 5000, f"2a00:{at + 1:x}::1", 443) for at in range(100)]
    scan = [Flow(0, 0, "203.0.113.66", 5000, host, 22) for host in CAMPUS] * 3
    home = settled(scan + calls(CAMPUS, 300) + six, 10_000)
    assert home.guess == "198.18.84.0/22, 2001:db8:1:1::/64"
    (again := Home()).assume(home.guess)
    assert again.holds_one("2001:db8:1:1::6", {}) and not again.holds_one("203.0.113.66", {})


@pytest.mark.parametrize(
    ("host", "kind", "size", "is_notice"),
    [
        ("10.0.0.", 3, 56, True),
        ("10.0.0.", 11, float("nan"), True),
        ("fd00::", 1, 1200, True),
        ("fd00::", 135, 24, True),
        ("10.0.0.", 3, 1024, False),
        ("10.0.0.", 8, 56, False),
        ("10.0.0.", 13, 12, False),
        ("10.0.0.", 135, 24, False),
        ("10.0.0.", 0, 56, False),
        ("10.0.0.", 255, 56, False),
    ],
)
def test_only_icmp_that_can_be_a_notice_is_chatter(host, kind, size, is_notice):
    flow = Flow(0, 0, f"{host}1", kind, f"{host}2", 0, ICMP, src_bytes=2 * size, src_packets=2)
    flows = Flows.of([flow._replace(protocol=UDP), flow])
    assert Home().classify(flows).is_chatter.tolist() == [False, is_notice]
