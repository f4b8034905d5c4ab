"""The body of `POST /v1/feedback`."""

import time
from typing import Any, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from oddflow.data.errors import RecordError
from oddflow.data.verdicts import Ruling

_YEAR_9000 = 221_845_392_000


class Feedback(BaseModel):
    """A label on an incident or on a record: give one of the two."""

    # A misspelt `scope` that was ignored would silence more than was meant.
    model_config = ConfigDict(extra="forbid", strict=True)

    label: Ruling
    incident: str | None = Field(None, max_length=64)
    record: dict[str, Any] | None = Field(None, description="A ConnectionRecord, as `/v1/score` takes it")
    author: str | None = Field(None, max_length=128)
    expires: AwareDatetime | None = Field(None, description="When the label lapses")
    scope: list[str] = Field(
        [], max_length=64, description="Addresses or CIDR blocks; a record's `context` must hold one"
    )

    @classmethod
    def parse(cls, body: bytes) -> Self:
        try:
            feedback = cls.model_validate_json(body)
        except ValidationError as error:
            first = error.errors()[0]
            raise RecordError(first["msg"], str(first["loc"][0])[:64] if first["loc"] else None) from None
        if (feedback.incident is None) == (feedback.record is None):
            raise RecordError("give either `incident` or `record`", "incident")
        if feedback.expires and not time.time() < feedback.expires.timestamp() < _YEAR_9000:
            raise RecordError("must be in the future, and before the year 9000", "expires")
        return feedback
