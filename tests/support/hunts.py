"""A made-up site's quiet days, and one example of each behaviour to plant in the second."""

from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks.site import Attack, generated
from oddflow.events.events import Events
from oddflow.events.flows import ICMP, STATES, UDP, Flow, Flows
from oddflow.events.home import Home
from oddflow.events.protocols.alerts import Alerts
from oddflow.events.protocols.dce_rpc import DceRpc
from oddflow.events.protocols.dns import Dns, Query
from oddflow.events.protocols.http import Http
from oddflow.events.protocols.kerberos import Kerberos
from oddflow.events.protocols.smb import Smb
from oddflow.events.protocols.tls import Tls
from oddflow.hunting.demo import FILE_SERVER, RESOLVER, WEB_SERVER, WORKSTATIONS, demo_site
from oddflow.hunting.hunter import Rules
from oddflow.pipeline.hunt import concluded
from oddflow.pipeline.pipeline import Pipeline

HOUR, DAY = 3600, 86_400
START = 1_767_225_600  # of the day that is hunted
NOON, MIDNIGHT = START + 12 * HOUR, START + DAY
HOST, NEIGHBOUR, PEER = WORKSTATIONS[0], WORKSTATIONS[1], "203.0.113.50"
CONTROLLER = "10.1.0.5"
OTHERS = [f"10.1.2.{octet}" for octet in range(2, 82)]


@cache
def quiet_day(start=START):
    return demo_site(start + DAY, seed=start).baseline


class SmallPipeline(Pipeline):
    """It can say at any time what `hunt` would."""

    past, cases_per_day = (), 10

    def end_baseline(self):
        self.past = super().end_baseline()

    def outcome(self):
        return concluded(self, self.cases_per_day, self.past)

    def incidents(self):
        return self.outcome().incidents


def small_pipeline(home=(), cases_per_day=10, **rules):
    pipeline = SmallPipeline(Rules(Home(home), **{"conversations": 16_384, **rules}))
    pipeline.cases_per_day = cases_per_day
    return pipeline


def through(pipeline, flows, queries=(), *events):
    pipeline.step(Events(flows, Dns.of(queries), *events))
    pipeline.pause()
    return pipeline


def pipeline_after(*attacks, baseline=(), odd=False, **settings):
    """Having seen a baseline with the attacks in `baseline`, and then a day with `attacks`."""
    pipeline = through(
        small_pipeline(**settings),
        mixed(quiet_day(START - DAY), baseline),
        names_of(baseline),
        *events_of(baseline),
    )
    pipeline.end_baseline()
    flows = mixed(quiet_day(), attacks)
    if odd:
        flows.p_value = np.where(np.char.startswith(flows.id, b"demo"), 0.5, 1e-4)
    return through(pipeline, flows, names_of(attacks), *events_of(attacks))


def mixed(flows, attacks):
    return Flows.joined([flows, *(attack.flows for attack in attacks)]).by_start()


def names_of(attacks):
    return sorted(event for attack in attacks for event in attack.names)


def events_of(attacks):
    return [table for attack in attacks for table in attack.events]


def inside(attack, kind, **fields):
    """The attack, with an event in each of its flows. A field is one value, or a list of one for each."""
    ends = {
        name: getattr(attack.flows, name)
        for name in ("start", "id", "src_ip", "src_port", "dst_ip", "dst_port")
    }
    columns = {
        name: kind.types()[name].column(each) if type(each) is list else each for name, each in fields.items()
    }
    attack.events.append(kind.filled(**ends, **columns))
    return attack


def calls(kind, start, peers, port, gap=1, sent=900, received=700, host=HOST, protocol=6, seconds=0.5):
    """One flow to each of the peers in turn, each from a port of its own."""
    ends = ((host, 5000 + at % 60_000, peer, port) for at, peer in enumerate(peers))
    rows = [
        Flow(start + at * gap, seconds, *each, protocol, 1, sent, received, 9, 8)
        for at, each in enumerate(ends)
    ]
    return made_of(kind, host, rows)


