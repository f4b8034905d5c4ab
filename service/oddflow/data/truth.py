"""What a record's `label` says: normal, an attack of some family, or nothing."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from oddflow.data.arrays import Ints

UNLABELLED, NORMAL, ATTACK = -1, 0, 1

_ATTACKS_BY_FAMILY = {
    "dos": "back land neptune pod smurf teardrop apache2 mailbomb processtable udpstorm",
    "probe": "ipsweep nmap portsweep satan mscan saint",
    "r2l": "ftp_write guess_passwd imap multihop phf spy warezclient warezmaster named sendmail "
    "snmpgetattack snmpguess xlock xsnoop worm",
    "u2r": "buffer_overflow loadmodule perl rootkit httptunnel ps sqlattack xterm",
}
FAMILIES = tuple(_ATTACKS_BY_FAMILY)
FAMILY_OF = {
    attack: family for family, attacks in _ATTACKS_BY_FAMILY.items() for attack in (family, *attacks.split())
}

_SYNONYMS: dict[str, str | None] = {
    **dict.fromkeys(("benign", "0", "0.0", "false"), "normal"),
    **dict.fromkeys(("anomaly", "malicious", "1", "1.0", "true"), "attack"),
    **dict.fromkeys(("", "-", "?", "unknown", "unlabelled", "unlabeled", "n/a", "na", "nan", "null"), None),
}


@lru_cache(maxsize=1024)
def canonical_label(label: str | None) -> str | None:
    """`normal`, `attack`, an attack's name, or None."""
    name = (label or "").strip().rstrip(".").lower()
    return _SYNONYMS.get(name, name)


@lru_cache(maxsize=1024)
def truth_of(label: str | None) -> int:
    name = canonical_label(label)
    return UNLABELLED if name is None else NORMAL if name == "normal" else ATTACK


def truths(labels: Sequence[str | None]) -> Ints:
    return np.fromiter(map(truth_of, labels), np.int8, len(labels))
