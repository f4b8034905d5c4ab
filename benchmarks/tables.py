"""Detection on a table that oddflow knows nothing about: UNSW-NB15, beside PyOD."""

from collections import defaultdict

from benchmarks.common import SEEDS, data_file, fit
from benchmarks.cuts import shuffled
from benchmarks.peers import PYOD, peer_trials, ranking
from oddflow.data.batch import Batch
from oddflow.engine import Engine, Policy
from oddflow.evaluation.datasets import normal_rows
from oddflow.evaluation.trial import run_trial
from oddflow.sources.inputs import Inputs
from oddflow.sources.tables.inference import infer_schema
from oddflow.sources.tables.survey import pieces_of_files, survey


def unsw_rows():
    """As `train --table --ignore-column attack_cat` reads them."""
    paths = [data_file("UNSW_NB15_testing-set.csv")]
    return Batch.joined(
        Inputs(paths, print, infer_schema(survey(pieces_of_files(paths)), None, ["attack_cat"]))
    )


def halves(rows, seed):
    mixed = shuffled(rows, seed)
    return mixed[: len(rows) // 2], mixed[len(rows) // 2 :]


def any_table():
    rows, trials = unsw_rows(), defaultdict(list)
    for seed in SEEDS:
        training, test = halves(rows, seed)
        normal = normal_rows(training)
        for name, fitted in {"normal rows only": normal, "with attack labels": training}.items():
            ours = run_trial(Engine(fit(fitted, seed), Policy()), [test])
            trials[f"**oddflow**, {name}", "our encoding"].append(ours)
        for key, trial in peer_trials(PYOD, normal, test, ours, seed):
            trials[key].append(trial)
    return ranking(trials)[0]
