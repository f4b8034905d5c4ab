"""What a training learns, and what its gate lets through."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from benchmarks.site import START, generated
from oddflow.events.flows import Flows
from oddflow.features.derive import Deriver
from oddflow.hunting.demo import demo_site
from oddflow.model.bundle import Bundle
from oddflow.model.comparison import alerts
from oddflow.runtime.learning.job import gate, run
from oddflow.runtime.learning.learner import TrainingJob
from oddflow.store.search import Search
from tests.support.kept import KeptSite

JOB = TrainingJob(None, 0, None, ["default"], 0.02, 0)


@pytest.fixture(scope="module")
def site(shipped, tmp_path_factory):
    """A day in which every workstation's uploads are spread so widely that they pass for normal."""
    quiet, rng = demo_site(START + 86_400).baseline, np.random.default_rng(0)
    leaks = [
        generated.upload(
            rng, f"10.1.0.{host}", "203.0.113.9", START, total=9e7, pieces=200, seconds=86_000, port=21
        )
        for host in range(101, 105)
    ]
    flows = Flows.joined([quiet, *(leak.flows for leak in leaks)]).by_start()
    kept = KeptSite(shipped, tmp_path_factory.mktemp("site")).take(flows)
    careful = kept.material()
    suspects = [
        (each, Search(kept.database).traces([each.id]))
        for each in kept.pipeline.incidents()
        if "203.0.113.9" in each.peers
    ]
    kept.database.close()

    def bundle(suspects):
        material = msgspec.structs.replace(careful, suspects=msgspec.json.encode(suspects))
        return Bundle.from_bytes(run(msgspec.structs.replace(JOB, material=material)).bundle, "")

    return bundle(suspects), bundle([]), Deriver().derive(flows).take(np.flatnonzero(flows.dst_port == 21))


@pytest.fixture(scope="module")
def another_day():
    return demo_site(START, seed=1).baseline


def test_an_incidents_flows_are_not_learnt(site):
    careful, careless, leak = site
    assert alerts(careful, leak, 0.02).mean() > 0.9 and alerts(careless, leak, 0.02).mean() < 0.3


def test_a_bundle_that_lost_a_ruled_attack_is_refused(site, another_day):
    careful, careless, leak = site
    unseen, job = Deriver().derive(another_day), msgspec.structs.replace(JOB, budget=0.05)
    assert gate(careless, careful, unseen, {"i-1": leak}, job)[0]
    accepted, reason = gate(careful, careless, unseen, {"i-1": leak}, job)
    assert not accepted and "i-1" in reason


def test_a_bundle_that_breaks_the_budget_or_cannot_be_checked_is_refused(site, another_day):
    changed = Deriver().derive(replace(another_day, src_bytes=another_day.src_bytes * 1000))
    accepted, reason = gate(site[0], site[0], changed, {}, JOB)
    assert not accepted and "over the budget" in reason
    assert not gate(None, site[0], changed, {}, JOB)[0]  # a first bundle too
    assert not gate(site[0], site[0], Deriver().derive(another_day[:20]), {}, JOB)[0]


def test_a_few_flows_train_nothing(kept):
    result = run(msgspec.structs.replace(JOB, material=kept.take(demo_site(START).flows[:200]).material()))
    assert (result.bundle, result.accepted) == (None, False) and "200 flows" in result.reason
