"""Flows shared out over JetStream, with real consumers on one PostgreSQL."""

from collections import Counter, defaultdict
from contextlib import closing

from benchmarks.site.writing import append_zeek, write_zeek_dns
from oddflow.events.flows import Flows
from oddflow.hunting.demo import demo_site
from oddflow.sources.inputs import Inputs
from oddflow.store.backlogs import backlogs
from oddflow.store.database import Database
from tests.support import systems
from tests.support.drills import told_by
from tests.support.following import flow_count, incidents_of
from tests.support.hunts import small_pipeline
from tests.support.mmdb import mmdb
from tests.support.mocks import receiver
from tests.support.processes import ODDFLOW, Process, eventually, oddflow
from tests.support.traffic import zeek_log


def cases_in(incidents):
    cases = defaultdict(list)
    for each in incidents:
        cases[each.case].append(
            (each.id, each.host, each.behaviours, each.records, each.severity, each.notify)
        )
    return sorted(map(sorted, cases.values()))


def test_three_consumers_with_one_killed_find_and_tell_what_one_process_does(tmp_path, stack, serve):
    """The logs come in two parts, each sent to its end, so timing has no say in what is judged when."""
    baseline, day, names = demo_site()
    flows, alone = Flows.joined([baseline, day]), small_pipeline()
    urls, _ = stack.enter_context(systems.jetstream(tmp_path))
    database, (webhook, posts) = stack.enter_context(systems.Postgres()), stack.enter_context(receiver(0))
    console, stream = serve(state=database.url), ("--nats", urls, "--partitions", 3)
    options = (
        *stream,
        "--state",
        database.url,
        "--webhook",
        webhook,
        "--mmdb",
        mmdb(tmp_path, "192.0.0.0/4", "Example Net"),
    )

    def consumer(index):
        return stack.enter_context(Process(*ODDFLOW, "consume", *options, "--partition", index))

    def send(name, some, queries):
        (logs := tmp_path / name).mkdir()
        append_zeek(some, logs / "conn.log")
        write_zeek_dns(queries, logs / "dns.log")
        oddflow("watch", logs, *stream, "--once", "--position", tmp_path / f"{name}.position")
        for events in Inputs([logs], print).events():
            alone.step(events)
        alone.pause()

    def agree(notifications):
        """Waits for the same incidents, cases and notifications as one process has."""
        eventually(lambda: cases_in(incidents_of(console)) == cases_in(alone.incidents()))
        eventually(lambda: told_by(posts) == Counter(notifications))
        # A process that dies in the middle of a post is known to have it sent again.
        eventually(lambda: console.metric("notifications_waiting") == 0)

    def notifying():
        return {each.behaviours[0]: each.case for each in alone.incidents() if each.notify}

    consumers, cut = list(map(consumer, range(3))), len(flows) * 3 // 4
    consumers[1].wait_for_log("consuming")
    consumers.append(consumer(1))
    send("first", flows[:cut], names)
    assert notifying().keys() == {"guessing", "dns-tunnel", "beacon"}
    agree(first := [(case, 1) for case in notifying().values()])

    consumers.pop(1).kill()  # it has the beacon's host, whose story goes on
    send("second", flows[cut:], names[:0])
    assert len(notifying()) == 6 and notifying()["upload"] == notifying()["beacon"]
    agree(both := [*first, (notifying()["upload"], 2)])
    assert [each.stop() for each in consumers] == [0] * 3
    assert told_by(posts) == Counter(both) and flow_count(console) == len(flows)
    owners = {facts.owner for each in incidents_of(console) for facts in each.peer_facts.values()}
    assert "Example Net" in owners


def test_a_partition_holds_a_backlog_until_watch_has_sent_its_end(tmp_path, stack):
    """Logs are read in turns, so a flow's name may be in a later message."""
    urls, _ = stack.enter_context(systems.jetstream(tmp_path))
    stream = "--nats", urls, "--partitions", 1
    (log := tmp_path / "conn.log").write_text(zeek_log(range(20_000)))
    oddflow("watch", log, *stream, "--once", "--position", tmp_path / "position")

    async def keep_the_first(context):
        for sequence in range(2, (await context.stream_info("ODDFLOW_FLOWS")).state.last_seq + 1):
            await context.delete_msg("ODDFLOW_FLOWS", sequence)
        return True

    assert systems.ask(urls, keep_the_first)
    consumer = stack.enter_context(
        Process(*ODDFLOW, "consume", *stream, "--partition", 0, "--state", tmp_path)
    )
    consumer.wait_for_log("consuming")
    database = stack.enter_context(closing(Database(str(tmp_path))))

    def is_awaited(pipeline):
        with database.transaction() as connection:
            return backlogs(connection, pipeline)

    eventually(lambda: is_awaited("partition 0 of 1"))
    assert not is_awaited("main")
    oddflow("watch", log, *stream, "--once", "--position", tmp_path / "position")
    eventually(lambda: not is_awaited("partition 0 of 1"))
