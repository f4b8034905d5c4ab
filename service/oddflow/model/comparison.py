"""Two bundles on the same traffic: how much each alerts, and which known attacks each catches."""

from collections.abc import Mapping

import msgspec
import numpy as np

from oddflow.data.arrays import Mask
from oddflow.data.batch import Batch
from oddflow.model.bundle import Bundle
from oddflow.model.scorer import Scorer

CAUGHT_SHARE = 0.25  # of an attack's records; far above any budget, so chance does not reach it
KEPT_SHARE = 0.5  # of what the old bundle flagged, for the new one to still catch it


class Showing(msgspec.Struct):
    id: str
    alert_rate: float | None
    attacks_caught: int


class Comparison(msgspec.Struct):
    """`lost` names the attacks that the old bundle catches and the new one does not."""

    budget: float
    recent_flows: int
    ruled_attacks: int
    old: Showing
    new: Showing
    disagreement: float | None
    lost: list[str]
    summary: str


def alerts(bundle: Bundle, batch: Batch, budget: float, detector: str | None = None) -> Mask:
    """As trained: no adaptation, and no labels."""
    if not len(batch):
        return np.zeros(0, bool)
    bundle.check(batch)
    name = detector if detector in bundle.detectors else bundle.first_detector
    scorer = Scorer(bundle.detectors[str(name)], budget, frozen=True)
    return scorer.score(bundle.encoder.encode(batch, scorer.detector.prototypes)[0]).p_values <= budget


def compare(
    old: Bundle,
    new: Bundle,
    recent: Batch,
    attacks: Mapping[str, Batch],
    budget: float,
    detector: str | None = None,
) -> Comparison:
    flagged = [alerts(bundle, recent, budget, detector) for bundle in (old, new)]
    shares = np.array(
        [
            [alerts(bundle, rows, budget, detector).mean() for rows in attacks.values()]
            for bundle in (old, new)
        ]
    )
    caught = shares >= CAUGHT_SHARE
    is_lost = caught[0] & (shares[1] < KEPT_SHARE * shares[0])
    before, after = map(Showing, (old.id, new.id), map(_share, flagged), caught.sum(axis=1).tolist())
    lost = [name for name, gone in zip(attacks, is_lost, strict=True) if gone]
    rates = (
        f"Of {len(recent):,} records that are not known attacks, {old.id} alerts on {before.alert_rate:.2%} "
        f"and {new.id} on {after.alert_rate:.2%}; the budget is {budget:.2%}."
        if len(recent)
        else "There is no ordinary traffic to compare them on."
    )
    catches = (
        f" Of {len(attacks)} known attacks, {old.id} catches {before.attacks_caught} "
        f"and {new.id} {after.attacks_caught}."
    )
    summary = rates + (catches if attacks else "")
    return Comparison(
        budget, len(recent), len(attacks), before, after, _share(flagged[0] != flagged[1]), lost, summary
    )


def _share(chosen: Mask) -> float | None:
    return float(chosen.mean()) if len(chosen) else None
