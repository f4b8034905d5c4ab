"""Speed of the library and the command line."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from sklearn.preprocessing import StandardScaler

from benchmarks.baselines.obvious import half_space_trees
from benchmarks.common import data_file, dataset, in_turns, mappings, run, seconds, text_of
from oddflow import Model
from oddflow.data.kdd import NUMERIC_NAMES
from oddflow.evaluation.datasets import normal_rows
from oddflow.evaluation.markdown import MarkdownTable
from oddflow.model.detectors import DETECTORS
from tests.support.processes import ODDFLOW


def fitted_peer(peer):
    normal = normal_rows(dataset("KDDTrain+.txt")).numbers[:50_000]
    scaler = StandardScaler().fit(normal)
    return scaler, peer.fit(scaler.transform(normal))


def stream(model, records):
    for record in records:
        model.score_one(record)
        model.learn_one(record)


def library():
    table = MarkdownTable("Call", "oddflow, µs a record", "Peer", "Peer, µs a record", "Ratio")
    records, model = mappings(dataset("KDDTest+.txt")), Model.load()

    def compare(call, ours, peer, theirs, rows):
        ours, theirs = 1e6 * in_turns(ours, theirs) / rows
        table.add(call, f"{ours:.1f}", peer, f"{theirs:.1f}", f"{theirs / ours:.1f}x")

    def score_frame(scaler, peer, frame):
        return peer.decision_function(scaler.transform(frame[list(NUMERIC_NAMES)].to_numpy()))

    numbers = [{name: record[name] for name in NUMERIC_NAMES} for record in records]
    trees = "HalfSpaceTrees", partial(stream, half_space_trees(), numbers), len(records)
    compare("`score_one`, `learn_one`", partial(stream, model, records), *trees)
    compare("`judge_one`", lambda: list(map(model.judge_one, records)), *trees)
    whole = pd.DataFrame(records)
    for name, peer in {"IForest": IForest(random_state=0), "KNN": KNN()}.items():
        fitted = fitted_peer(peer)
        for frame in (whole[:100], whole):
            ours, theirs = partial(model.score_many, frame), partial(score_frame, *fitted, frame)
            compare(f"`score_many`, {len(frame):,} rows", ours, name, theirs, len(frame))
    return table


def commands():
    with tempfile.TemporaryDirectory() as name:
        folder, test, training = Path(name), text_of("KDDTest+.txt"), text_of("KDDTrain+.txt")
        for file, text, copies in (
            ("ten", b"".join(test.splitlines(True)[:10]), 1),
            ("large", test, 222),
            ("training", training, 1),
            ("training-10", training, 10),
        ):
            with (folder / file).open("wb") as out:
                out.writelines([text] * copies)
        joblib.dump(fitted_peer(IForest(random_state=0)), folder / "forest")
        peer = sys.executable, "-m", "benchmarks.baselines.pandas_script", folder / "forest"
        train = *ODDFLOW, "train", "--out", folder / "out"
        lines = {
            "`--help`": [*ODDFLOW, "--help"],
            "`score`, 10 rows": [*ODDFLOW, "score", folder / "ten"],
            "pandas and IForest, 10 rows": [*peer, folder / "ten"],
            "`score`, 5 million rows": [*ODDFLOW, "score", folder / "large"],
            "pandas and IForest, 5 million rows": [*peer, folder / "large"],
            "`train`, KDDTrain+": [*train, folder / "training"],
            "`train`, ten times that": [*train, folder / "training-10"],
        }
        medians = np.median([list(map(run, lines.values())) for _ in range(3)], axis=0)
    table = MarkdownTable("Command", "Seconds", "Peak MB")
    for title, (elapsed, megabytes) in zip(lines, medians, strict=True):
        table.add(title, f"{elapsed:.2f}", f"{megabytes:.0f}")
    return table


def detector_speed():
    table = MarkdownTable(
        "Detector", "Training on KDDTrain+, s", "Peak MB", "One record, µs", "In a batch, µs"
    )
    records = mappings(dataset("KDDTest+.txt")[:5000])
    frame = pd.DataFrame(records)
    with tempfile.TemporaryDirectory() as folder:
        for name in DETECTORS:
            elapsed, megabytes = run(
                [*ODDFLOW, "train", data_file("KDDTrain+.txt"), "--detector", name, "--out", f"{folder}/out"]
            )
            model = Model.load(f"{folder}/out")
            in_batch = 1e6 * seconds(lambda model=model: model.score_many(frame)) / len(frame)
            table.add(
                f"`{name}`",
                f"{elapsed:.1f}",
                f"{megabytes:.0f}",
                f"{1e6 * seconds(partial(stream, model, records)) / len(records):.0f}",
                f"{in_batch:.1f}",
            )
    return table
