"""Codex names its session in every call, and keeps that session's transcript on disk."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from windowkeeper import WindowKeeper

_SESSION = re.compile(r"[0-9A-Za-z][0-9A-Za-z-]{7,63}")  # it goes into a file pattern
_PLACES = ("sessions/*/*/*", "archived_sessions")


def codex_home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def calling_conversation(keeper: WindowKeeper, meta: Mapping[str, Any]) -> str | None:
    """Stores what is new in the calling session, and returns its id. None if it is not Codex's."""
    # A subagent has a thread, and a transcript, of its own.
    return _store_session(keeper, meta.get("threadId") or meta.get("sessionId"))


def catch_up(keeper: WindowKeeper, conversation: str) -> None:
    """Adds to a stored Codex session what was said since it last called a tool of ours."""
    host, _, session = conversation.partition(":")
    if host == "codex":
        keeper.get_window(conversation)  # raises if it was forgotten, which must stay so
        _store_session(keeper, session)


def _store_session(keeper: WindowKeeper, session: object) -> str | None:
    if not isinstance(session, str) or not _SESSION.fullmatch(session):
        return None
    from windowkeeper import files_in  # `install` needs this module, but not the library

    named = (codex_home().glob(f"{place}/rollout-*-{session}[._]*") for place in _PLACES)
    files = files_in(*(file for file in chain(*named) if file.suffix in (".jsonl", ".zst")))
    imported = keeper.import_file(files[0]) if files else None
    return imported[0].conversation if imported else None
