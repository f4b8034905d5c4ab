"""The two uses of uvicorn's protocol internals: that each is at work, and that each is needed."""

import asyncio
import json
import socket
from contextlib import ExitStack, asynccontextmanager
from functools import partial

import pytest
import uvicorn
import uvloop

from oddflow.data import defaults
from oddflow.engine import Policy
from oddflow.runtime.preparing import prepare
from oddflow.runtime.service import Service
from oddflow.runtime.settings import Settings
from oddflow.transports.http.accepting import AcceptingProtocol
from oddflow.transports.http.access import Access
from oddflow.transports.http.gate import Gate
from oddflow.transports.http.protocol import ShortCutProtocol
from tests.support.traffic import FLOOD, WEB
from tests.transports.test_scoring import H2C, request_for


class CountingGate(Gate):
    asgi_calls = 0

    async def __call__(self, scope, receive, send):
        self.asgi_calls += 1
        await super().__call__(scope, receive, send)


@asynccontextmanager
async def serving(app, protocol, listening):
    config = uvicorn.Config(
        app, http=protocol, ws="none", lifespan="off", log_config=None, proxy_headers=False,
        server_header=False, date_header=False, interface="asgi3",
    )  # fmt: skip
    server = uvicorn.Server(config)
    task = asyncio.create_task(server.serve([listening]))
    try:
        yield server
    finally:
        server.should_exit = True
        await task


@asynccontextmanager
async def connected(protocol, state):
    """To a fresh service."""
    settings, _ = prepare(Settings(defaults.shipped_bundle(), Policy(), str(state)))
    gate = CountingGate(Service(settings), None, Access(None, None), 10)
    with socket.create_server(("127.0.0.1", 0)) as listening:
        async with serving(gate, protocol, listening) as server:
            reader, writer = await asyncio.open_connection(*listening.getsockname())
            yield gate, server.server_state.connections, reader, writer
            writer.close()


async def reply_in(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    length = int(head.partition(b"content-length: ")[2].split()[0])
    return head, json.loads(await reader.readexactly(length))


async def replies_of(protocol, requests, state):
    """With the number of requests that went through ASGI."""
    async with connected(protocol, state) as (gate, _, reader, writer):
        replies = []
        for request in requests:
            writer.write(request)
            replies.append(await reply_in(reader))
    return replies, gate.asgi_calls


@pytest.mark.parametrize("extra", [b"", H2C])
def test_the_short_cut_is_taken_and_answers_as_asgi_does(tmp_path, extra):
    records = [WEB, FLOOD, {**WEB, "source": "zeek"}, {**WEB, "count": -1}]
    short = uvloop.run(
        replies_of(ShortCutProtocol, [request_for("a", extra, each) for each in records], tmp_path / "a")
    )
    plain = uvloop.run(
        replies_of("httptools", [request_for("a", b"", each) for each in records], tmp_path / "b")
    )
    assert short[0] == plain[0] and [head.split()[1] for head, _ in short[0]] == [
        b"200",
        b"200",
        b"422",
        b"422",
    ]
    assert (short[1], plain[1]) == (1, 4)  # only the record that cannot be parsed is handed over


def test_a_body_that_looks_like_a_request_is_not_taken_for_one(tmp_path):
    async def status():
        async with connected(ShortCutProtocol, tmp_path) as (gate, _, reader, writer):
            inner = request_for("inner")
            writer.write(b"POST /v1/score HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(inner))
            while not gate.asgi_calls:
                await asyncio.sleep(0)
            writer.write(inner)
            return (await reply_in(reader))[0].split()[1]

    assert uvloop.run(status()) == b"422"


def test_a_connection_is_closed_only_once_it_has_been_idle(tmp_path):
    async def converse():
        async with connected(ShortCutProtocol, tmp_path) as (gate, connections, reader, writer):
            for seconds in (3600, 0):
                writer.write(request_for("a"))
                assert (await reply_in(reader))[1]["id"] == "a"
                [protocol] = connections
                protocol.timeout_keep_alive = seconds
                protocol.timeout_keep_alive_task.cancel()
                protocol.timeout_keep_alive_handler()
            assert await reader.read() == b"" and not gate.asgi_calls

    uvloop.run(converse())


def test_a_crowd_is_accepted_in_far_fewer_turns_of_the_loop_than_uvloop_takes():
    async def turns(make_protocol):
        with socket.create_server(("127.0.0.1", 0), backlog=1024) as listening, ExitStack() as crowd:
            for _ in range(400):
                crowd.enter_context(socket.create_connection(listening.getsockname()))
            async with serving(
                lambda scope, receive, send: None, make_protocol(listening), listening
            ) as server:
                count = 0
                while len(server.server_state.connections) < 400:
                    count += bool(server.server_state.connections)
                    await asyncio.sleep(0)
                return count

    ours = uvloop.run(turns(lambda listening: partial(AcceptingProtocol, listening)))
    assert ours < 150 and uvloop.run(turns(lambda _: "httptools")) > 350
