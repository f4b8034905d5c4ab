"""Whether home is right, by the latest flows alone: a fault shows soon, and ends soon after it is mended."""

from collections import Counter

from oddflow.pipeline.gaps import home_problem
from oddflow.store.journal import HomeCheck

FLOWS_IN_A_CHECK = 1000


def checked(last: HomeCheck, flows: int, dropped: Counter[str]) -> HomeCheck:
    """`flows` and `dropped` count from the start."""
    problem = home_problem(flows - last.flows, dropped - Counter(last.dropped))
    if flows - last.flows >= FLOWS_IN_A_CHECK:
        return HomeCheck(problem, flows, {reason: int(count) for reason, count in dropped.items()})
    return last if last.flows else HomeCheck(problem)
