"""Read-backs: the calls by which a model fetches what left its window."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

# A host puts its own prefix before these.
RECALL_TOOLS = ("read_elided", "search_history", "list_dropped_tools", "list_window_records")


def is_read_back(tool: str | None, arguments: str, homes: Iterable[str]) -> bool:
    """Whether a call uses one of our tools, or names a folder of originals in one of the homes."""
    if (tool or "").endswith(RECALL_TOOLS):
        return True
    spellings = {
        spelling
        for home in homes
        for spelling in (home, json.dumps(home)[1:-1], json.dumps(home, ensure_ascii=False)[1:-1])
    }
    return any(re.search(rf"{re.escape(home)}[/\\]+\d", arguments) for home in spellings)