def about(incidents, attack):
    ids = attack.ids | {event.id for event in attack.names}
    return [incident for incident in incidents if ids.intersection(incident.record_ids)]


def made_of(kind, host, rows, names=()):
    flows = Flows.of([row._replace(id=f"{kind}-{row.start}-{at}") for at, row in enumerate(rows)])
    return Attack(kind, kind, host, flows, {}, list(names))


def beacon(start=NOON, host=HOST, peer=PEER, **settings):
    rng = np.random.default_rng(int(start))
    return generated.beacon(rng, host, peer, start, start + 10 * HOUR, **{"jitter": 0.5, **settings})


def browsing():
    """Look-ups that the sensor sees, each followed by a visit."""
    peers, names = [f"198.51.100.{at}" for at in range(1, 9)], [f"www.site{at}.example" for at in range(8)]
    visits = inside(
        calls("", NOON - 100, peers, 443), Http, name=names, user_agent=[f"agent{at % 3}" for at in range(8)]
    )
    visits.names.extend(
        Query(NOON - 101, HOST, RESOLVER, *each) for each in zip(names, zip(peers, strict=True), strict=True)
    )
    return visits


def flood(start, sources):
    refused = Flow(0, 0, "", 1024, WEB_SERVER, 80, state=STATES.index("S0"), src_bytes=0, dst_bytes=0)
    rows = [refused._replace(start=start + at / 50, src_ip=sources[at % len(sources)]) for at in range(3000)]
    return made_of("odd-connections", WEB_SERVER, rows)


def _generated_names(start):
    names = [
        Query(start + at, HOST, RESOLVER, f"q{at * 7919:x}zk.com", (), "nxdomain", f"query-{start}-{at}")
        for at in range(150)
    ]
    return made_of("generated-names", HOST, [Flow(start, 0, HOST, 5000, RESOLVER, 53, UDP, 1, 30, 90)], names)


def _without_names(attack):
    attack.names.clear()
    return attack


def _strangers(start):
    refused = Flow(0, 0, "", 1024, "10.1.0.81", 23, state=STATES.index("REJ"), src_bytes=0, dst_bytes=0)
    rows = [refused._replace(start=start + 60 * at, src_ip=f"203.0.113.{at}") for at in range(200)]
    return made_of("background-scanning", "10.1.0.81", rows)


def _requests_in_one_connection(start):
    attack = calls("beacon", start, [PEER], 80, seconds=1500)
    [requests] = inside(attack, Http, name="c2.example", method="post", path="/tasks").events
    attack.events[0] = requests[np.zeros(50, int)]
    attack.events[0].start += 30 * np.arange(50)
    return attack


def _alerts(attack):
    return inside(attack, Alerts, signature="MALWARE check-in", priority=1)


def _inbound_alerts(start):
    attack = _alerts(calls("sensor-alert", start, [HOST], 8081, host=PEER))
    return replace(attack, host=HOST)


def _pings(start):
    ping = Flow(start, 60, HOST, 8, PEER, 0, ICMP, 1, 1.5e6, 0, 20_000, 0)
    return made_of("icmp-flood", HOST, [ping])


