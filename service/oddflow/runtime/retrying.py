"""The one policy for trying again while a service, a broker or a receiver is away."""

from collections.abc import Callable

import tenacity

from oddflow.data.errors import AwayError

LONGEST_WAIT_SECONDS = 10


def patiently(tell: Callable[[str], None], seconds: float = float("inf")) -> tenacity.AsyncRetrying:
    """Call the result with a coroutine function and its arguments. It retries on `AwayError`."""

    def report(state: tenacity.RetryCallState) -> None:
        tell(f"{state.outcome and state.outcome.exception()}; trying again in {state.upcoming_sleep:.1f} s")

    return tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception_type(AwayError),
        wait=tenacity.wait_exponential(0.25, max=LONGEST_WAIT_SECONDS) + tenacity.wait_random(0, 0.1),
        stop=tenacity.stop_before_delay(seconds),
        before_sleep=report,
        reraise=True,
    )


def may_pass(status: int) -> bool:
    """Whether a request that got this HTTP status is worth sending again."""
    return status >= 500 or status in (408, 429)
