"""The review queue: which incidents are most worth a label."""

import heapq
from collections.abc import Iterable, Sequence

from oddflow.triage.groups import HeldGroup
from oddflow.triage.items import Label

AUDIT_EVERY = 10  # places in the queue
NEAR_MISS_P_VALUE = 0.3
LEAST_DOUBT = 0.02
DOUBT_POWER = 1.0


def worth(live: HeldGroup, budget: float) -> float:
    """Roughly how many verdicts a label would put right: the group's size, times the doubt about it.

    Doubt is greatest at the threshold and falls away on both sides.
    """
    closeness = min(live.incident.p_value / budget, budget / live.incident.p_value)
    return float(live.tally.records * max(closeness**DOUBT_POWER, LEAST_DOUBT))


def queue(lives: Iterable[HeldGroup], labels: Sequence[Label], budget: float, limit: int) -> list[HeldGroup]:
    """Open incidents by worth, real before demo, with an audit draw in every tenth place.

    The draws move up as labels are given, so that they reach an analyst who only ever takes the top.
    """
    still_open = [live for live in lives if not live.label]
    groups = (live for live in still_open if not live.incident.draw)
    ranked = heapq.nlargest(
        limit, groups, key=lambda live: (not live.incident.example.synthetic, worth(live, budget))
    )
    recent = labels[: AUDIT_EVERY - 1]
    since_audit = next((at for at, label in enumerate(recent) if label.draw), len(recent))
    draws = sorted(
        (live for live in still_open if live.incident.draw), key=lambda live: live.tally.first_seen
    )
    for count, live in enumerate(draws, 1):
        ranked.insert(count * AUDIT_EVERY - 1 - since_audit, live)
    return ranked[:limit]
