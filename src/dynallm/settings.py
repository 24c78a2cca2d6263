"""The base of all settings: frozen, validated, and strict about names."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from dynallm.errors import UserError, suggestion


class Settings(BaseModel):
    """Settings that refuse a misspelt key with a suggestion."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"There is no key {key!r}. {suggestion(key, cls.model_fields)}")
        return given

    @classmethod
    def parse(cls, given: Mapping[str, Any], source: str) -> Self:
        """Validates a user's values. An error names their source, the key and the cause."""
        try:
            return cls.model_validate(given)
        except ValidationError as failure:
            error = failure.errors()[0]
            key = ".".join(str(part) for part in error["loc"])
            if error["type"] == "value_error":
                problem = f"{f'{key}: ' if key else ''}{error['ctx']['error']}"
            elif error["type"] == "missing":
                problem = f"the key {key!r} is missing."
            else:
                problem = f"{key} is {repr(error['input'])[:60]}. {error['msg'].replace('Input', 'It', 1)}."
            raise UserError(f"{source}: {problem}") from None
