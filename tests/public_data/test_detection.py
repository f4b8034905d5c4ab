"""Detection on the public data. The floors guard against regressions; docs/results.md has the figures."""

from functools import cache

import msgspec
import numpy as np
import pytest

from benchmarks.common import fit, try_on
from benchmarks.cuts import contaminated, shuffled
from benchmarks.logs import halves
from oddflow.data.batch import Batch
from oddflow.engine import Engine, Policy
from oddflow.evaluation import datasets
from oddflow.evaluation.measures import Roc, measure
from oddflow.evaluation.papers.syarif import TABLE_5
from oddflow.evaluation.trial import Analyst, run_trial
from oddflow.sources.inputs import Inputs
from tests.support.processes import oddflow
from tests.support.traffic import as_csv


@pytest.fixture(scope="session")
def data(data_file):
    return cache(lambda name: datasets.load(data_file(name).parent, name))


def test_the_shipped_model_on_kddtest(shipped, data):
    result = try_on(shipped, data("KDDTest+.txt"))
    assert result.auc >= 0.97 and result.accuracy >= 0.85 and result.false_positive_rate <= 0.04
    assert all(try_on(shipped, data("KDDTest+.txt"), detector=name).auc >= 0.95 for name in shipped.detectors)


def test_the_budget_holds_on_held_out_normal_rows(data):
    rows = shuffled(data("KDDTrain+.txt"), 0)
    bundle, held_out = fit(rows[:80_000]), datasets.normal_rows(rows[80_000:])
    for budget in (0.005, 0.01, 0.02, 0.05):
        assert try_on(bundle, held_out, budget=budget).false_positive_rate == pytest.approx(budget, rel=0.25)


def test_floods_are_found_grouped_and_leave_no_harm(shipped, data):
    engine = Engine(shipped, Policy())
    flood = measure(run_trial(engine, [data("kddcup.data_10_percent")]))
    assert flood.detection_rate >= 0.99 and flood.false_positive_rate <= 0.02
    incidents = [held for held in engine.triage.groups.all() if held.tally.alerts]
    assert (
        sum(live.tally.alerts for live in incidents)
        == flood.confusion.tp + flood.confusion.fp
        >= 500 * len(incidents)
    )
    after = measure(run_trial(engine, [data("KDDTest+.txt")]))
    assert after.accuracy >= try_on(shipped, data("KDDTest+.txt")).accuracy - 0.01


def test_training_without_attack_labels(data):
    training = data("KDDTrain+.txt")
    normal_only = fit(datasets.normal_rows(training))
    flood, tested = (try_on(normal_only, data(name)) for name in ("kddcup.data_10_percent", "KDDTest+.txt"))
    assert tested.auc >= 0.968 and tested.detection_at_2_percent >= 0.54 and tested.accuracy >= 0.88
    assert flood.detection_rate >= 0.95 and flood.false_positive_rate <= 0.02
    assert try_on(fit(contaminated(training, 0), ignore_labels=True), data("KDDTest+.txt")).auc >= 0.95


def test_an_analyst_helps_even_with_wrong_labels(shipped, data):
    alone, helped, misled = (
        try_on(shipped, data("KDDTest+.txt"), each) for each in (None, Analyst(100), Analyst(100, 0.05))
    )
    assert (
        helped.labels_given == 225
        and helped.accuracy >= 0.945
        and helped.false_positive_rate < alone.false_positive_rate
    )
    assert misled.accuracy > alone.accuracy


@pytest.mark.parametrize("name", TABLE_5)
def test_each_method_has_its_published_accuracy_at_its_published_rate(data, name):
    trial = run_trial(
        Engine(fit(data("KDDTrain+_20Percent.txt"), detectors=[name]), Policy()), [data("KDDTest-21.txt")]
    )
    (accuracy, rate), attacks = TABLE_5[name], trial.is_attack.mean()
    false_positives, detection = Roc.of(trial.is_attack, trial.scores).at(rate / 100)
    assert 100 * (attacks * detection + (1 - attacks) * (1 - false_positives)) >= accuracy


@pytest.mark.parametrize(
    ("name", "ceiling"),
    [("ctu-normal-40", 0.03), ("ctu-normal-43", 0.03), ("iot23-34-1", 0.05), ("ctu-sme-11-2023-02-20", 0.03)],
)
def test_real_logs(data, name, ceiling):
    training, test = halves(data(f"{name}.conn.log"))
    result = try_on(fit(training), test)
    assert result.false_positive_rate <= ceiling
    assert "sme" in name or result.detection_rate >= 0.98


def test_suricata_and_zeek_describe_one_capture_alike(data):
    def by_endpoints(name):
        return {(*list(each.context.values())[1:], each.protocol_type): each for each in data(name).records()}

    zeek, suricata = by_endpoints("test7.zeek.conn.log"), by_endpoints("test7.eve.json")
    shared = zeek.keys() & suricata.keys()
    assert len(shared) > 0.9 * len(suricata)
    for field, least in (("service", 1), ("flag", 0.9)):
        assert (
            np.mean([getattr(zeek[key], field) == getattr(suricata[key], field) for key in shared]) >= least
        )


def test_every_saved_form_gets_the_verdicts_of_the_clean_one(data_file, shipped):
    def verdicts(path):
        return Engine(shipped, Policy()).judge(Batch.joined(Inputs([path], pytest.fail)))

    clean = data_file("clean.csv")
    assert len(verdicts(clean)) == 40
    for path in clean.parent.iterdir():
        assert verdicts(path) == verdicts(clean), path.name


def test_reproduce_writes_its_page_and_plots(data, tmp_path):
    for name in ("KDDTrain+_20Percent.txt", "KDDTest-21.txt"):  # a part of each, for speed
        (tmp_path / name).write_text(as_csv(map(msgspec.structs.asdict, data(name)[:1500].records())))
    page = oddflow("reproduce", "--data", tmp_path, "--seeds", 1, "--out", tmp_path / "out").stdout
    assert page == (tmp_path / "out/papers.md").read_text() and page.count("| flag everything |") == 4
    plots = [path.name for path in (tmp_path / "out/img").iterdir()]
    assert len(plots) == 4 and all(f"img/{name}" in page for name in plots)
