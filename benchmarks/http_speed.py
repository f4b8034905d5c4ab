"""Speed over HTTP."""

from contextlib import ExitStack

import numpy as np

from benchmarks.common import dataset, mappings
from benchmarks.cuts import is_of
from benchmarks.load import baseline_server, oddflow_server, sustained, with_context
from benchmarks.release import released
from oddflow.data.records import to_json
from oddflow.evaluation.datasets import where
from oddflow.evaluation.markdown import MarkdownTable

ROUNDS = 3
# The service stores what it has found every few seconds, so a short turn would not show its lasting rate.
SECONDS, BASELINE_SECONDS = 10, 3
EARLIER = "2869f57"  # a commit from before events were kept and hunted through


def streams():
    test = dataset("KDDTest+.txt")
    is_normal = is_of(test, ["normal"])
    normal, attacks = mappings(where(test, is_normal)), mappings(where(test, ~is_normal))
    return {"all normal": normal, "all normal, with addresses": with_context(normal), "all attacks": attacks}


def http():
    table = MarkdownTable(
        "Traffic", "Server", "Requests a second", "Of the obvious build", "Of the empty app", "p99, ms"
    )
    with ExitStack() as stack:
        servers = {
            "empty ASGI app": stack.enter_context(baseline_server("empty")),
            "obvious build": stack.enter_context(baseline_server("obvious")),
            "oddflow": stack.enter_context(oddflow_server()),
            "oddflow, 1,000 labels": stack.enter_context(oddflow_server()),
        }
        training = dataset("KDDTrain+.txt")[:1000]
        for record, label in zip(mappings(training), training.labels, strict=True):
            servers["oddflow, 1,000 labels"].label("normal" if label == "normal" else "attack", record=record)
        for traffic, records in streams().items():
            bodies, runs = list(map(to_json, records)), {name: [] for name in servers}
            for _ in range(1 + ROUNDS):  # taking turns; the first round warms up
                for name, server in servers.items():
                    seconds = SECONDS if name.startswith("oddflow") else BASELINE_SECONDS
                    runs[name].append(sustained(server, "/v1/score", bodies, seconds)[:2])
            medians = {name: np.median(each[1:], axis=0) for name, each in runs.items()}
            for name, (rate, p99) in medians.items():
                ratios = (f"{rate / medians[peer][0]:.2f}x" for peer in ("obvious build", "empty ASGI app"))
                table.add(traffic, name, f"{rate:,.0f}", *ratios, f"{p99:.1f}")
    return table


def http_batches():
    table = MarkdownTable(
        "Traffic", "Records in a batch", "Connections", "Records a second", EARLIER, "Ratio"
    )
    test = mappings(dataset("KDDTest+.txt"))
    traffics = {"all rows": test, "all rows, with addresses": with_context(test), **streams()}
    with released(EARLIER) as then, oddflow_server(env=then) as earlier, oddflow_server() as server:
        for traffic, size, connections in (
            ("all rows", 1, 1),
            ("all rows", 10, 4),
            *((traffic, 1000, 4) for traffic in traffics),
        ):
            records = traffics[traffic]
            bodies = [to_json(records[at : at + size]) for at in range(0, len(records) - size, size)]
            path, bodies = ("/batch", bodies) if size > 1 else ("", [body[1:-1] for body in bodies])
            turns = [
                [
                    size * sustained(each, f"/v1/score{path}", bodies, seconds, connections).rate
                    for each, seconds in ((server, SECONDS), (earlier, BASELINE_SECONDS))
                ]
                for _ in range(1 + ROUNDS)
            ]
            now, before = np.median(turns[1:], axis=0)
            table.add(
                traffic, f"{size:,}", connections, f"{now:,.0f}", f"{before:,.0f}", f"{now / before:.2f}x"
            )
    return table
