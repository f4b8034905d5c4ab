"""The body of `POST /v1/feedback`."""

import time
from typing import Any, Self

import msgspec
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from oddflow.data.context import YEAR_9000
from oddflow.data.errors import RecordError
from oddflow.data.verdicts import Ruling
from oddflow.transports.http.bodies import validated
from oddflow.triage.drafting import Terms
from oddflow.triage.labels import Widening
from oddflow.triage.views import LabelView


class Conflict(msgspec.Struct):
    """`current` is the ruling that the incident has now."""

    error: str
    field: str
    current: LabelView | None


class Feedback(BaseModel):
    """A label on an incident, a whole case, a peer or a record: give one of them."""

    # A misspelt `scope` that was ignored would silence more than was meant.
    model_config = ConfigDict(extra="forbid", strict=True)

    label: Ruling
    incident: str | None = Field(None, max_length=64)
    case: str | None = Field(None, max_length=64)
    peer: str | None = Field(None, min_length=1, max_length=253, description="An outside address or a name")
    record: dict[str, Any] | None = Field(None, description="A ConnectionRecord, as `/v1/score` takes it")
    author: str | None = Field(None, max_length=128)
    expires: AwareDatetime | None = Field(None, description="When the label lapses")
    note: str | None = Field(None, max_length=2000)
    scope: list[str] = Field(
        [], max_length=64, description="Addresses or CIDR blocks, in place of the side that they hold"
    )
    widen: list[Widening] = Field([], max_length=3, description="Cover any host, any peer or any port")
    replaces: str | None = Field(
        None, max_length=64, description="The ruling that you saw on it; null for none"
    )

    def terms(self) -> Terms:
        expires = self.expires.timestamp() if self.expires else None
        return Terms(self.label, self.author, expires, self.scope, self.widen, self.note)

    @classmethod
    def parse(cls, body: bytes) -> Self:
        feedback = validated(cls, body)
        if [feedback.incident, feedback.case, feedback.peer, feedback.record].count(None) != 3:
            raise RecordError("give one of `incident`, `case`, `peer` and `record`", "incident")
        if feedback.expires and not time.time() < feedback.expires.timestamp() < YEAR_9000:
            raise RecordError("must be in the future, and before the year 9000", "expires")
        return feedback
