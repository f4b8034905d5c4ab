import time

import msgspec

from oddflow.engine import Engine, Policy
from oddflow.triage import audit
from oddflow.triage.grouping import CAPACITY
from oddflow.triage.labels import training_examples
from oddflow.triage.triage import RETENTION_SECONDS
from tests.support.traffic import BACKUP, FLOOD, SCAN, WEB, batch_of, fit, noise, traffic
from tests.support.workers import judge, rule


def test_a_flood_is_a_handful_of_incidents(engine):
    incidents = {verdict.incident for verdict in engine.judge(batch_of(traffic(400, label="dos") * 50))}
    tallies = [engine.triage.groups.get(each).tally for each in incidents]
    assert len(incidents) <= 3
    assert sum(tally.alerts for tally in tallies) == 20_000
    assert sum(tally.sources["203.0.113.66"] for tally in tallies) == 20_000


def test_incidents_are_bounded_in_number_and_in_age(engine):
    assert all(verdict.incident for verdict in engine.judge(batch_of(noise(CAPACITY + 1500))))
    assert len(engine.triage.groups.all()) <= CAPACITY + audit.MOST_PENDING
    engine.triage.retire(time.time() + RETENTION_SECONDS + 1)
    assert engine.triage.groups.all() == []


def test_a_label_acts_at_once_on_similar_traffic_only_and_undoes_exactly(engine):
    stream = batch_of(traffic(2000))
    before = [(each.anomaly, each.score, each.feedback) for each in engine.judge(stream)]
    incident = judge(engine, BACKUP).incident
    label = rule(engine, incident, "normal")

    silenced = judge(engine, {**BACKUP, "src_bytes": BACKUP["src_bytes"] + 1000})
    assert (silenced.anomaly, silenced.feedback.id, silenced.feedback.changed) == (False, label.id, True)
    assert engine.triage.groups.get(silenced.incident).tally.suppressed == 1
    assert incident not in [held.group.id for held in engine.triage.queue(1000)]
    assert all(judge(engine, each).anomaly for each in (FLOOD, SCAN, {**BACKUP, "root_shell": 1}))

    engine.triage.apply([msgspec.structs.replace(label, undone=time.time())])
    assert [(each.anomaly, each.score, each.feedback) for each in engine.judge(stream)] == before
    assert incident in [held.group.id for held in engine.triage.queue(1000)]


def test_an_attack_label_makes_quiet_traffic_alert(engine):
    rule(engine, WEB, "attack")
    verdict = judge(engine, WEB)
    assert verdict.anomaly and verdict.incident and verdict.reasons


def test_the_later_of_two_rulings_holds(engine):
    rule(engine, BACKUP, "normal")
    rule(engine, BACKUP, "attack")
    assert judge(engine, BACKUP).anomaly


def test_a_scope_and_an_expiry_bound_a_label(engine, monkeypatch):
    rule(engine, BACKUP, "normal", scope=["192.0.2.192/28"], expires=time.time() + 100)
    assert not judge(engine, BACKUP).anomaly
    assert judge(engine, {**BACKUP, "context": {"src_ip": "192.0.2.7"}}).anomaly
    assert judge(engine, {**BACKUP, "context": None}).anomaly
    later = time.time() + 101
    monkeypatch.setattr(time, "time", lambda: later)
    assert judge(engine, BACKUP).anomaly


def test_a_label_on_demo_traffic_never_reaches_real_traffic(engine):
    demo = {**FLOOD, "synthetic": True}
    label = rule(engine, judge(engine, demo).incident, "normal")
    assert (judge(engine, demo).anomaly, judge(engine, FLOOD).anomaly) == (False, True)
    assert training_examples([label]) == []


def test_the_queue_holds_alerts_near_misses_and_audit_samples():
    engine = Engine(fit(traffic(1000, seed=1)), Policy())
    engine.judge(batch_of([each | {"context": None} for each in traffic(3000)]))
    queue = [held.group for held in engine.triage.queue(1000)]
    assert {(bool(each.draw), each.near_miss) for each in queue} >= {
        (False, False),
        (False, True),
        (True, True),
    }
    assert not queue[0].draw and any(each.draw for each in queue[:10])


def test_feedback_folds_into_training(engine):
    training = [record for record in traffic(1500, label="normal") if record["service"] != "ssh"]
    examples = training_examples([rule(engine, BACKUP, "normal")])
    plain, folded = (judge(Engine(fit(training, feedback=each), Policy()), BACKUP) for each in ([], examples))
    assert (plain.anomaly, folded.anomaly) == (True, False)
