"""Password guessing on one host, and spraying over many: short answered connections, all about one size."""

import numpy as np

from oddflow.data.arrays import Floats, Mask, are_among
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Gathered, Keys, Rows, key_of
from oddflow.data.times import HOUR
from oddflow.data.words import count, size
from oddflow.events.flows import TCP
from oddflow.events.home import INBOUND, INTERNAL, OUTBOUND
from oddflow.features.ports import (
    ADMINISTRATION_PORTS,
    FILE_SHARING_PORTS,
    LOGIN_PORTS,
    MAIL_PORTS,
    POLLED_PORTS,
    WEB_PORTS,
)
from oddflow.hunting.behaviours.base import (
    Behaviour,
    Subjects,
    Terms,
    against_past,
    fellows,
    log_ramp,
    once,
    ramp,
)
from oddflow.hunting.behaviours.phrases import Phrases
from oddflow.hunting.behaviours.sweep import only_greets
from oddflow.hunting.summaries.conversations import GAP_EDGES, SOME_ATTEMPTS
from oddflow.hunting.summaries.usage import OWN_PORT

LEAST_ATTEMPTS = 2 * SOME_ATTEMPTS
QUICK_SECONDS = 45  # on a port that is no known login, slower attempts could as well be polling
MOST_RIVALS = 3  # with more sources that try as hard, one is part of the background
HANDSHAKE_BYTES = 600
LEAST_TARGETS = 8
MOST_A_MINUTE = 60  # that a member asks of its controller
_SLOWLY_POLLED = (*MAIL_PORTS, *FILE_SHARING_PORTS)


class Guessing(Behaviour):
    """Its weakness: a flow does not show whether a login failed, so a busy script can look the same."""

    name = "guessing"
    does, suffers = "seems to guess passwords", "is the target of password guessing"
    technique = Technique("T1110.001", "Brute Force: Password Guessing")
    tactic = "credential-access"
    theme = "intrusion"

    def may_show(self, rows: Rows) -> Mask:
        is_many = (rows["attempts"] >= LEAST_ATTEMPTS) & (
            rows["attempts"] >= 0.5 * (rows["records"] - rows["probes"])
        )
        return np.asarray(is_many & (rows["protocol"] == TCP))

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows, rivals = subjects.rows, _rivals(subjects)
        direction, is_login = rows["direction"], are_among(rows["port"], LOGIN_PORTS)
        is_web = are_among(rows["port"], WEB_PORTS)
        is_quick = rows["gaps"][:, GAP_EDGES[:-1] > QUICK_SECONDS].sum(axis=1) < 0.4 * rows["records"]
        hourly = HOUR * rows["attempts"] / (rows["latest"] - rows["first"] + 1)
        is_handshake = ~is_web & (rows["src_bytes"] >= HANDSHAKE_BYTES * rows["attempts"].astype(float))
        terms = {
            "attempts": True,
            "many attempts": log_ramp(rows["attempts"], LEAST_ATTEMPTS, 400),
            "quick": log_ramp(hourly, 10, 150),
            "as fast as it can": log_ramp(hourly, 1000, 10_000) * (is_login | is_handshake),
            "login service": is_login,
            "no login service": is_web | (~is_login & (direction == OUTBOUND)),
            "too small for a login": ~is_login & ~is_handshake,
            "from a home host": direction != INBOUND,
            "new port for this host": subjects.familiarity.newness[:, OWN_PORT] * (direction != INBOUND),
            "polling": ~is_quick & (direction != INBOUND) & are_among(rows["port"], _SLOWLY_POLLED),
            "others try as hard": np.log2(1 + rivals),
            **against_past(subjects, "attempts"),
        }
        # Outwards, on a port that is no known login, only the size of a handshake tells it from a beacon.
        is_plausible = is_login | (
            is_quick
            & (hourly >= HOUR / QUICK_SECONDS)
            & (rows["dst_bytes"] > 0)
            & (is_handshake | (direction != OUTBOUND))
        )
        return is_plausible & ~_is_routine(subjects) & (
            (rivals <= MOST_RIVALS) | (direction != INBOUND)
        ), terms

    def describe(self, subject: Subjects) -> str:
        row = (said := Phrases(subject)).row
        rivals = _rivals(subject)[0] if row["direction"] == INBOUND else 0
        sent = row["src_bytes"] / (row["records"] - row["probes"])
        past = said.against_past("attempts", lambda past: count(past, "attempt"), "It had never done so.")
        others = f"{count(rivals, 'other source') if rivals else 'No other source'} tried as hard."
        return (
            f"{said.source} made {count(row['attempts'] + 1, 'short connection')} to {said.endpoint} "
            f"{said.span}, each sending about {size(sent)}, as failed logins do. {past}"
            + (f" {others}" if row["direction"] == INBOUND else "")
        )


class Spraying(Behaviour):
    """A few short connections to each of many hosts, most of them never called before."""

    name = "guessing"
    does, suffers = "seems to guess passwords", "is the target of password guessing"
    technique = Technique("T1110.003", "Brute Force: Password Spraying")
    tactic = "credential-access"
    theme = "intrusion"
    reads = "logins"

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray((rows["members"] >= LEAST_TARGETS) & ~only_greets(rows))

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows = subjects.rows
        is_login, is_internal = are_among(rows["port"], LOGIN_PORTS), rows["direction"] == INTERNAL
        terms = {
            "attempts": True,
            "many hosts": log_ramp(rows["members"], LEAST_TARGETS, 60),
            "login service": is_login,
            "inside the site": is_internal,
            "from outside": rows["direction"] == INBOUND,
            "never called before": ramp(rows["new_members"] / rows["members"], 0.3, 0.9),
            "many hosts do it": fellows(subjects, self.reads),
            **against_past(subjects, "members", 5),
        }
        return True, terms

    def describe(self, subject: Subjects) -> str:
        said = Phrases(subject)
        return (
            f"{said.source} made {count(said.row['records'], 'short connection')} to {said.port} on "
            f"{count(said.row['members'], 'host')} {said.span}, as when one password is tried everywhere. "
            + said.against_past("members", lambda past: count(past, "host"), "It had never done so.")
        )


def _is_routine(subjects: Subjects) -> Mask:
    """A domain's member asks its controller for a few things at a time, and a device is polled."""
    rows = subjects.rows
    is_remote_control = are_among(rows["port"], ADMINISTRATION_PORTS) & ~are_among(
        rows["port"], FILE_SHARING_PORTS
    )
    is_calm = subjects.are_to_controllers & (rows["peak"] < MOST_A_MINUTE) & ~is_remote_control
    return np.asarray((is_calm | are_among(rows["port"], POLLED_PORTS)) & (rows["direction"] == INTERNAL))


@once
def _rivals(subjects: Subjects) -> Floats:
    """How many other sources have tried each row's port at least half as often, now or before."""
    table, rows = subjects.site.conversations, subjects.rows
    trying = Gathered(table, table.trying())
    tries = np.maximum(trying["attempts"], trying["past_attempts"])
    # The upper half of a number names the target, and the lower counts tries, so one sorted list answers all.
    ranked = np.sort((_targets(trying) | tries.astype(np.uint64))[tries >= SOME_ATTEMPTS])
    least, most = (_targets(rows) | each for each in (rows["attempts"] // 2, np.uint32(2**32 - 1)))
    return np.asarray(np.searchsorted(ranked, most, "right") - np.searchsorted(ranked, least) - 1.0)


def _targets(rows: Rows | Gathered) -> Keys:
    return np.asarray(key_of(rows["destination"], rows["port"], rows["direction"]) << 32)
