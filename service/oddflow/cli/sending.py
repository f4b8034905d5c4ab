"""`replay` and `watch`: clients of a running service."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oddflow.cli.options import (
    FILES_HELP,
    Home,
    Subject,
    Token,
    TokenFile,
    emit,
    option,
    reading,
    tell,
    token_from,
)
from oddflow.data import defaults
from oddflow.data.errors import OddflowError

if TYPE_CHECKING:
    from oddflow.transports.broker.partitions import Partitions

Url = Annotated[str, option("url", "The service.")]
Authority = Annotated[Path | None, option("ca-file", "Trust this PEM certificate authority.")]
Credentials = Annotated[Path | None, option("creds", "A NATS credentials file.")]
PartitionCount = Annotated[
    int | None,
    option("partitions", "Share flows out by home host among this many consumers.", min=1, max=256),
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
    nats: Annotated[str | None, option("nats", "Publish the records to JetStream instead.")] = None,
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
    """Follow a growing log, and print each alert as JSON Lines."""
    import asyncio

    from oddflow.transports import sinks, watch
    from oddflow.transports.client import Endpoint

    if nats:
        from oddflow.transports.broker.connecting import Servers

        servers = Servers(nats, ca_file, creds)
        if partitions:
            shares = partitions_from(subject, partitions, home)
            sink, destination = sinks.to_partitions(servers, shares, tell), shares.all_subjects
        else:
            destination = subject or defaults.RECORDS_SUBJECT
            sink = sinks.to_broker(servers, destination, tell)
    elif partitions:
        raise OddflowError("--partitions needs --nats")
    else:
        destination = url
        sink = sinks.to_service(Endpoint(url, token_from(token, token_file), ca_file), emit, tell)
    place = position or watch.position_file(file, destination)
    asyncio.run(watch.watch(file, place, sink, tell, once))


def partitions_from(
    subject: str | None, count: int, home: list[str] | None, replicas: int = 0
) -> "Partitions":
    from oddflow.events import home as homes
    from oddflow.transports.broker.partitions import Partitions

    return Partitions(subject or defaults.FLOWS_SUBJECT, count, homes.Home(home or ()), replicas)
