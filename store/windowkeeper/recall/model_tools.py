"""A way back for a model that has no file tool: tools for the caller to give it."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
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


@dataclass(frozen=True)
class ModelTool(ABC):
    """It reaches one conversation, and nobody else's."""

    keeper: WindowKeeper
    conversation: str
    name: ClassVar[str]
    description: ClassVar[str]
    required: ClassVar[str]  # the one argument that every call must have

    def definition(self, format: str) -> Any:
        """The entry for the request's `tools`."""
        schema = {"type": "object", "properties": self._properties(), "required": [self.required]}
        return format_named(format).tool_definition(self.name, self.description, schema)

    def __call__(self, arguments: str | Mapping[str, Any]) -> str:
        """Runs a call, given as JSON text or parsed. A mistake comes back as text for the model."""
        try:
            given = json.loads(arguments) if isinstance(arguments, str) else arguments
        except ValueError as error:
            return f"Error: the arguments are not JSON: {error}"
        if not isinstance(given, Mapping) or not isinstance(given.get(self.required), str):
            return f"Error: `{self.required}` must be given, as text"
        try:
            return self._answer(given)
        except (InputError, NotFoundError) as error:
            return f"Error: {error}"

    @abstractmethod
    def _properties(self) -> dict[str, Any]: ...

    @abstractmethod
    def _answer(self, given: Mapping[str, Any]) -> str: ...


class ReadArguments(Options):
    path: str = Field(title="path, path:7 or path:7-90")
    pattern: str | None = Field(default=None, title="regex: only matching lines")
    cursor: str | None = None


class ReadElidedTool(ModelTool):
    name = "read_elided"
    description = "Read the original text behind a `[... -> path]` marker, instead of guessing it."
    required = "path"
    arguments: ClassVar[type[Options]] = ReadArguments

    def _properties(self) -> dict[str, Any]:
        return deepcopy(self.arguments.schemas())

    def _answer(self, given: Mapping[str, Any]) -> str:
        pattern, cursor = (str(given[k]) if given.get(k) else None for k in ("pattern", "cursor"))
        page = self.keeper.read_elided(given["path"], pattern, cursor, within=self.conversation)
        return str(page)


class SearchHistoryTool(ModelTool):
    name = "search_history"
    description = (
        "Find lines by their words in all of this conversation, including what is no longer shown."
    )
    required = "query"

    def _properties(self) -> dict[str, Any]:
        return {"query": {"type": "string"}}

    def _answer(self, given: Mapping[str, Any]) -> str:
        # The keeper would take a marker's path for the id of the conversation that it leads to.
        if not self.keeper.find_conversation(self.conversation):
            return "Error: nothing of this conversation is stored"
        return str(self.keeper.search_history(given["query"], self.conversation))
