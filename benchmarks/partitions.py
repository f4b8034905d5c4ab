"""Three partitions on ten days of the made-up domain, while one is cut off from each thing that it needs.

It needs root and `ip`. The drill runs in a network namespace of its own, which holds the broker, the
database, the event store, the console and the webhook. Each partition has another, with a link to each.
"""

import ipaddress
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from benchmarks.intrusions import stories
from benchmarks.intrusions.hunts import events_in, hunted
from benchmarks.intrusions.scoring import on_domain
from benchmarks.intrusions.tables import SEEDS
from oddflow.evaluation.markdown import MarkdownTable
from oddflow.events.flows import Flows
from oddflow.identity.machines import key_of_id
from oddflow.store.database import Database
from oddflow.store.journal import ARRIVALS, PROGRESS, Arrivals, Progress
from tests.support import systems
from tests.support.drills import told_by
from tests.support.following import incidents_of
from tests.support.mocks import receiver
from tests.support.processes import ODDFLOW, Process, Server, eventually

PARTITIONS = 3
SERVICES = {"broker": "10.77.0.1", "database": "10.77.0.2", "store": "10.77.0.3", "webhook": "10.77.0.4"}
CUTS = {7: "broker", 8: "database", 9: "store"}  # by day: those of the intrusion
CUT_SECONDS = 45  # at least, which outlasts every timeout
PATIENCE_SECONDS = 1200


def partitions():
    with tempfile.TemporaryDirectory() as folder, _namespace("hub") as hub:
        subprocess.run([*_within(hub), sys.executable, "-m", __name__, folder], check=True)
        return Path(folder, "table").read_text()


class Site:
    """A partition's namespace."""

    def __init__(self, index, name):
        self._index, self.name = index, name
        for service, address in SERVICES.items():
            (link, there), (_, here) = self._ends(service)
            _ip(f"link add name {link} type veth peer name {link} netns {name}")
            for where, own in (("", there), (f"-n {name}", here)):
                _ip(f"{where} address add {own}/30 dev {link}")
                _ip(f"{where} link set dev {link} up")
            _ip(f"-n {name} route add {address} via {there}")

    @contextmanager
    def cut_from(self, service):
        """Each end sends to a hardware address that nobody has, so packets vanish and no error comes back."""
        sides = list(zip((f"-n {self.name}", ""), self._ends(service), strict=True))
        for where, (link, other) in sides:
            _ip(f"{where} neighbour replace {other} lladdr 02:00:00:00:00:01 dev {link} nud permanent")
        yield
        for where, (link, other) in sides:
            _ip(f"{where} neighbour delete {other} dev {link}")

    def _ends(self, service):
        """The hub's, and its own."""
        first = ipaddress.ip_address(f"10.78.{self._index}.{4 * list(SERVICES).index(service) + 1}")
        return [(f"{service}{self._index}", first + at) for at in range(2)]


