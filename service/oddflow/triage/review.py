"""The review queue: which incidents are most worth a label."""

import heapq
from collections.abc import Iterable, Sequence

from oddflow.triage.grouping import HeldGroup
from oddflow.triage.labels import Label

AUDIT_EVERY = 10  # places in the queue
EARLY_AUDIT_EVERY, EARLY_AUDIT_LABELS = 5, 30  # until there is enough for a first estimate
NEAR_MISS_P_VALUE = 0.3
LEAST_ALERT_DOUBT = 0.4


def worth(held: HeldGroup, budget: float) -> float:
    """Roughly how many verdicts a label would put right: the group's size, times the doubt about it.

    Doubt is greatest at the threshold and falls away on both sides. For an alert it never vanishes:
    benign traffic that training did not have can score as high as any attack.
    """
    closeness = min(held.group.p_value / budget, budget / held.group.p_value)
    return float(held.records * (closeness if held.group.near_miss else max(closeness, LEAST_ALERT_DOUBT)))


def queue(
    held_groups: Iterable[HeldGroup], labels: Sequence[Label], budget: float, limit: int
) -> list[HeldGroup]:
    """Open incidents by worth, real before demo, with an audit draw in every fifth or tenth place.

    The draws move up as labels are given, so that they reach an analyst who only ever takes the top.
    The newest comes first: it was drawn under today's labels, and so is less often a known attack.
    """
    still_open = [held for held in held_groups if not held.label]
    groups = (held for held in still_open if not held.group.draw)
    ranked = heapq.nlargest(
        limit, groups, key=lambda held: (not held.group.example.synthetic, worth(held, budget))
    )
    is_early = sum(1 for label in labels if label.draw) < EARLY_AUDIT_LABELS
    every = EARLY_AUDIT_EVERY if is_early else AUDIT_EVERY
    recent = labels[: every - 1]
    since_audit = next((at for at, label in enumerate(recent) if label.draw), len(recent))
    draws = sorted((held for held in still_open if held.group.draw), key=lambda held: held.tally.first_seen)
    for count, held in enumerate(reversed(draws), 1):
        ranked.insert(count * every - 1 - since_audit, held)
    return ranked[:limit]
