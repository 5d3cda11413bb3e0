"""`read_elided` as a tool for a model that has no file tool of its own."""

from __future__ import annotations

import json
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from windowkeeper.errors import InputError, NotFoundError
from windowkeeper.formats import format_named
from windowkeeper.options import Options

if TYPE_CHECKING:
    from windowkeeper.keeper import WindowKeeper


class ReadArguments(Options):
    path: str = Field(title="path, path:7 or path:7-90")
    pattern: str | None = Field(default=None, title="regex: only matching lines")
    cursor: str | None = None


@dataclass(frozen=True)
class ReadElidedTool:
    """Gives the model one conversation's originals, and nobody else's."""

    keeper: WindowKeeper
    conversation: str
    name: ClassVar[str] = "read_elided"
    description: ClassVar[str] = (
        "Read the original text behind a `[... -> path]` marker, instead of guessing it."
    )
    arguments: ClassVar[type[Options]] = ReadArguments

    def definition(self, format: str) -> Any:
        """The entry for the request's `tools`."""
        schema = {
            "type": "object",
            "properties": deepcopy(self.arguments.schemas()),
            "required": ["path"],
        }
        return format_named(format).tool_definition(self.name, self.description, schema)

    def __call__(self, arguments: str | Mapping[str, Any]) -> str:
        """Runs a call, given as JSON text or parsed. A mistake comes back as text for the model."""
        try:
            given = json.loads(arguments) if isinstance(arguments, str) else arguments
        except ValueError as error:
            return f"Error: the arguments are not JSON: {error}"
        if not isinstance(given, Mapping) or not isinstance(given.get("path"), str):
            return "Error: `path` must be given, as a marker shows it"
        pattern, cursor = (str(given[k]) if given.get(k) else None for k in ("pattern", "cursor"))
        try:
            page = self.keeper.read_elided(given["path"], pattern, cursor, within=self.conversation)
        except (InputError, NotFoundError) as error:
            return f"Error: {error}"
        return str(page)
