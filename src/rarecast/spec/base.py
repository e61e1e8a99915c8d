"""What every table of settings shares: an unknown key is refused, with the nearest known one suggested."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from rarecast.errors import InputError, nearest

__all__ = ["Names", "Settings"]


def _split_commas(value: Any) -> Any:
    if isinstance(value, str):
        return [name.strip() for name in value.split(",") if name.strip()]
    return value


Names = Annotated[list[str], BeforeValidator(_split_commas)]
"""A list of names, or one string with commas between them."""


class Settings(BaseModel):
    """A table of settings. A field's docstring is its entry in the manual and its comment in a written study.toml."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            for key in given:
                if key not in cls.model_fields:
                    raise InputError(
                        f'"{key}" is not a setting. {nearest(str(key), cls.model_fields)}', setting=str(key)
                    )
        return given
