"""Checks one item of a file against a model."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from p4fleet_agent.errors import InvalidEntry

M = TypeVar("M", bound=BaseModel)


def checked(model: type[M], item: object, place: str) -> M:
    try:
        return model.model_validate(item, extra="forbid")
    except ValidationError as error:
        fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")  # Likely a typo.
        field = ".".join(map(str, fault["loc"]))
        said = {
            "extra_forbidden": f'"{field}" is no known field',
            "missing": f'"{field}" is missing',
            "model_type": f"{field or 'this'} must be an object with named fields",
        }
        raise InvalidEntry(f"{place}: {said.get(fault['type'], f'{field}: ' + fault['msg'])}") from None
