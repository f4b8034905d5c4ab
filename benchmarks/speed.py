"""Speed of the library and the command line."""

import sys
import tempfile
from pathlib import Path

import joblib
import pandas as pd
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from sklearn.preprocessing import StandardScaler

from benchmarks.baselines.obvious import half_space_trees
from benchmarks.common import data_file, dataset, mappings, run, seconds, text_of
from oddflow import Model
from oddflow.detectors import DETECTORS
from oddflow.evaluation.datasets import normal_rows
from oddflow.evaluation.markdown import Table
from oddflow.features import NUMERIC_NAMES
from tests.support.processes import ODDFLOW


def fitted_peer(peer):
    normal = normal_rows(dataset("KDDTrain+.txt")).numbers[:50_000]
    scaler = StandardScaler().fit(normal)
    return scaler, peer.fit(scaler.transform(normal))


def microseconds_each(model, records):
    def stream():
        for record in records:
            model.score_one(record)
            model.learn_one(record)

    return 1e6 * seconds(stream) / len(records)


def library():
    table, records = (
        Table("Call", "oddflow, µs a record", "Peer", "Peer, µs a record", "Ratio"),
        mappings(dataset("KDDTest+.txt")),
    )

    def add(call, ours, peer, theirs):
        table.add(call, f"{ours:.1f}", peer, f"{theirs:.1f}", f"{theirs / ours:.1f}x")

    numbers = [{name: record[name] for name in NUMERIC_NAMES} for record in records]
    trees, model = microseconds_each(half_space_trees(), numbers), Model.load()
    add("`score_one`, `learn_one`", microseconds_each(model, records), "HalfSpaceTrees", trees)
    add(
        "`judge_one`",
        1e6 * seconds(lambda: list(map(model.judge_one, records))) / len(records),
        "HalfSpaceTrees",
        trees,
    )
    whole = pd.DataFrame(records)
    for name, (scaler, peer) in {
        "IForest": fitted_peer(IForest(random_state=0)),
        "KNN": fitted_peer(KNN()),
    }.items():
        for frame in (whole[:100], whole):
            ours, theirs = (
                1e6 * seconds(action, 5) / len(frame)
                for action in (
                    lambda frame=frame: model.score_many(frame),
                    lambda frame=frame, peer=peer, scaler=scaler: peer.decision_function(
                        scaler.transform(frame[list(NUMERIC_NAMES)].to_numpy())
                    ),
                )
            )
            add(f"`score_many`, {len(frame):,} rows", ours, name, theirs)
    return table


def commands():
    table = Table("Command", "Seconds", "Peak MB")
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
        for title, command, repeats in (
            ("`--help`", [*ODDFLOW, "--help"], 5),
            ("`score`, 10 rows", [*ODDFLOW, "score", folder / "ten"], 5),
            ("pandas and IForest, 10 rows", [*peer, folder / "ten"], 3),
            ("`score`, 5 million rows", [*ODDFLOW, "score", folder / "large"], 1),
            ("pandas and IForest, 5 million rows", [*peer, folder / "large"], 1),
            ("`train`, KDDTrain+", [*ODDFLOW, "train", folder / "training", "--out", folder / "out"], 3),
            (
                "`train`, ten times that",
                [*ODDFLOW, "train", folder / "training-10", "--out", folder / "out"],
                1,
            ),
        ):
            elapsed, megabytes = run(command, repeats)
            table.add(title, f"{elapsed:.2f}", f"{megabytes:.0f}")
    return table


def detector_speed():
    table = Table("Detector", "Training on KDDTrain+, s", "Peak MB", "One record, µs", "In a batch, µs")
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
                f"{microseconds_each(model, records):.0f}",
                f"{in_batch:.1f}",
            )
    return table
