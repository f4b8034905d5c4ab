"""Recorded attacks, moved to a host and a time of the site."""

from dataclasses import replace

from benchmarks.site.attack import Attack, zeek_ids
from benchmarks.site.backgrounds import DAY_END, HOUR, readdressed
from benchmarks.site.recordings import flows_of
from oddflow.data import addresses


def njrat(rng, host, start):
    """Calls every few seconds, for 45 minutes."""
    return _moved(rng, "njRAT", "beacon", _calls("attacks/njrat.conn.log.gz", "41.108.179.197"), host, start)


def mirai(rng, host, start, from_hour=0.0):
    """Calls an IRC server that is often down."""
    calls = _calls("labelled/iot23-34-1.conn.log.gz", "185.244.25.235")
    return _moved(
        rng, "Mirai", "beacon", calls[calls.start >= calls.start[0] + from_hour * HOUR], host, start
    )


def torii(rng, host, start):
    """Nine failed calls, then one connection that lasts 11.5 hours and carries 37 kB."""
    calls = _calls("attacks/iot23-20-1.csv.gz", "66.85.157.90")
    return _moved(rng, "Torii", "long-connection", calls[calls.start < calls.start[0] + HOUR], host, start)


def bot(rng, host, start):
    """Fetches its programs in 24 connections, and holds one more for two hours."""
    calls = _calls("attacks/iot23-44-1.csv.gz", "46.101.251.172")
    return _moved(rng, "IoT-23's bot", "long-connection", calls, host, start)


def apt29_calls(rng, host, start, peer):
    calls = _calls("attacks/apt29-day1-nashua.conn.json.gz", "192.168.0.4")
    return _moved(rng, "APT29's calls", "beacon", calls, host, start, peer)


def apt29_movement(rng, host, start, peer):
    """WinRM, SMB and RPC from one workstation to another."""
    calls = _calls("attacks/apt29-day1-scranton.conn.json.gz", "10.0.1.6")
    return _moved(rng, "APT29's movement", "lateral-movement", calls, host, start, peer)


def _calls(log, server):
    flows = flows_of(log)
    return flows[(flows.dst_ip == addresses.from_texts([server])).all(axis=1)]


def _moved(rng, name, kind, calls, host, start, peer=None):
    [server] = addresses.to_texts(calls.dst_ip[:1])
    calls = readdressed(calls, lambda old: peer or server if old == server else host)
    calls = replace(calls, start=calls.start - calls.start[0] + start, id=zeek_ids(rng, len(calls)))
    return Attack(name, kind, host, calls[calls.start < DAY_END])
