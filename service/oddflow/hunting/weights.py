"""What each term of each behaviour is worth, in points of severity, where it holds in full."""

_PEER = {
    "new peer": 2.2, "rare peer": 1.0, "common peer": -2.0,
    "popular name": -4.0, "known name": -1.5, "vendor's address": -2.5, "cloud's address": -1.0,
    "obscure name": 1.2, "dynamic DNS": 0.6, "borrowed name": 0.6, "never looked up": 1.2,
    "no server name": 0.7, "self-signed": 0.7, "stock certificate": 2.8, "wrong port": 0.7,
    "unknown port": 0.7, "rare client": 0.6,
}  # fmt: skip
# Where one contact is enough, every peer is new at first.
_PEER_OF_ONE_CONTACT = _PEER | {"new peer": 0.5}
_PAST = {"unlike its past": 1.2, "as before": -2.0}
_BEACON = _PEER | {
    "regular": 3.9, "never far away": 3.9, "persistent": 0.7, "alike in size": 0.8, "frequent": 0.9,
    "as before": -1.0, "inside the site": -2.5,
    "routine for this service": -4.5, "past its resolver": 1.0, "began amid browsing": -1.0,
}  # fmt: skip
_SWEEP = _PAST | {
    "sweep": 3.2, "many addresses": 2.8, "inside the site": 1.0, "the same few, again and again": -3.0,
    "many hosts do it": -3.0, "as before": -3.0,
}  # fmt: skip
_EXECUTION = _PAST | {"on another host": 7.5, "as before": -3.0}
_READ = _PAST | {"read": 1.5, "large": 3.5, "more than this host reads": 2.0}
_FLOOD = _PAST | {"flood": 2.8, "fast": 2.5, "never completed": 3.5}
_ALERT = {
    "alert": 3.7, "high priority": 3.0, "rare on this site": 1.3, "common on this site": -3.0,
    "from outside": -2.7, "popular name": -1.5, "as before": -1.5,
}  # fmt: skip

WEIGHTS: dict[str, dict[str, float]] = {
    "Beacon": _BEACON,
    "RequestBeacon": _BEACON,
    "RotatingBeacon": _BEACON | {"may be one service's addresses": -1.0, "new peer": 1.2},
    "LongConnection": _PEER | {
        "long connection": 1.4, "long": 3.2, "quiet": 1.3, "as before": -1.0, "inside the site": -2.0,
        "routine for this service": -4.5, "began amid browsing": -1.0,
    },
    "SuspectPeer": _PEER_OF_ONE_CONTACT | {"contact": 2.0, "posts to an address": 1.0, "as before": -1.0},
    "Download": _PEER_OF_ONE_CONTACT | {"program": 3.3, "disguised": 3.0, "as before": -1.5},
    "Upload": _PEER | {
        "upload": 1.0, "large": 2.5, "one-sided": 1.0, "more than this host sends": 2.8,
        "too much for any peer": 2.0, "as before": -2.0,
        "like a video call": -5.0, "popular name": -0.8, "known name": -0.4, "vendor's address": -0.8,
        "cloud's address": 0, "common peer": -1.0,
    },
    "DnsTunnel": _PAST | {
        "tunnel": 2.5, "many queries": 2.5, "long queries": 2.0, "much of this host's DNS": 1.5,
        "from a resolver": -3.0,
    },
    "TunnelDomain": _PAST | {
        "tunnel": 2.4, "many names": 2.5, "long names": 2.0, "rare domain": 1.5,
        "popular name": -4.0,
    },
    "GeneratedNames": _PAST | {"failing names": 4.5, "many domains": 4.0},
    "Sweep": _SWEEP | {
        "few answered": 2.0, "routine for this service": -2.5,
        "login service": 0.5,
    },
    "AnsweredSweep": _SWEEP | {"never called before": 1.2},
    "PortScan": _PAST | {
        "scan": 3.3, "as before": -3.0, "many ports": 3.2, "from a home host": 1.0, "inside the site": 1.0,
        "one-way UDP is common": -1.5,
    },
    "Guessing": _PAST | {
        "attempts": 2.9, "many attempts": 2.8, "quick": 1.0, "as fast as it can": 1.3,
        "login service": 1.0, "no login service": -2.5,
        "too small for a login": -2.5, "from a home host": 0.7, "new port for this host": 0.8,
        "polling": -3.5,
        "others try as hard": -1.2,
    },
    "Spraying": _PAST | {
        "attempts": 3.1, "many hosts": 2.3, "login service": 1.0, "inside the site": 1.0,
        "from outside": -2.0,
        "never called before": 1.0, "many hosts do it": -3.0,
    },
    "Kerberoasting": _PAST | {"tickets": 3.5, "many services at once": 2.5, "weak cipher": 2.5},
    "Replication": _PAST | {
        "from no controller": 8.5, "may be a controller not yet seen as one": -3.5, "as before": -4.0,
    },
    "LateralMovement": {
        "first use": 2.2, "remote control": 1.0, "new service": 2.0, "no other host uses it": 1.2,
        "many hosts use it": -2.0, "new port for this host": 1.8, "new peer for this host": 1.0,
        "to a workstation": 1.0, "no more than a login": -1.5, "much sent": 1.3, "it visits many": -2.5,
        "routine with a controller": -3.0, "there from the start": -2.0,
    },
    "ManySessions": _PAST | {"sessions": 5.0, "many hosts": 3.0, "many hosts do it": -3.0},
    "RemoteExecution": _EXECUTION,
    "ProgramCopy": _EXECUTION | {"on another host": 6.2},
    "BulkRead": _READ,
    "DirectoryDump": _READ | {"read": 3.3},
    "MassRewrite": _PAST | {"rewrite": 2.5, "many files": 2.5, "new endings": 4.0},
    "ReadAndWrite": _PAST | {"rewrite": 4.5, "large": 3.5},
    "SensorAlert": _ALERT,
    "QueryAlert": _ALERT,
    "InboundAlert": _ALERT,
    "OddConnections": _PEER | {"odd": 3.9},
    "Flood": _FLOOD,
    "FloodFromMany": _FLOOD,
    "IcmpFlood": _PAST | {"flood": 6.8, "fast": 2.5},
    "BackgroundScanning": {"open to the Internet": 2.0},
}  # fmt: skip
