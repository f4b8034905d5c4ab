"""Reading a request's JSON body into its model."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from oddflow.data.errors import RecordError

Body = TypeVar("Body", bound=BaseModel)


def validated(model: type[Body], body: bytes) -> Body:
    """The error names the first field that is wrong."""
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise RecordError(first["msg"], str(first["loc"][0])[:64] if first["loc"] else None) from None
