"""One port tried on many addresses."""

import numpy as np

from oddflow.data.arrays import Floats, Mask, are_among
from oddflow.data.incidents import Technique
from oddflow.data.keyed import Rows
from oddflow.events.home import INBOUND, INTERNAL
from oddflow.features.ports import LOGIN_PORTS, PLAIN_LOGIN_PORTS, WEB_PORTS
from oddflow.hunting.behaviours.base import (
    ByMembers,
    Subjects,
    Terms,
    against_past,
    fellows,
    is_housekeeping,
    log_ramp,
    ramp,
)
from oddflow.hunting.behaviours.phrases import Phrases

LEAST_AT_HOME, LEAST_OUTSIDE = 10, 15  # addresses
GREETING_BYTES = 150
LEAST_SHARE = 0.4  # of the host's peers on that port; a browser finds a few dead servers too


class Sweep(ByMembers):
    """Counts the addresses that gave no answer, or were sent nothing, however slowly they were tried.

    Its weakness: file sharing tries many dead peers too.
    """

    name = "sweep"
    does = "sweeps addresses"
    technique = Technique("T1046", "Network Service Discovery")
    tactic = "discovery"
    theme = "probing"
    reads = "fans"

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray(
            (rows["probes"] > 0) & (rows["members"] >= _least(rows)) & (rows["direction"] != INBOUND)
        )

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows, share = subjects.rows, _failing_share(subjects)
        is_internal = rows["direction"] == INTERNAL
        is_echoed = ~is_internal & (rows["dst_bytes"] > rows["src_bytes"] / 2)  # a ping is a probe even then
        terms = {
            "sweep": True,
            "many addresses": log_ramp(rows["members"] / _least(rows), 1, 16),
            "few answered": ramp(share, LEAST_SHARE, 0.9) * ~is_echoed,
            "inside the site": is_internal,
            "routine for this service": is_housekeeping(rows) & ~is_internal,
            "login service": are_among(rows["port"], LOGIN_PORTS),
            "the same few, again and again": _is_polling(rows),
            "many hosts do it": fellows(subjects, self.reads),
            **against_past(subjects, "members", 5),
        }
        # A sweep of the web hides among a browser's peers, but its sheer number gives it away.
        return (share >= LEAST_SHARE) | (rows["members"] >= 12 * _least(rows)) & (
            share >= LEAST_SHARE / 2
        ), terms

    def describe(self, subject: Subjects) -> str:
        said, [answered] = Phrases(subject), subject.site.fans_of(subject.rows, probes=False)["members"]
        usual = f"It has real traffic on that port with {answered:,}. " if answered else ""
        where = "home" if said.row["direction"] == INTERNAL else "outside"
        return (
            f"{said.source} probed {said.port} on {said.row['members']:,} {where} addresses "
            f"{said.span}. {usual}"
            + said.against_past(
                "members", lambda past: f"{past:,.0f}", "It had probed none on that port before."
            )
        )


class AnsweredSweep(Sweep):
    """The same where the addresses answer, and are asked only for a banner or a page."""

    reads = "logins"

    def may_show(self, rows: Rows) -> Mask:
        return np.asarray(
            (rows["members"] >= _least(rows)) & (rows["direction"] != INBOUND) & only_greets(rows)
        )

    def measure(self, subjects: Subjects) -> tuple[Mask | bool, Terms]:
        rows = subjects.rows
        terms = {
            "sweep": True,
            "many addresses": log_ramp(rows["members"] / _least(rows), 1, 16),
            "never called before": ramp(rows["new_members"] / rows["members"], 0.3, 0.9),
            "inside the site": rows["direction"] == INTERNAL,
            "the same few, again and again": _is_polling(rows),
            "many hosts do it": fellows(subjects, self.reads),
            **against_past(subjects, "members", 5),
        }
        return True, terms

    def describe(self, subject: Subjects) -> str:
        said = Phrases(subject)
        return (
            f"{said.source} briefly called {said.port} on {said.row['members']:,} addresses {said.span}. "
            + said.against_past("members", lambda past: f"{past:,.0f}", "It had never done so.")
        )


def only_greets(rows: Rows) -> Mask:
    """Whether brief exchanges are too small to be logins, or are with web servers."""
    is_tiny = rows["src_bytes"] < GREETING_BYTES * rows["records"].astype(float)
    return np.asarray(
        (is_tiny & ~are_among(rows["port"], PLAIN_LOGIN_PORTS)) | are_among(rows["port"], WEB_PORTS)
    )


def _is_polling(rows: Rows) -> Floats:
    """A scan moves on, and a monitor comes back."""
    return log_ramp(rows["records"] / rows["members"], 2, 4)


def _least(rows: Rows) -> Floats:
    return np.where(rows["direction"] == INTERNAL, LEAST_AT_HOME, LEAST_OUTSIDE)


def _failing_share(subjects: Subjects) -> Floats:
    failing = subjects.rows["members"].astype(float)
    return np.asarray(failing / (failing + subjects.site.fans_of(subjects.rows, probes=False)["members"]))
