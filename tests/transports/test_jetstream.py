"""`consume` and its connection, against real brokers that are set up as other people set them up."""

import asyncio
import threading
from contextlib import contextmanager

import pytest
import trustme
from nats.js.api import ConsumerConfig
from structlog.testing import capture_logs

from oddflow.data import defaults
from oddflow.data.errors import OddflowError
from oddflow.data.records import to_json
from oddflow.engine import Policy
from oddflow.runtime.preparing import prepare
from oddflow.runtime.service import Service
from oddflow.runtime.settings import Settings
from oddflow.transports.broker.connecting import Servers
from oddflow.transports.broker.consumer import RecordConsumer, Routing
from tests.support import systems
from tests.support.credentials import operator_mode
from tests.support.processes import eventually, oddflow
from tests.support.traffic import WEB, zeek_log

ROUTING = Routing("oddflow.records", "oddflow.verdicts", "oddflow.dead", "oddflow", 0)


@pytest.fixture
def urls(tmp_path, stack):
    return stack.enter_context(systems.jetstream(tmp_path))[0]


@pytest.fixture
def consume(urls, tmp_path):
    settings, _ = prepare(Settings(defaults.shipped_bundle(), Policy(), str(tmp_path / "state")))
    service, notes = Service(settings), []

    async def run(stopping):
        async with Servers(urls).connected(notes.append) as broker:
            await RecordConsumer(ROUTING, service, broker).run(stopping)

    run.notes = notes
    return run


@contextmanager
def running(consume):
    stopping = threading.Event()
    (thread := threading.Thread(target=lambda: asyncio.run(consume(stopping)))).start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def send(urls, names, **more):
    systems.publish(urls, [(name, to_json({**WEB, "id": name, **more})) for name in names])


def answered(urls, subject, count):
    def stored():
        info = systems.ask(urls, lambda context: stream_of(context, subject))
        return info and (info.state.subjects or {}).get(subject, 0) >= count

    eventually(stored)
    return systems.read_stream(urls, subject, count)


async def stream_of(context, subject):
    return await context.stream_info(await context.find_stream_name_by_subject(subject), subject)


def test_one_stream_may_hold_the_records_and_their_answers(urls, consume):
    systems.ask(urls, lambda context: context.add_stream(name="ALL", subjects=["oddflow.>"]))
    send(urls, "ab")
    send(urls, "c", source="zeek")
    with capture_logs() as lines, running(consume):
        assert [each["id"] for each in answered(urls, "oddflow.verdicts", 2)] == ["a", "b"]
        assert answered(urls, "oddflow.dead", 1)[0]["sequence"] == 3
    assert any("oddflow train conn.log" in line.get("last_error", "") for line in lines)


@pytest.mark.parametrize("lost", ["consumer", "streams"])
def test_what_is_deleted_is_made_again(urls, consume, lost):
    send(urls, "ab")
    with running(consume):
        answered(urls, "oddflow.verdicts", 2)
        eventually(lambda: systems.is_drained(urls))
        if lost == "consumer":
            systems.ask(urls, lambda context: context.delete_consumer("ODDFLOW_RECORDS", "oddflow"))
        else:
            for stream in ("ODDFLOW_VERDICTS", "ODDFLOW_RECORDS"):
                systems.ask(urls, lambda context, stream=stream: context.delete_stream(stream))
        send(urls, "c")
        expected = ["a", "b", "c"] if lost == "consumer" else ["c"]
        assert [each["id"] for each in answered(urls, "oddflow.verdicts", len(expected))] == expected
    assert any("is gone" in note for note in consume.notes)


@pytest.mark.parametrize("taken", ["oddflow.other", None])
def test_a_durable_that_reads_another_subject_is_refused(urls, consume, taken):
    systems.ask(urls, lambda context: context.add_stream(name="ALL", subjects=["oddflow.>"]))
    config = ConsumerConfig(durable_name="oddflow", filter_subject=taken)
    systems.ask(urls, lambda context: context.add_consumer("ALL", config))
    with pytest.raises(OddflowError, match=r"reads oddflow\.(other|>), not --subject oddflow\.records"):
        asyncio.run(consume(asyncio.Event()))


def stream_replicas(servers):
    async def make():
        async with servers.connected(print) as broker:
            info = await broker.jetstream.stream_info(await broker.stream_for("oddflow.records"))
            return info.config.num_replicas

    return asyncio.run(make())


def test_two_nodes_named_by_host_get_two_replicas(tmp_path):
    with systems.jetstream(tmp_path, 2) as (urls, _):
        assert stream_replicas(Servers(urls.replace("127.0.0.1", "localhost"))) == 2


def test_a_private_authority_and_a_password(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(trusted := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        own := tmp_path / "own.pem"
    )
    options = "--tls", "--tlscert", own, "--tlskey", own, "--user", "sensor", "--pass", "right-word"
    with systems.jetstream(tmp_path, more=options) as (urls, _):
        right, wrong = (urls.replace("//", f"//sensor:{word}-word@") for word in ("right", "wrong"))
        assert stream_replicas(Servers(right, trusted)) == 1
        with pytest.raises(OddflowError, match="--ca-file"):
            stream_replicas(Servers(right))
        (log := tmp_path / "conn.log").write_text(zeek_log(range(3)))
        done = oddflow("watch", log, "--once", "--nats", wrong, "--ca-file", trusted, status=1)
    assert "Authorization Violation" in done.stderr and "wrong-word" not in done.stderr


def test_a_credentials_file(tmp_path):
    configuration, credentials = operator_mode(tmp_path)
    with systems.jetstream(tmp_path, more=("-c", configuration)) as (urls, _):
        assert stream_replicas(Servers(urls, None, credentials)) == 1
        with pytest.raises(OddflowError, match="--creds"):
            stream_replicas(Servers(urls))
        with pytest.raises(OddflowError, match="not a NATS credentials file"):
            stream_replicas(Servers(urls, None, configuration))
