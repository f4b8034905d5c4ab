"""`model`: list, compare, roll back and retrain the bundles of a running service."""

from pathlib import Path
from typing import Annotated, Any

import typer

from oddflow.cli.options import Budget, Token, TokenFile, reading, tell, token_from
from oddflow.cli.sending import Authority, Url, call_service
from oddflow.data import defaults
from oddflow.data.errors import OddflowError

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="List, compare, roll back and retrain bundles."
)

AsJson = Annotated[bool, typer.Option("--json", help="Print the whole answer as JSON.")]


@app.command("list")
def list_kept(
    url: Url = defaults.URL,
    as_json: AsJson = False,
    token: Token = None,
    token_file: TokenFile = None,
    ca_file: Authority = None,
) -> None:
    """The bundles that a service keeps, newest first."""
    page = call_service(url, token_from(token, token_file), ca_file, "GET", "v1/models")
    lines = [
        f"{each['id']}  {'in force' if each['in_force'] else 'refused' if each['refused'] else 'earlier':8}  "
        f"{each['kept'][:16].replace('T', ' ')} UTC  {each['reason']}"
        for each in page["items"]
    ]
    _show(page, as_json, "\n".join(lines) or "No bundle has been trained yet.")


@app.command()
def compare(
    old: Annotated[
        str | None, typer.Argument(help="A kept bundle's id; the one before, if not given.")
    ] = None,
    new: Annotated[str | None, typer.Argument(help="Another; the one in force, if not given.")] = None,
    on: Annotated[
        list[Path] | None,
        typer.Option("--on", help="Compare two bundle files on this traffic, with no service. Repeatable."),
    ] = None,
    budget: Budget = defaults.BUDGET,
    url: Url = defaults.URL,
    as_json: AsJson = False,
    token: Token = None,
    token_file: TokenFile = None,
    ca_file: Authority = None,
) -> None:
    """How much two bundles alert on recent traffic, and which known attacks each catches."""
    if on or any(name and Path(name).is_file() for name in (old, new)):
        if not (old and new and on):
            raise OddflowError(
                "to compare files, give both and some traffic: OLD.bundle NEW.bundle --on FILE"
            )
        found = _compare_files(Path(old), Path(new), on, budget)
    else:
        query = {name: value for name, value in (("old", old), ("new", new)) if value}
        found = call_service(
            url, token_from(token, token_file), ca_file, "GET", "v1/models/compare", params=query
        )
    lost = f" {found['new']['id']} loses {', '.join(found['lost'])}." if found["lost"] else ""
    _show(found, as_json, found["summary"] + lost)


@app.command()
def rollback(
    to: Annotated[
        str | None, typer.Argument(help="A kept bundle's id; the one before, if not given.")
    ] = None,
    url: Url = defaults.URL,
    token: Token = None,
    token_file: TokenFile = None,
    ca_file: Authority = None,
) -> None:
    """Have a service go back to an earlier bundle."""
    model = call_service(
        url, token_from(token, token_file), ca_file, "POST", "v1/model/rollback", json={"to": to}
    )
    tell(f"model {model['id']} is in force")


@app.command()
def retrain(
    url: Url = defaults.URL, token: Token = None, token_file: TokenFile = None, ca_file: Authority = None
) -> None:
    """Have a learning service train now."""
    tell(
        call_service(url, token_from(token, token_file), ca_file, "POST", "v1/model/retrain")["learning"][
            "summary"
        ]
    )


def _compare_files(old: Path, new: Path, traffic: list[Path], budget: float) -> Any:
    """Rows that are labelled attacks are the known attacks, one for each label."""
    import msgspec

    from oddflow.model.bundle import Bundle
    from oddflow.model.comparison import compare
    from oddflow.model.training.sample import Sample, joined

    before, after = Bundle.load(old), Bundle.load(new)
    with reading(traffic, after.schema) as inputs:
        sample = Sample(inputs, seed=0)
    ordinary = sample.batch(joined([sample.rows("normal"), sample.rows(None)]))
    attacks = {name: sample.batch(sample.rows(name)) for name in sample.attack_types}
    return msgspec.to_builtins(compare(before, after, ordinary, attacks, budget))


def _show(answer: Any, as_json: bool, text: str) -> None:
    import json

    print(json.dumps(answer) if as_json else text)
