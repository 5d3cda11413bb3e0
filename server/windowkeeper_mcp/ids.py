"""Conversations' ids, as a person gives them. A program's id is only ever taken exactly."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from windowkeeper import WindowKeeper


def recent_ids(keeper: WindowKeeper) -> str:
    recent = keeper.list_conversations(limit=5).conversations
    ids = ", ".join(f"{found.conversation!r:.200}" for found in recent)
    return f"recent ids: {ids}" if ids else "the store is empty"
