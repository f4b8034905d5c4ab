"""What the parameters of all listings share."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import Query, Request
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, GetPydanticSchema
from pydantic_core import core_schema

from oddflow.data.errors import RecordError

MOST_ITEMS = 5000


Limit = Annotated[int, Field(ge=0, le=MOST_ITEMS)]


Offset = Annotated[int, Field(ge=0, le=2**31)]


# PostgreSQL refuses a NUL.
Text = Annotated[str, Field(max_length=256), AfterValidator(lambda text: text.replace("\0", "\ufffd"))]


# Its example makes "Try it out" at `/docs` harmless.
DryRun = Annotated[
    bool,
    Query(description="Only check the call, and change nothing", json_schema_extra={"example": True}),
]


class Parameters(BaseModel):
    # A misspelt filter that was ignored would give a wrong answer that looks right.
    model_config = ConfigDict(extra="forbid")


async def refuse_repeats(request: Request) -> None:
    """Only the last value would count, and the answer would look like one for all of them."""
    for name, times in Counter(name for name, _ in request.query_params.multi_items()).items():
        if times > 1:
            raise RecordError("may be given only once", name[:64])


class Span(Parameters):
    since: AwareDatetime | None = Field(None, description="Whatever overlaps the span matches")
    until: AwareDatetime | None = None

    def seconds(self) -> tuple[float | None, float | None]:
        since, until = (each.timestamp() if each else None for each in (self.since, self.until))
        if since is not None and until is not None and until < since:
            raise RecordError("must not be before `since`", "until")
        return since, until


def one_of(names: Iterable[str]) -> Any:
    """As a `Literal` of names that are known only when the program runs."""
    return GetPydanticSchema(lambda *_: core_schema.literal_schema(list(names)))
