"""`replay` and `watch`: clients of a running service."""

from pathlib import Path
from typing import Annotated, Any

import typer

from oddflow.cli.options import (
    FILES_HELP,
    Home,
    Subject,
    Token,
    TokenFile,
    option,
    reading,
    tell,
    token_from,
)
from oddflow.data import defaults
from oddflow.data.errors import OddflowError

Url = Annotated[str, option("url", "The service.")]
Authority = Annotated[Path | None, option("ca-file", "Trust this PEM certificate authority.")]
Credentials = Annotated[Path | None, option("creds", "A NATS credentials file.")]
PartitionCount = Annotated[
    int | None,
    option("partitions", "How many consumers share the home hosts between them.", min=1, max=256),
]


def replay(
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help=FILES_HELP)] = None,
    url: Url = defaults.URL,
    rate: Annotated[
        float | None, option("rate", "Records a second; unlimited if not given.", min=0.001)
    ] = None,
    count: Annotated[int, option("count", "How many synthetic records; 0 never stops.", min=0)] = 5000,
    token: Token = None,
    token_file: TokenFile = None,
    ca_file: Authority = None,
) -> None:
    """Stream files through a running service. With no file, send synthetic traffic."""
    import asyncio

    from oddflow.sources.synthetic import synthetic_batches
    from oddflow.transports.client import Endpoint
    from oddflow.transports.replay import replay

    endpoint = Endpoint(url, token_from(token, token_file), ca_file)
    if not files:
        tell("sending synthetic traffic: it is made up, and never shapes how real traffic is judged")
    with reading(files or []) as inputs:
        tell(asyncio.run(replay(inputs if files else synthetic_batches(count), endpoint, rate, tell)))


def watch(
    file: Annotated[
        Path, typer.Argument(help="A sensor's log, such as conn.log or eve.json, or its folder.")
    ],
    url: Url = defaults.URL,
    nats: Annotated[str | None, option("nats", "Publish to JetStream instead.")] = None,
    subject: Subject = None,
    partitions: PartitionCount = None,
    home: Home = None,
    position: Annotated[
        Path | None, option("position", "Where the position is kept; your state folder if not given.")
    ] = None,
    once: Annotated[bool, option("once", "Stop at the end of the log.")] = False,
    token: Token = None,
    token_file: TokenFile = None,
    ca_file: Authority = None,
    creds: Credentials = None,
) -> None:
    """Follow a growing log, and ship its events to a service or a broker."""
    import asyncio

    from oddflow.events import home as homes
    from oddflow.transports import sinks, watch
    from oddflow.transports.client import Endpoint

    if nats:
        from oddflow.transports.broker.connecting import Servers

        servers = Servers(nats, ca_file, creds)
        if partitions:
            prefix = subject or defaults.FLOWS_SUBJECT
            sink, destination = (
                sinks.to_partitions(servers, prefix, homes.Home(home or ()), tell),
                f"{prefix}.*",
            )
        else:
            destination = subject or defaults.RECORDS_SUBJECT
            sink = sinks.to_consumers(servers, destination, tell)
    elif partitions:
        raise OddflowError("--partitions needs --nats")
    else:
        endpoint = Endpoint(url, token_from(token, token_file), ca_file)
        sink, destination = sinks.to_service(endpoint, homes.Home(home or ()), tell), url
    place = position or watch.position_file(file, destination)
    related = [] if position else watch.related_positions(file, destination)
    asyncio.run(watch.watch(file, place, sink, tell, once, related))


def call_service(
    url: str, token: str | None, authority: Path | None, method: str, path: str, **request: Any
) -> Any:
    import asyncio

    from oddflow.transports.client import Endpoint

    async def call() -> Any:
        async with Endpoint(url, token, authority).connected(tell, patience=0) as client:
            return await client.ask(method, path, **request)

    return asyncio.run(call())
