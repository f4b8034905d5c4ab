"""A capture made here, read by NFStream, and exported by softflowd to nfcapd on loopback."""

import gzip
import socket
import ssl
import subprocess
from contextlib import suppress

import dpkt
import pytest

from oddflow.data.errors import OddflowError
from oddflow.events.flows import ICMP, TCP, UDP, Flows
from oddflow.events.protocols.dns import Dns
from oddflow.events.protocols.tls import Tls
from oddflow.sources.sensors.capture_end import cut_in
from tests.support.exporters import ACK, FIN, PSH, RST, SYN
from tests.support.logs import read_events, read_flows, rows, saved
from tests.support.processes import program
from tests.support.systems import nfcapd

START = 1_700_000_000
CLIENT, SERVER = "10.0.0.5", "192.0.2.9"
EXPECTED = [
    (CLIENT, 40000, SERVER, 443, TCP, "SF", 300, 1200),
    (CLIENT, 40001, SERVER, 23, TCP, "REJ", 0, 0),
    (CLIENT, 40002, SERVER, 445, TCP, "S0", 0, 0),
    (CLIENT, 40003, SERVER, 53, UDP, "SF", 30, 90),
    (CLIENT, 40004, SERVER, 8883, TCP, "SF", 3000, 12000),
    ("2001:db8::5", 40005, "2001:db8::9", 22, TCP, "SF", 300, 1200),
]
FIELDS = "src_ip src_port dst_ip dst_port protocol state src_bytes dst_bytes"


def frame(source, destination, body):
    protocol = {dpkt.tcp.TCP: TCP, dpkt.udp.UDP: UDP, dpkt.icmp.ICMP: ICMP}[type(body)]
    family = socket.AF_INET6 if ":" in source else socket.AF_INET
    ends = {"src": socket.inet_pton(family, source), "dst": socket.inet_pton(family, destination)}
    if family == socket.AF_INET:
        return bytes(dpkt.ethernet.Ethernet(data=dpkt.ip.IP(**ends, p=protocol, data=body)))
    packet = dpkt.ip6.IP6(**ends, nxt=protocol, plen=len(body), data=body)
    return bytes(dpkt.ethernet.Ethernet(type=dpkt.ethernet.ETH_TYPE_IP6, data=packet))


def tcp(time, ports, steps, hosts=(CLIENT, SERVER)):
    """A step is the seconds since the last, whether the client sends, the flags, and the payload."""
    for pause, is_client, flags, size in steps:
        time, way = time + pause, 1 if is_client else -1
        source, destination = ports[::way]
        segment = dpkt.tcp.TCP(
            sport=source, dport=destination, flags=flags, off=8, opts=b"\1" * 12, data=bytes(size)
        )
        yield time, frame(*hosts[::way], segment)


def talk(rounds=1, pause=0.01):
    opening = [(0, True, SYN, 0), (0.01, False, SYN | ACK, 0), (0.01, True, ACK, 0)]
    exchange = [(pause, True, PSH | ACK, 300), (0.01, False, PSH | ACK, 1200)]
    return [*opening, *exchange * rounds, (0.01, True, FIN | ACK, 0), (0.01, False, FIN | ACK, 0)]


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    def udp(ports, size):
        return dpkt.udp.UDP(sport=ports[0], dport=ports[1], ulen=8 + size, data=bytes(size))

    packets = [
        *tcp(0, (40000, 443), talk()),
        *tcp(1, (40001, 23), [(0, True, SYN, 0), (0.01, False, RST | ACK, 0)]),
        *tcp(2, (40002, 445), [(0, True, SYN, 0), (1, True, SYN, 0)]),
        (4, frame(CLIENT, SERVER, udp((40003, 53), 30))),
        (4.01, frame(SERVER, CLIENT, udp((53, 40003), 90))),
        *tcp(5, (40004, 8883), talk(10, pause=100)),
        *tcp(6, (40005, 22), talk(), ("2001:db8::5", "2001:db8::9")),
        (7, frame(CLIENT, SERVER, dpkt.icmp.ICMP(type=8, data=bytes(60)))),
        (7.01, frame(SERVER, CLIENT, dpkt.icmp.ICMP(type=0, data=bytes(60)))),
    ]
    with (path := tmp_path_factory.mktemp("capture") / "traffic.pcap").open("wb") as file:
        writer = dpkt.pcap.Writer(file)
        for time, packet in sorted(packets):
            writer.writepkt(packet, START + time)
    return path


