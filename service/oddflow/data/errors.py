"""Errors whose message is meant for the user."""


class OddflowError(Exception):
    """Something the user can put right; the message says what."""


class RecordError(OddflowError, ValueError):
    """One record is unusable."""

    def __init__(self, problem: str, field: str | None = None) -> None:
        super().__init__(f"{field}: {problem}" if field else problem)
        self.field = field


class TooLargeError(OddflowError):
    """Input is past a stated limit."""


class TooFewRowsError(OddflowError):
    """There is not enough to train on."""


class NotFoundError(OddflowError):
    """No such incident or label."""


class StorageError(OddflowError):
    """The state database cannot be read or written just now."""


class BusyError(OddflowError):
    """Too much is waiting already; the same call may succeed later."""


class LearningError(OddflowError):
    """There is no bundle to score with yet."""


class AwayError(OddflowError):
    """A service or a broker did not answer, and may later."""
