"""Failure drills. The tests run them small, and the benchmarks at full size."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx

from oddflow.data.records import to_json
from tests.support import systems
from tests.support.processes import ODDFLOW, Process, Server, eventually
from tests.support.traffic import WEB, traffic


def kill_under_load(folder, rounds):
    """Returns the ids of the labels that were acknowledged, and of those that were then missing."""
    acknowledged, records, chance = set(), traffic(200), random.Random(0)

    def until_it_dies(action, server):
        with suppress(httpx.TransportError):
            while True:
                action(server)

    def label(server):
        acknowledged.add(server.label("attack", record={**WEB, "src_bytes": chance.randrange(10**9)})["id"])

    for _ in range(rounds):
        with ThreadPoolExecutor() as pool, Server("--state", folder) as server:
            before = len(acknowledged)
            jobs = [
                pool.submit(until_it_dies, each, server) for each in (label, lambda it: it.score_all(records))
            ]
            eventually(lambda before=before: len(acknowledged) > before)
            time.sleep(chance.uniform(0.05, 0.7))
        for job in jobs:
            job.result()
    with Server("--state", folder) as server:
        offsets = range(0, server.get("/v1/feedback")["total"], 1000)
        kept = {
            item["id"] for offset in offsets for item in server.get("/v1/feedback", offset=offset)["items"]
        }
    return acknowledged, acknowledged - kept


def lose_a_consumer_and_a_broker(folder, records):
    """Two consumers on three nodes; the verdict stream's leader dies. Returns the verdicts per id."""
    with ExitStack() as stack:
        urls, nodes = stack.enter_context(systems.jetstream(folder, 3))
        kinds = traffic(1000)
        bodies = [(str(at), to_json({**kinds[at % 1000], "id": str(at)})) for at in range(records)]
        command = *ODDFLOW, "consume", "--nats", urls, "--state"
        consumers = [stack.enter_context(Process(*command, folder / f"state-{at}")) for at in range(2)]
        for consumer in consumers:
            consumer.wait_for_log("consuming")
        with ThreadPoolExecutor() as pool:
            first_half = pool.submit(systems.publish, urls, bodies[: records // 2])
            eventually(lambda: systems.stored(urls, "ODDFLOW_VERDICTS") > records // 10, 300)
            consumers[0].kill()
            info = eventually(
                lambda: systems.ask(urls, lambda context: context.stream_info("ODDFLOW_VERDICTS"))
            )
            nodes[int(info.cluster.leader[-1])].kill()
        first_half.result()
        systems.publish(
            urls, bodies[records // 2 :]
        )  # so that work is left, however quick the consumers were
        eventually(lambda: time.sleep(0.5) or systems.is_drained(urls), 400)
        return Counter(verdict["id"] for verdict in systems.read_stream(urls, "oddflow.verdicts"))


def told_by(posts):
    """How often a webhook got each notification of a case, by the case and its stage."""
    alerts = (alert["labels"] for post in posts for alert in post["alerts"] if "case" in alert)
    return Counter((each["case"], int(each["stage"])) for each in alerts)
