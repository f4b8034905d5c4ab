"""Speed over HTTP."""

from contextlib import ExitStack

import numpy as np

from benchmarks.common import dataset, mappings
from benchmarks.load import baseline_server, oddflow_server, with_context, wrk
from oddflow.data.records import to_json
from oddflow.evaluation.datasets import is_of, where
from oddflow.evaluation.markdown import MarkdownTable

ROUNDS, SECONDS = 7, 2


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
                    load = wrk(f"{server.url}/v1/score", bodies, SECONDS)
                    assert not (load.refusals or load.broken), (name, load)
                    runs[name].append(load[:2])
            medians = {name: np.median(each[1:], axis=0) for name, each in runs.items()}
            for name, (rate, p99) in medians.items():
                ratios = (f"{rate / medians[peer][0]:.2f}x" for peer in ("obvious build", "empty ASGI app"))
                table.add(traffic, name, f"{rate:,.0f}", *ratios, f"{p99:.1f}")
    return table


def http_batches():
    table = MarkdownTable("Traffic", "Records in a batch", "Connections", "Records a second")
    with oddflow_server() as server:
        for traffic, records in streams().items():
            for size, connections in ((1, 1), (10, 4), (1000, 4)):
                bodies = [to_json(records[at : at + size]) for at in range(0, len(records) - size, size)]
                path, bodies = ("/batch", bodies) if size > 1 else ("", [body[1:-1] for body in bodies])
                loads = [wrk(f"{server.url}/v1/score{path}", bodies, 2, connections) for _ in range(ROUNDS)]
                assert not any(load.refusals for load in loads)
                table.add(
                    traffic,
                    f"{size:,}",
                    connections,
                    f"{size * np.median([load.rate for load in loads]):,.0f}",
                )
    return table