def _with_protocols(start):
    stock, rotating = "O=Internet Widgits Pty Ltd", [f"203.0.{at % 20}.9" for at in range(40)]
    files = [f"plans\\{at}.docx" for at in range(500)]
    return {
        "RequestBeacon": _requests_in_one_connection(start),
        "RotatingBeacon": inside(calls("beacon", start, rotating, 8443, gap=300), Tls),
        "SuspectPeer": inside(
            calls("suspect-peer", start, [PEER] * 2, 443), Tls, subject=stock, issuer=stock
        ),
        "Download": inside(
            calls("program-download", start, [PEER], 80),
            Http,
            name="cdn.example",
            method="get",
            path="/logo.png",
            content_type="application/x-dosexec",
        ),
        "Kerberoasting": inside(
            calls("kerberoasting", start, [CONTROLLER] * 11, 88),
            Kerberos,
            type="tgs",
            cipher="rc4-hmac",
            service=[f"sql/db{at}-{start}" for at in range(11)],
        ),
        "Replication": inside(
            calls("dcsync", start, [CONTROLLER], 49668),
            DceRpc,
            endpoint="drsuapi",
            operation="DRSGetNCChanges",
        ),
        "RemoteExecution": inside(
            calls("remote-execution", start, [NEIGHBOUR], 49668),
            DceRpc,
            endpoint="svcctl",
            operation="CreateServiceW",
        ),
        "ProgramCopy": inside(
            calls("remote-execution", start, [NEIGHBOUR], 445),
            Smb,
            action="write",
            share="\\\\b\\ADMIN$",
            file="a.exe",
        ),
        "MassRewrite": inside(
            calls("mass-rewrite", start, [FILE_SERVER] * 500, 445, sent=9e4, received=100),
            Smb,
            action="rename",
            earlier_file=files,
            file=[f"{each}.locked" for each in files],
        ),
        "SensorAlert": _alerts(calls("sensor-alert", start, [PEER] * 3, 443)),
        "QueryAlert": _alerts(calls("sensor-alert", start, [RESOLVER] * 3, 53, sent=40, protocol=UDP)),
        "InboundAlert": _inbound_alerts(start),
    }


def examples(start=NOON):
    """By the name of the class that should find it."""
    rng = np.random.default_rng(int(start))
    tunnel = rng, HOST, RESOLVER, start, start + 2 * HOUR
    return {
        "Beacon": beacon(start),
        "LongConnection": made_of(
            "long-connection", HOST, [Flow(start, 9 * HOUR, HOST, 5000, PEER, 443, 6, 1, 9e3, 7e3)]
        ),
        "Upload": generated.upload(rng, HOST, PEER, start, total=2e8, pieces=5, seconds=6 * HOUR),
        "DnsTunnel": _without_names(generated.dns_tunnel(*tunnel)),
        "TunnelDomain": generated.dns_tunnel(*tunnel, letters=30),
        "GeneratedNames": _generated_names(start),
        "Sweep": generated.sweep(rng, HOST, OTHERS, start),
        "AnsweredSweep": made_of(
            "sweep",
            HOST,
            [Flow(start + at, 1, HOST, 5000, peer, 80, 6, 1, 90, 400) for at, peer in enumerate(OTHERS)],
        ),
        "PortScan": generated.port_scan(rng, HOST, NEIGHBOUR, start),
        "Guessing": generated.guessing(rng, HOST, NEIGHBOUR, start, port=902),
        "Spraying": generated.spraying(rng, HOST, OTHERS[:30], start, port=3389),
        "LateralMovement": generated.administration(rng, HOST, NEIGHBOUR, start),
        "OddConnections": made_of(
            "odd-connections",
            HOST,
            [Flow(start + at, 1, HOST, 5000, PEER, 4444, 6, 1, 9 * at, 7) for at in range(50)],
        ),
        "Flood": flood(start, [PEER]),
        "FloodFromMany": flood(start, [f"203.0.{at // 250}.{at % 250}" for at in range(3000)]),
        "BackgroundScanning": _strangers(start),
        "ManySessions": calls("many-sessions", start, OTHERS[:60], 22, sent=9e5),
        "BulkRead": calls("bulk-read", start, [NEIGHBOUR] * 3, 2049, gap=900, received=4e9),
        "DirectoryDump": calls("directory-dump", start, [CONTROLLER], 389, received=4e7),
        "ReadAndWrite": calls("mass-rewrite", start, [CONTROLLER], 445, sent=8e9, received=8e9),
        "IcmpFlood": _pings(start),
        **_with_protocols(start),
    }
