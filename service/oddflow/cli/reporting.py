"""`report`: a running service's weekly report, as a page."""

import datetime
from pathlib import Path
from typing import Annotated

from oddflow.cli.options import Token, TokenFile, check_output, option, tell, token_from
from oddflow.cli.sending import Authority, Url, call_service
from oddflow.data import defaults

_UNTIL_HELP = "When it ends, in UTC; the end of the traffic's latest day if not given."


def report(
    out: Annotated[Path, option("out", "Where the HTML page goes.")],
    until: Annotated[datetime.datetime | None, option("until", _UNTIL_HELP, metavar="YYYY-MM-DD")] = None,
    days: Annotated[int, option("days", "How many it covers.")] = 7,
    url: Url = defaults.URL,
    token: Token = None,
    token_file: TokenFile = None,
    ca_file: Authority = None,
) -> None:
    """Write a service's weekly report: cases and how they ended, the budget, gaps, and what was quieted."""
    check_output("--out", out, filter(None, [token_file, ca_file]))
    import msgspec

    from oddflow.data.files import write_atomically
    from oddflow.data.weekly import WeeklyReport
    from oddflow.reports import page

    query = {"days": days} | ({"until": f"{until.isoformat()}Z"} if until else {})
    answer = call_service(url, token_from(token, token_file), ca_file, "GET", "v1/report", params=query)
    write_atomically(out, page.of_week(msgspec.convert(answer, WeeklyReport)))
    tell(f"wrote {out}")
