"""`site`: check a site file, and get entries for it from a running service."""

from pathlib import Path
from typing import Annotated, Any

import typer

from oddflow.cli.options import Token, TokenFile, tell, token_from
from oddflow.cli.sending import Authority, Url, call_service
from oddflow.data import defaults
from oddflow.data.words import count, listed, visible

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Check a site file, and get entries for it."
)


@app.command()
def check(file: Annotated[Path, typer.Argument(metavar="FILE.toml", envvar="ODDFLOW_SITE")]) -> None:
    """Read it, with its files of indicators. A mistake names its line and key, and fails the command."""
    from oddflow.site_file.reading import read_site_file

    site = read_site_file(file)
    for note in site.notes():
        tell(f"warning: {note}")
    counts = (
        count(len(site.entries.home), "home block"),
        count(len(site.entries.hosts), "host"),
        count(len(site.entries.allow), "allow entry", "allow entries"),
        count(site.indicators.size, "indicator"),
    )
    print(f"{visible(str(file))} is good: {listed(counts, len(counts))}.")


@app.command()
def labels(
    url: Url = defaults.URL, token: Token = None, token_file: TokenFile = None, ca_file: Authority = None
) -> None:
    """Print a service's labels as entries. Unlike a label, an entry holds however much its traffic grows."""
    page = call_service(url, token_from(token, token_file), ca_file, "GET", "v1/site/labels")
    _print(page, "No label is in force.")


@app.command()
def suggest(
    url: Url = defaults.URL, token: Token = None, token_file: TokenFile = None, ca_file: Authority = None
) -> None:
    """Print entries that would excuse what hosts do day after day."""
    page = call_service(url, token_from(token, token_file), ca_file, "GET", "v1/site/suggestions")
    _print(page, "No host has shown such a habit over a week.")


def _print(page: Any, if_none: str) -> None:
    texts = [f"# {visible(each['sentence'])}\n{each['entry']}" for each in page["items"]]
    print("\n".join(texts) or f"# {if_none}\n", end="")
