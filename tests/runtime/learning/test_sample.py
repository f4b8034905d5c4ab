import numpy as np
import pytest

from oddflow.events.flows import Flow, Flows
from oddflow.events.home import Home
from oddflow.features.derive import Deriver
from oddflow.runtime.learning import sample
from oddflow.store.samples import ATTACK_SAMPLES, SavedSample
from oddflow.triage.drafting import Terms, label_on_incident
from oddflow.triage.rulings import Subject
from tests.support.hunts import DAY, HOST, HOUR, NOON, PEER, START, about, beacon, examples, mixed, quiet_day


def ids(derived):
    return {each.decode() for each in derived.flows.id.tolist()}


def test_it_is_even_and_has_the_features_that_the_whole_stream_gave(kept, monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 1000)
    day = quiet_day()
    drawn = kept.take(day[:3000]).take(day[3000:]).material().draw(0).ordinary
    at = np.flatnonzero(np.isin(day.id, drawn.flows.id))
    assert len(at) == 1000 and np.array_equal(drawn.numbers, Deriver().numbers(day)[at], equal_nan=True)
    assert (drawn.flows.start > NOON).mean() == pytest.approx((day.start > NOON).mean(), abs=0.05)


def test_the_flows_of_an_incident_that_notified_and_those_with_a_wrong_date_stay_out(kept):
    sweep, future = (
        examples()["Sweep"],
        Flows.of([Flow(START + 999 * DAY + at * HOUR, 1, HOST, 5, PEER, 9) for at in range(200)]),
    )
    drawn = kept.take(future).take(mixed(quiet_day(), [sweep])).material().draw(0)
    day = quiet_day()
    assert set(drawn.ordinary.flows.id) <= set(day.id) and len(drawn.ordinary.flows) > 0.99 * len(day)
    assert not drawn.attacks


def test_a_ruled_attack_outlives_the_week(kept):
    [incident] = about(kept.take(mixed(quiet_day(), [attack := beacon()])).pipeline.incidents(), attack)
    label = label_on_incident(Subject(incident, None, 0), Terms("attack"), kept.store.space, Home())
    kept.store.put_labels([label], (), lambda _: None)
    first = kept.material().draw(0).attacks[incident.id]
    with kept.store.writing() as connection:
        ATTACK_SAMPLES.put(connection, "", {incident.id: SavedSample.of(*first)})
    later = kept.take(quiet_day(START + 9 * DAY)).material().draw(0)
    assert ids(later.attacks[incident.id]) == ids(first) <= attack.ids and len(ids(first)) == 100
    assert later.ordinary.flows.start.min() > START + 8 * DAY
