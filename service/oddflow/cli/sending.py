"""`replay` and `watch`: clients of a running service."""

from pathlib import Path
from typing import Annotated

import typer

from oddflow.cli.options import FILES_HELP, Subject, Token, TokenFile, emit, option, reading, tell, token_from
from oddflow.data import defaults

Url = Annotated[str, option("url", "The service.")]
Authority = Annotated[Path | None, option("ca-file", "Trust this PEM certificate authority.")]
Credentials = Annotated[Path | None, option("creds", "A NATS credentials file.")]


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
    subject: Subject = defaults.RECORDS_SUBJECT,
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

        sink = sinks.to_broker(Servers(nats, ca_file, creds), subject, tell)
    else:
        sink = sinks.to_service(Endpoint(url, token_from(token, token_file), ca_file), emit, tell)
    place = position or watch.position_file(file, subject if nats else url)
    asyncio.run(watch.watch(file, place, sink, tell, once))
