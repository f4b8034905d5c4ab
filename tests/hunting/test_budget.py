import pytest

from oddflow.cases.budget import USUAL_THRESHOLD
from oddflow.data.errors import OddflowError
from tests.support.hunts import DAY, NOON, START, beacon, pipeline_after, quiet_day, small_pipeline, through


def beacons(count, start=NOON, first=0, step=100):
    """To a peer of its own each, and the later ones slower and so less severe."""
    return [
        beacon(start + at, peer=f"{30 + first + at}.1.1.1", period=600 + step * at) for at in range(count)
    ]


def notifying(pipeline):
    return sum(incident.notify for incident in pipeline.incidents())


def test_the_budget_is_no_cap():
    assert notifying(pipeline_after(*beacons(15))) == 15


def test_a_noisy_past_raises_the_threshold_until_it_would_have_kept_the_budget():
    past = beacons(30, NOON - DAY, first=50)
    pipeline = pipeline_after(*beacons(30), baseline=past)
    assert pipeline.hunter.threshold > USUAL_THRESHOLD and notifying(pipeline) <= 12
    assert notifying(pipeline_after(*beacons(30), baseline=past, incidents_per_day=100)) == 30


def test_incidents_ruled_attacks_do_not_raise_it():
    pipeline = pipeline_after(*beacons(40, step=10))
    attacks = {incident.id for incident in pipeline.incidents() if incident.notify}
    through(pipeline, quiet_day(START + DAY))
    raised = pipeline.hunter.threshold
    pipeline.rules.rulings.update(dict.fromkeys(attacks, "attack"))
    assert raised > pipeline.hunter.threshold == USUAL_THRESHOLD


def test_before_there_is_history_the_knob_still_turns():
    strict, usual, loose = (small_pipeline(incidents_per_day=each).hunter.threshold for each in (1, 10, 100))
    assert strict > usual == USUAL_THRESHOLD > loose


@pytest.mark.parametrize("budget", [0, -1, float("nan"), float("inf")])
def test_a_budget_is_a_positive_number(budget):
    with pytest.raises(OddflowError, match="--incidents-per-day"):
        small_pipeline(incidents_per_day=budget)
