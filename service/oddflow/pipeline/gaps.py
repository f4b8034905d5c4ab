"""What keeps the pipeline from seeing, so that it is never taken for an all-clear."""

from collections.abc import Mapping

from oddflow.events.home import CHATTER, NO_HOME
from oddflow.events.protocols import PROTOCOLS

NO_FLOWS = "there is no flow in the input"


def home_problem(flows: int, dropped: Mapping[str, int]) -> str | None:
    foreign, unicast = dropped.get(NO_HOME, 0), flows - dropped.get(CHATTER, 0)
    if 2 * foreign <= unicast:
        return None
    return f"{foreign:,} of the {unicast:,} flows between two hosts have no home address; check --home"


def absent_logs(kinds: Mapping[str, int]) -> dict[str, str]:
    """The kinds of event that have never come, each with what it would show."""
    return {each.kind: each.helps for each in PROTOCOLS if each.helps and not kinds.get(each.kind)}