def test_a_capture_gives_its_connections(capture, tmp_path):
    flows, notes = read_flows(saved(tmp_path / "traffic.gz", gzip.compress(capture.read_bytes())))
    assert rows(flows[:-1], FIELDS) == EXPECTED and not notes
    assert rows(flows[-1:], FIELDS) == [(CLIENT, 8, SERVER, 0, ICMP, "SF", 56, 56)]
    assert flows.start[0] == START and 1000 < flows.duration[4] < 1001


def client_hello(name):
    sent = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    return sent.read()


def test_a_capture_gives_its_names_and_its_icmp_types(tmp_path):
    def request(port, text):
        return dpkt.tcp.TCP(sport=40000 + port, dport=port, flags=PSH | ACK, data=text)

    query = bytes(dpkt.dns.DNS(qd=[dpkt.dns.DNS.Q(name="a.example")]))
    bodies = [
        dpkt.udp.UDP(sport=40053, dport=53, ulen=8 + len(query), data=query),
        request(443, client_hello("b.example")),
        request(8080, b"GET / HTTP/1.1\r\nHost: C.example:8080\r\n\r\n"),
        request(80, b"GET / HTTP/1.1\r\nHost: 192.0.2.9\r\n\r\n"),
        dpkt.icmp.ICMP(type=3, code=1, data=bytes(32)),
    ]
    with (path := tmp_path / "names.pcap").open("wb") as file:
        dpkt.pcap.Writer(file).writepkts(
            (START + at, frame(CLIENT, SERVER, each)) for at, each in enumerate(bodies)
        )
    (events, notes), names = read_events(path), "start src_ip src_port dst_ip name"
    assert rows(events[Dns], names) == [(START, CLIENT, 40053, SERVER, "a.example")] and not notes
    assert rows(events[Tls], names) == [
        (START + 1, CLIENT, 40443, SERVER, "b.example"),
        (START + 2, CLIENT, 48080, SERVER, "c.example"),
    ]
    assert rows(events[Flows], "src_port dst_port") == [
        (40053, 53),
        (40443, 443),
        (48080, 8080),
        (40080, 80),
        (3, 1),
    ]


@pytest.mark.parametrize("writer", [dpkt.pcap.Writer, dpkt.pcapng.Writer])
def test_a_capture_that_is_cut_short_is_read_up_to_there_and_reported(capture, tmp_path, writer):
    with capture.open("rb") as original, (whole := tmp_path / "whole").open("wb") as file:
        writer(file).writepkts(dpkt.pcap.Reader(original))
    flows, (note,) = read_flows(saved(tmp_path / "cut", whole.read_bytes()[:-20]))
    assert len(flows) == len(EXPECTED) + 1 and "cut short" in note
    assert not cut_in(whole)


def test_what_is_not_installed_is_named(capture, tmp_path, monkeypatch):
    monkeypatch.setattr("oddflow.sources.sensors.programs.find_spec", lambda _: None)
    monkeypatch.setenv("PATH", str(tmp_path))
    for path, advice in (
        (capture, r"oddflow\[pcap\]"),
        (saved(tmp_path / "nfcapd.1", b"\x0c\xa5\2\0"), "nfdump"),
    ):
        with pytest.raises(OddflowError, match=advice):
            read_flows(path)


@pytest.fixture(scope="module", params=["9", "10"])
def collected(request, capture, tmp_path_factory):
    options = ["-d", "-a", "-v", request.param, "-A", "milli", "-t", "maxlife=60", "-t", "expint=1"]
    with nfcapd(folder := tmp_path_factory.mktemp("nfcapd")) as port:
        exporting = [program("softflowd"), "-r", capture.name, "-n", f"127.0.0.1:{port}", "-c", "none"]
        subprocess.run(
            [*exporting, *options], cwd=capture.parent, check=True, capture_output=True, timeout=60
        )
    return folder


@pytest.mark.parametrize("form", ["nfcapd", "csv", "json"])
def test_netflow_from_a_capture_gives_its_connections(collected, tmp_path, form):
    if form != "nfcapd":
        printed = subprocess.run(
            [program("nfdump"), "-R", collected, "-o", form], check=True, capture_output=True
        )
        collected = saved(tmp_path / "export", printed.stdout)
    flows, notes = read_flows(collected)
    assert rows(flows, FIELDS) == [*EXPECTED, (CLIENT, 8, SERVER, 0, ICMP, "SF", 56, 56)]
    assert flows.duration[4] == pytest.approx(1000, abs=2) and not [
        note for note in notes if "skipped" in note
    ]


def test_a_damaged_file_of_nfcapds_is_an_error(collected, tmp_path):
    largest = max((file.read_bytes() for file in collected.iterdir()), key=len)
    with pytest.raises(OddflowError, match="nfdump could not read"):
        read_flows(saved(tmp_path / "nfcapd.1", largest[: len(largest) // 2]))
