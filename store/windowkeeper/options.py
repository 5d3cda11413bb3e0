"""Options, of a policy or of a tool: one validator, and one source for schemas and flags."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from windowkeeper.errors import PolicyError

Schema = dict[str, Any]
AT_LEAST_ONE = "a whole number, at least 1"
Count = Annotated[int, Field(ge=1, le=10**12, description=AT_LEAST_ONE)]
Seconds = Annotated[
    float, Field(gt=0, allow_inf_nan=False, description="a number of seconds above 0")
]


def option(default: object, meaning: str, allowed: str | None = None) -> Any:
    """A field. Flags and schemas show its meaning, and errors quote what is allowed."""
    return Field(default=default, title=meaning, description=allowed)


class Options(BaseModel):
    # Any limit on length makes pydantic read a string, and so refuse a lone surrogate.
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, str_min_length=0)

    def __init__(self, /, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise PolicyError(type(self).__name__, self._faults(options, error)) from None

    @classmethod
    def checked(cls, door: str, options: Mapping[str, Any]) -> Self:
        """Errors name the door that the caller used."""
        try:
            return cls(**options)
        except PolicyError as error:
            raise PolicyError(door, error.faults) from None

    @classmethod
    @cache
    def schemas(cls) -> dict[str, Schema]:
        return {name: schema_of(field, field.title) for name, field in cls.model_fields.items()}

    @classmethod
    def _faults(cls, options: Mapping[str, Any], error: ValidationError) -> list[str]:
        fields = cls.model_fields
        strategy = fields["strategy"].default if "strategy" in fields else None
        # A name that is not even valid text comes with no location.
        reasons = {str(fault["loc"][0]): _reason(fault) for fault in error.errors() if fault["loc"]}
        faults = []
        for name in dict.fromkeys([*reasons, *(name for name in options if name not in fields)]):
            fault = f"{name if name.isprintable() else repr(name)} is "
            fault += f"{options[name]!r:.60}" if name in options else "missing"
            if name not in fields:
                fault += f", but {strategy or 'it'} has no such option"
                fault += f"; allowed: {', '.join(fields)}"
            elif allowed := fields[name].description:
                is_required = strategy and name not in options
                fault += f", and {strategy} requires it" if is_required else ""
                fault += f"; allowed: {allowed}"
            elif name in options:
                fault += f": {reasons[name]}"
            faults.append(fault)
        return faults


def _reason(fault: ErrorDetails) -> str:
    inner = fault.get("ctx", {}).get("error")  # from options inside these options
    return "; ".join(inner.faults) if isinstance(inner, PolicyError) else fault["msg"]


def schema_of(field: FieldInfo, meaning: str | None = None) -> Schema:
    """A field's JSON schema, kept short: a model pays for every word of it."""
    schema = TypeAdapter(field.rebuild_annotation()).json_schema()
    choices = [
        {key: choice[key] for key in ("type", "items") if key in choice}
        if "enum" not in choice
        else {"enum": choice["enum"]}
        for choice in schema.get("anyOf", [schema])
        if choice["type"] != "null"
    ]
    short = choices[0] if len(choices) == 1 else {"anyOf": choices}
    return short | ({"description": meaning} if meaning else {})
