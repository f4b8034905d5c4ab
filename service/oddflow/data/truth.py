"""What a label says: normal, an attack of some family, or nothing. Every reader has this one vocabulary."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from oddflow.data.arrays import Ints
from oddflow.data.values import is_numeral, text_of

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

_NORMAL_WORDS = (
    "normal benign legitimate legit clean harmless inlier false f no n nonattack notattack notanattack "
    "noattack nonmalicious notmalicious nonanomalous notanomalous nonanomaly notanomaly noanomaly"
)
_ATTACK_WORDS = "attack attacks anomaly anomalous abnormal malicious intrusion outlier true t yes y"
# CICFlowMeter fills its column with `No Label` or `NeedManualLabel`.
_NOTHING_WORDS = "unknown undefined unlabelled unlabeled nolabel needmanuallabel na nan null none empty"
# Keyed by a label's letters and digits.
_WORDS: dict[str, str | None] = {
    **dict.fromkeys(_NORMAL_WORDS.split(), "normal"),
    **dict.fromkeys(_ATTACK_WORDS.split(), "attack"),
    **dict.fromkeys(("", *_NOTHING_WORDS.split())),
    **{name: name for name in ("botnet", "malware", "ddos")},
}
_KNOWN = {*_WORDS.values(), *FAMILY_OF}
_BINARY = {0.0: "normal", 1.0: "attack"}
# As in `BenignTraffic`, and in CTU-13's `flow=From-Botnet-V42-TCP`.
_PHRASE = re.compile(
    r"(?:flow=)?(?:from-(normal|botnet)\b.*|(normal|benign|attack|malicious)[\W_]*(?:traffic|flow))"
)


@lru_cache(maxsize=1024)
def canonical_label(label: str | None) -> str | None:
    """`normal`, `attack`, an attack's name, or None. A number other than 0 and 1 says nothing."""
    name = text_of(label or "").rstrip(".").lower()
    if is_numeral(name):
        return _BINARY.get(float(name.replace(",", ".")))
    if phrase := _PHRASE.fullmatch(name):
        name = phrase[1] or phrase[2]
    return _WORDS.get(re.sub(r"[\W_]+", "", name), name)


def is_code(label: str | None) -> bool:
    """A number other than 0 and 1. Where labels are such codes, 0 and 1 may mean anything too."""
    return is_numeral(text_of(label or "").rstrip(".")) and canonical_label(label) is None


def is_known(label: str | None) -> bool:
    """Whether the vocabulary has the word, rather than taking it for the name of an attack."""
    return canonical_label(label) in _KNOWN


@lru_cache(maxsize=1024)
def truth_of(label: str | None) -> int:
    name = canonical_label(label)
    return UNLABELLED if name is None else NORMAL if name == "normal" else ATTACK


@lru_cache(maxsize=1024)
def log_truth(label: str | None) -> int:
    """In a log, an unknown word such as `Background` is no label. In a record, it names an attack."""
    return truth_of(label) if is_known(label) else UNLABELLED


def truths(labels: Sequence[str | None]) -> Ints:
    if not any(labels):
        return np.full(len(labels), UNLABELLED, np.int8)
    return np.fromiter(map(truth_of, labels), np.int8, len(labels))