def drill(folder, truth):
    """The days in `folder`/days come one by one, each as fast as `watch` can send it."""
    days, parts = sorted((folder / "days").iterdir()), events_in(folder / "days")
    flows, events = sum(len(part[Flows]) for part in parts), sum(map(len, parts))
    alone = hunted(parts).incidents
    del parts
    victim = Counter(map(_partition_of, _intrusion(alone, truth))).most_common(1)[0][0]
    for address in SERVICES.values():
        _ip(f"address add {address} dev lo")
    with ExitStack() as stack:
        sites = [Site(at, stack.enter_context(_namespace(at))) for at in range(PARTITIONS)]
        urls, _ = stack.enter_context(systems.jetstream(folder, host=SERVICES["broker"]))
        database = stack.enter_context(systems.Postgres(SERVICES["database"]))
        store = stack.enter_context(systems.S3(folder, SERVICES["store"]))
        webhook, posts = stack.enter_context(receiver(0, SERVICES["webhook"]))
        state, stream = (
            ("--state", database.url, "--events", store.url),
            ("--nats", urls, "--partitions", PARTITIONS),
        )
        console, consuming = stack.enter_context(Server(*state)), (*ODDFLOW, "consume", *state, *stream)
        consumers = [
            stack.enter_context(
                Process(*_within(site.name), *consuming, "--partition", at, "--webhook", webhook)
            )
            for at, site in enumerate(sites)
        ]
        stack.push(lambda failure, *_: failure and print(*(each.log for each in consumers), file=sys.stderr))
        for consumer in consumers:
            consumer.wait_for_log("consuming")
        (logs := folder / "logs").mkdir()
        stack.enter_context(Process(*ODDFLOW, "watch", logs, *stream, "--position", folder / "position"))
        progress, sent = _Progress(database.url, stack), 0
        for number, day in enumerate(days, 10 - len(days)):
            before, sent = sent, sent + sum(map(len, events_in(day)))
            day.rename(logs / day.name)
            if service := CUTS.get(number):
                progress.wait(progress.received, [victim], before + 1)  # so that it is cut off at work
                with sites[victim].cut_from(service):
                    time.sleep(CUT_SECONDS)
                    judging = [at for at in range(PARTITIONS) if at != victim or service == "store"]
                    progress.wait(progress.judged, judging, sent)
                    if service == "store":
                        assert console.metric("event_store_failing") and console.metric("events_waiting")
            progress.wait(progress.judged, range(PARTITIONS), sent)
            print(f"{day.name}: {sent:,} events, {time.strftime('%X')}", file=sys.stderr, flush=True)
        troubles = "event_store_failing", "events_waiting", "notifications_waiting"
        eventually(lambda: time.sleep(1) or not any(map(console.metric, troubles)), PATIENCE_SECONDS)
        assert [each.stop() for each in consumers] == [0] * PARTITIONS
        kept = console.get("/v1/events/counts")["counts"]  # which reads every file
        counted, told = console.get("/v1/status")["flows"]["count"], told_by(posts)
        found = incidents_of(console, notify=True)
        untold = {each.case for each in found} - {console.get(f"/v1/cases/{case}")["id"] for case, _ in told}

    table = MarkdownTable("", "`hunt`", "Three partitions")
    table.add("Flows counted", f"{flows:,}", f"{counted:,}")
    table.add("Events read; read back from the store", f"{events:,}", f"{sum(kept):,}")
    outcomes = [on_domain(each, truth) for each in (alone, found)]
    table.add(
        "Steps of the intrusion that notify",
        *(f"{len(o.found)} of {len(o.found | o.missed)}" for o in outcomes),
    )
    table.add("In cases", *(each.cases for each in outcomes))
    table.add("Benign cases that notify", *(len(each.benign) for each in outcomes))
    expected, cases = _cases(alone), _cases(found)
    table.add("Incidents that notify", *(sum(map(len, each)) for each in (expected, cases)))
    table.add("Cases that notify", len(expected), len(cases))
    table.add("Of those, with just the incidents that `hunt` puts in one case", "", len(expected & cases))
    spanning = [case for case in expected & cases if len({partition for partition, *_ in case}) > 1]
    table.add("Of those, across partitions", "", len(spanning))
    table.add("Notifications", "", len(told))
    table.add("Sent twice", "", told.total() - len(told))
    table.add("Notifying cases that were never sent", "", len(untold))
    return table


class _Progress:
    """How many events each partition has come through. The API gives only their sum."""

    def __init__(self, url, stack):
        self._database = stack.enter_context(closing(Database(url)))

    def received(self, connection, name):
        return (ARRIVALS.get(connection, name) or Arrivals()).mark.rows

    def judged(self, connection, name):
        progress = PROGRESS.get(connection, name) or Progress()
        return progress.mark.rows * (progress.settled.entries == progress.mark.entries and not progress.held)

    def wait(self, measure, indexes, events):
        def is_reached():
            with self._database.transaction() as connection:
                return all(measure(connection, f"partition {at} of {PARTITIONS}") >= events for at in indexes)

        eventually(lambda: time.sleep(0.1) or is_reached(), PATIENCE_SECONDS)


def _cases(incidents):
    """Each that notifies, as the incidents that it puts forward."""
    cases = defaultdict(list)
    for each in (each for each in incidents if each.notify):
        cases[each.case].append((_partition_of(each), each.host, each.records, *sorted(each.behaviours)))
    return {tuple(sorted(each)) for each in cases.values()}


def _intrusion(incidents, truth):
    ids = {uid for _, uid in truth}
    return [each for each in incidents if each.notify and not ids.isdisjoint(each.record_ids)]


def _partition_of(incident):
    return key_of_id(incident.machine) % PARTITIONS


@contextmanager
def _namespace(role):
    _ip(f"netns add {(name := f'oddflow-{os.getpid()}-{role}')}")
    try:
        _ip(f"-n {name} link set dev lo up")
        yield name
    finally:
        _ip(f"netns delete {name}")


def _within(namespace):
    return "ip", "netns", "exec", namespace


def _ip(words):
    subprocess.run(["ip", *words.split()], check=True)


if __name__ == "__main__":
    scratch = Path(sys.argv[1])
    (scratch / "table").write_text(str(drill(scratch, stories.ransomware(scratch / "days", SEEDS[0]))))
