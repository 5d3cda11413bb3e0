"""`search_history` as a tool for a model, beside `ReadElidedTool`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from windowkeeper.errors import InputError, NotFoundError
from windowkeeper.formats import format_named

if TYPE_CHECKING:
    from windowkeeper.keeper import WindowKeeper


@dataclass(frozen=True)
class SearchHistoryTool:
    """Searches one conversation, and nobody else's."""

    keeper: WindowKeeper
    conversation: str
    name: ClassVar[str] = "search_history"
    description: ClassVar[str] = (
        "Find lines by their words in all of this conversation, including what is no longer shown."
    )

    def definition(self, format: str) -> Any:
        """The entry for the request's `tools`."""
        properties = {"query": {"type": "string"}}
        schema = {"type": "object", "properties": properties, "required": ["query"]}
        return format_named(format).tool_definition(self.name, self.description, schema)

    def __call__(self, arguments: str | Mapping[str, Any]) -> str:
        """Runs a call, given as JSON text or parsed. A mistake comes back as text for the model."""
        try:
            given = json.loads(arguments) if isinstance(arguments, str) else arguments
        except ValueError as error:
            return f"Error: the arguments are not JSON: {error}"
        if not isinstance(given, Mapping) or not isinstance(given.get("query"), str):
            return "Error: `query` must be given, as text"
        # The keeper's own error would name other conversations.
        if not self.keeper.find_conversation(self.conversation):
            return "Error: nothing of this conversation is stored"
        try:
            return str(self.keeper.search_history(given["query"], self.conversation))
        except (InputError, NotFoundError) as error:
            return f"Error: {error}"
