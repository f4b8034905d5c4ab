"""Detection and speed on Zeek logs."""

import re
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.common import SEEDS, data_file, dataset, fit, run, spread_of, text_of
from oddflow.data.batch import Batch
from oddflow.data.truth import UNLABELLED, truths
from oddflow.engine import Engine, Policy
from oddflow.evaluation.datasets import normal_rows, where
from oddflow.evaluation.markdown import MarkdownTable, percent
from oddflow.evaluation.measures import measure
from oddflow.evaluation.trial import run_trial
from oddflow.events.flows import Flows
from oddflow.features.derive import Deriver
from oddflow.sources.sensors.reader import SensorReader
from tests.support.processes import ODDFLOW

LABELLED = "ctu-normal-40", "ctu-normal-43", "iot23-34-1", "ctu-sme-11-2023-02-20"
LARGE = "rita-server-3days"


def halves(log):
    """The benign rows of the first half, and the labelled rows of the second."""
    late = log[len(log) // 2 :]
    return normal_rows(log[: len(log) // 2]), where(late, truths(late.labels) != UNLABELLED)


def unanswered(name):
    """The ids of the connections with no reply packets."""
    lines = text_of(f"{name}.conn.log").decode().splitlines()
    fields = next(line for line in lines if line.startswith("#fields")).split("\t")[1:]
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return {row[fields.index("uid")] for row in rows if row[fields.index("resp_pkts")] == "0"}


def log_detection():
    from benchmarks.peers import PYOD, peer_trials  # the tests use `halves`, and have no PyOD

    table = MarkdownTable("Log", "Model", "Detection", "False positives")
    for name in LABELLED:
        (training, test), results = halves(dataset(f"{name}.conn.log")), defaultdict(list)
        ours = [run_trial(Engine(fit(training, seed), Policy()), [test]) for seed in SEEDS]
        for seed in SEEDS:
            for key, trial in peer_trials(PYOD, training, test, ours[0], seed):
                results[key].append(measure(trial))
        best = max(
            results,
            key=lambda key: np.mean(
                [(each.detection_rate or 0) - each.false_positive_rate for each in results[key]]
            ),
        )
        rule = ours[0]._replace(anomaly=np.isin(test.ids, list(unanswered(name))))
        for model, runs in {
            "**oddflow**": list(map(measure, ours)),
            "no reply packets": [measure(rule)],
            f"{best[0]}, {best[1]}": results[best],
        }.items():
            detection = "-" if runs[0].detection_rate is None else spread_of(runs, "detection_rate")
            table.add(name, model, detection, spread_of(runs, "false_positive_rate"))
    return table


def live_order():
    """A log read as the service would read it while it grows, against the same log as a file."""
    table = MarkdownTable(
        "Log", "Rows out of start order", "Verdicts that differ", "Alert rate, file", "Alert rate, live"
    )
    for name in (*LABELLED, LARGE):
        in_order, lines = dataset(f"{name}.conn.log"), text_of(f"{name}.conn.log").splitlines(True)
        bundle = fit(halves(in_order)[0] if name != LARGE else in_order[: len(in_order) // 2])
        reader = SensorReader()
        pieces = (
            reader.read(b"".join(lines[at : at + 10]))[Flows].by_start() for at in range(0, len(lines), 10)
        )
        live = Batch.joined(map(Deriver().derive, filter(len, pieces)))
        late = set(in_order.ids[len(in_order) // 2 :])
        from_file, from_live = (
            {each.id: each.anomaly for each in Engine(bundle, Policy()).judge(stream) if each.id in late}
            for stream in (in_order, live)
        )
        starts = np.array([context["time"] for context in live.contexts])
        shares = starts < np.maximum.accumulate(starts), [from_file[key] != from_live[key] for key in late]
        table.add(
            name,
            *(
                percent(np.mean(each))
                for each in (*shares, list(from_file.values()), list(from_live.values()))
            ),
        )
    return table


def write_repeated(path, copies):
    """The large log so many times over, each copy three days later."""
    parts = re.split(r"(?<=\t)(\d{10})(?=\.\d{6}\tC)", text_of(f"{LARGE}.conn.log").decode())
    seconds = np.array(parts[1::2], int)
    with path.open("w") as out:
        for copy in range(copies):
            parts[1::2] = map(str, (seconds + 3 * 86400 * copy).tolist())
            out.writelines(parts)
    return path


def log_speed():
    table = MarkdownTable(
        "`oddflow score` on", "Connections", "Seconds", "A second, start-up included", "Peak MB"
    )
    rows = len(dataset(f"{LARGE}.conn.log"))
    with tempfile.TemporaryDirectory() as folder:
        run([*ODDFLOW, "train", data_file(f"{LARGE}.conn.log"), "--out", f"{folder}/bundle"])
        for copies in (1, 10, 20):
            write_repeated(Path(folder, "conn.log"), copies)
            elapsed, megabytes = run(
                [*ODDFLOW, "score", f"{folder}/conn.log", "--model", f"{folder}/bundle"], 3
            )
            table.add(
                f"{LARGE} x {copies}",
                f"{rows * copies:,}",
                f"{elapsed:.1f}",
                f"{rows * copies / elapsed:,.0f}",
                f"{megabytes:.0f}",
            )
    return table
