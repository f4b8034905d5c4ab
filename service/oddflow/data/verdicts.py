"""What oddflow answers."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import msgspec

from oddflow.data.batch import BadRow
from oddflow.data.errors import OddflowError
from oddflow.data.records import Context

Ruling = Literal["normal", "attack"]


class Reason(msgspec.Struct, gc=False):
    """A feature that set the record apart from the normal traffic most like it."""

    feature: str
    value: float | str
    expected: float | str


class Explanation(NamedTuple):
    score: float
    p_value: float
    family: str | None
    reasons: list[Reason]


class AppliedLabel(msgspec.Struct, gc=False):
    """The feedback that decided a verdict, and whether the detector alone would have said otherwise."""

    id: str
    label: Ruling
    changed: bool


class Verdict(msgspec.Struct, omit_defaults=True, gc=False):
    """`missing` names the features that were imputed. Only `oddflow score` adds `context`, for a log."""

    id: str | None
    anomaly: bool
    score: float
    p_value: float
    detector: str
    model: str
    family: str | None
    incident: str | None
    reasons: list[Reason] | None
    missing: list[str] | None = None
    feedback: AppliedLabel | None = None
    context: Context | None = None


class Rejection(msgspec.Struct, omit_defaults=True, gc=False):
    """Why a request, or one row of a batch, was refused."""

    error: str
    field: str | None = None
    line: int | None = None

    @classmethod
    def of(cls, error: OddflowError, line: int | None = None) -> Self:
        return cls(str(error), getattr(error, "field", None), line)

    @property
    def blames_the_bundle(self) -> bool:
        """The record is of another kind than the bundle was trained on."""
        return self.field == "source" or " absent" in self.error


def with_rejections(
    verdicts: Sequence[Verdict | Rejection], bad_rows: Sequence[BadRow]
) -> list[Verdict | Rejection]:
    """Each bad row's error in its place among the verdicts."""
    answers: list[Verdict | Rejection] = []
    done = 0
    for position, line, error in bad_rows:
        answers += verdicts[done:position]
        answers.append(Rejection.of(error, line))
        done = position
    answers += verdicts[done:]
    return answers
