"""Each way in which a folder of logs can reach a service, and what comes of it."""

import re
from typing import NamedTuple

from xopen import xopen

from oddflow.events import arrow
from oddflow.events.events import Events
from oddflow.sources.folders import survey
from tests.support import systems
from tests.support.processes import ODDFLOW, Process, Server, eventually, json_lines, oddflow


class Result(NamedTuple):
    flows: int
    notifying: list[tuple]

    @classmethod
    def of(cls, flows, incidents):
        fields = "id", "host", "behaviours", "records"
        return cls(flows, sorted(tuple(map(each.get, fields)) for each in incidents if each["notify"]))

    def without_ids(self):
        return self._replace(notifying=sorted(each[1:] for each in self.notifying))


def hunted(logs):
    done = oddflow("hunt", logs, "--json")
    return Result.of(
        int(re.search(r"Read ([\d,]+)", done.stderr)[1].replace(",", "")), json_lines(done.stdout)
    )


def served(server, flows):
    """Once so many flows are judged, and nothing waits. One-way records are told that no more will come."""

    def is_done():
        status = server.get("/v1/status")["flows"]
        if status["unpaired"] and not any(each["behind_bytes"] for each in status["followed"]):
            end = arrow.to_bytes(Events(is_last=True))
            server.http.post("/v1/flows", content=end, headers={"content-type": arrow.MEDIA_TYPE})
        return status["count"] >= flows and not status["waiting"]

    eventually(is_done)
    incidents = server.get("/v1/incidents", limit=5000, notify=True)["items"]
    return Result.of(server.get("/v1/status")["flows"]["count"], incidents)


def follow(logs, scratch, stack):
    return stack.enter_context(Server("--state", scratch / "state", "--follow", logs, "--learn-hours", 1e6))


def post(most_requests):
    """Each log by itself, one after another."""

    def send(logs, scratch, stack):
        server, found = (
            stack.enter_context(Server("--state", scratch / "state")),
            survey(logs, lambda _: None),
        )
        for path in (*found.files, *found.protocol_files):
            with xopen(path, "rb") as file:
                lines = file.readlines()
            header = [each for each in lines if each.startswith(b"#") and not each.startswith(b"#close")]
            rows = [each for each in lines if not each.startswith(b"#")]
            size = min(len(rows) // most_requests + 1, 10_000)
            for at in range(0, len(rows), size):
                server.http.post(
                    "/v1/flows", content=b"".join(header + rows[at : at + size])
                ).raise_for_status()
        return server

    return send


def watch(logs, scratch, stack):
    server = stack.enter_context(Server("--state", scratch / "state"))
    oddflow("watch", logs, "--url", server.url, "--position", scratch / "position", "--once")
    return server


def partitions(logs, scratch, stack):
    urls, _ = stack.enter_context(systems.jetstream(scratch))
    state = "--state", stack.enter_context(systems.Postgres()).url, "--events", scratch / "events"
    server, shared = stack.enter_context(Server(*state)), ("--nats", urls, "--partitions", 2)
    for index in range(2):
        stack.enter_context(Process(*ODDFLOW, "consume", *shared, "--partition", index, *state))
    oddflow("watch", logs, *shared, "--position", scratch / "position", "--once")
    return server


WAYS = {
    "follow": follow,
    "large bodies": post(1),
    "small bodies": post(500),
    "watch": watch,
    "partitions": partitions,
}
