"""One suite of checks for every behaviour."""

from functools import cache

import numpy as np
import pytest

from oddflow.events.events import Events
from oddflow.events.protocols.dns import Dns
from oddflow.hunting.behaviours import BEHAVIOURS
from oddflow.hunting.weights import WEIGHTS
from tests.support.hunts import (
    DAY,
    NOON,
    START,
    about,
    examples,
    mixed,
    names_of,
    pipeline_after,
    quiet_day,
    small_pipeline,
)

NAMES = [type(behaviour).__name__ for behaviour in BEHAVIOURS]
every_behaviour = pytest.mark.parametrize("name", NAMES)
EXAMPLES = examples()


@cache
def found(name):
    incident, *others = about(
        pipeline_after(EXAMPLES[name], odd=name == "OddConnections").incidents(), EXAMPLES[name]
    )
    # Until it is seen to be one, a spoofed flood's first probes count as background.
    assert [each.behaviours for each in others] == [["background-scanning"]] * (name == "FloodFromMany")
    return incident


def test_a_quiet_day_notifies_of_nothing():
    assert not any(incident.notify for incident in pipeline_after().incidents())


@every_behaviour
def test_its_example_is_one_incident_about_its_host(name):
    incident, behaviour = found(name), BEHAVIOURS[NAMES.index(name)]
    assert (incident.behaviours[0], incident.host) == (behaviour.name, EXAMPLES[name].host)
    assert incident.evidence[0].technique == behaviour.technique
    assert incident.notify == (name not in ("BackgroundScanning", "OddConnections", "InboundAlert"))


@every_behaviour
def test_the_evidence_adds_up_and_points_at_the_records(name):
    incident, attack = found(name), EXAMPLES[name]
    for evidence in incident.evidence:
        assert evidence.severity == pytest.approx(sum(evidence.scores.values()), abs=0.01)
    assert (
        sum(incident.timeline.records)
        == incident.records
        <= max(map(len, (attack.flows, attack.names, *attack.events)))
    )
    assert set(incident.record_ids) <= attack.ids | {event.id for event in attack.names}
    assert min(incident.records, len(attack.flows), 7) <= len(incident.record_ids) <= 20
    assert set(incident.peers) <= attack.peers and set(incident.ports) <= attack.ports
    assert incident.first_seen.timestamp() == pytest.approx(NOON, abs=60)


@every_behaviour
def test_the_sentence_names_the_host_and_the_time(name):
    incident = found(name)
    assert (
        incident.host in incident.summary and f"{incident.first_seen:%Y-%m-%d %H:%M} UTC" in incident.summary
    )
    assert incident.summary.endswith(".") and "nan" not in incident.summary and "  " not in incident.summary


@pytest.mark.parametrize(
    "name", sorted(set(NAMES) - {"OddConnections", "LateralMovement", "ManySessions", "BackgroundScanning"})
)
def test_what_ran_in_the_baseline_ranks_lower_but_stays(name):
    incidents = pipeline_after(EXAMPLES[name], baseline=[examples(NOON - DAY)[name]]).incidents()
    assert 0 < max(each.severity for each in about(incidents, EXAMPLES[name])) < found(name).severity


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"OddConnections"}))
def test_it_needs_no_baseline_and_survives_being_cut_and_saved(name):
    attack, whole, cut = EXAMPLES[name], small_pipeline(), small_pipeline()
    events = Events(mixed(quiet_day(START), [attack]), Dns.of(names_of([attack])), *attack.events)
    whole.step(events)
    whole.pause()
    for piece in events.cut(np.quantile(events.times(), [0.2, 0.45, 0.5, 0.8])):
        cut.step(piece)
        cut.pause()
        saved, cut = cut.to_bytes(), small_pipeline()
        cut.restore(saved)
    assert cut.incidents() == whole.incidents()
    assert attack.kind in about(whole.incidents(), attack)[0].behaviours


@pytest.mark.parametrize(
    ("name", "term"), [("OddConnections", "odd"), ("BackgroundScanning", "open to the Internet")]
)
def test_what_never_notifies_is_still_ranked_by_its_own_measure(name, term):
    assert found(name).evidence[0].scores[term] >= 1


def test_each_behaviour_has_its_weights_and_no_other_has():
    assert set(WEIGHTS) == set(NAMES)
