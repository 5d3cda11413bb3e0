"""Conversations' ids, as a person gives them. A program's id is only ever taken exactly."""

from __future__ import annotations

import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from windowkeeper import InputError, NotFoundError

if TYPE_CHECKING:
    from windowkeeper import WindowKeeper

SHORT = 8  # characters of a host's random id, which are enough to mean one session
LONGEST_SHOWN = 23  # characters of any other id
CUT = "…"
STEP = 5  # more of them at a time, as a UUID is grouped, while they fit several
_RANDOM = re.compile(r"[0-9a-f-]{16,}")


def recent_ids(keeper: WindowKeeper) -> str:
    ids = ", ".join(f"{found.conversation!r:.200}" for found in keeper.list_sessions(5))
    return f"recent ids: {ids}" if ids else "the store is empty"


def meant(keeper: WindowKeeper, typed: str, *, live: bool = False) -> str:
    """For a command that only looks. With `live`, of two twins the one that has the records."""
    if typed.endswith(CUT) and not keeper.find_conversation(typed):
        typed = typed.removesuffix(CUT)
    try:
        return keeper.conversation_meant(typed, live=live)
    except NotFoundError as error:
        raise NotFoundError(f"{error}; {recent_ids(keeper)}") from None


def meant_for_change(keeper: WindowKeeper, typed: str, verb: str) -> str:
    """For a command that writes or erases: `forget chat-1`, run twice, must spare chat-10."""
    name = meant(keeper, typed, live=True)
    if name == typed or names_session(keeper, typed, name):
        return name
    if not sys.stdin.isatty():
        raise NotFoundError(
            f"there is no conversation {typed!r:.200}; to {verb} {name!r:.200}, give its whole id"
        )
    click.confirm(f"{verb.capitalize()} {name!r:.200}?", abort=True, err=True)
    return name


def names_session(keeper: WindowKeeper, typed: str, name: str) -> bool:
    """Whether it has a host's whole id, or enough of a random one to be no other's whole."""
    own_id = _hosts_id(keeper, name)
    if own_id is None:
        return False
    return (own_id[:SHORT] if _RANDOM.fullmatch(own_id) else own_id) in typed


def latest_here(keeper: WindowKeeper, *, live: bool = False) -> str | None:
    """The latest conversation that a host had in this folder, or else in the nearest above it."""
    for folder in _project_folders():
        for found in keeper.list_sessions(1, project=str(folder)):
            name = found.conversation
            return keeper.conversation_meant(found.session or name, live=True) if live else name
    return None


def _project_folders() -> list[Path]:
    """Up to the repository's root. The user's home holds many projects, so never up to that."""
    folders = [Path.cwd()]
    for parent in folders[0].parents:
        if (folders[-1] / ".git").exists() or Path.home().resolve().is_relative_to(parent):
            break
        folders.append(parent)
    return folders


def short_id(keeper: WindowKeeper, name: str) -> str:
    """What to show a person, who may type it into any command."""
    if own_id := _hosts_id(keeper, name):
        starts = [own_id[:length] for length in range(SHORT, len(own_id) + STEP, STEP)]
    else:
        starts = [name[:length] + CUT for length in range(LONGEST_SHOWN, len(name) - 1, STEP)]
    for start in starts:
        with suppress(InputError):  # it fits several
            if name in (meant(keeper, start), meant(keeper, start, live=True)):
                return start
    return name


def _hosts_id(keeper: WindowKeeper, name: str) -> str | None:
    found = keeper.find_conversation(name)
    return (found.agent or found.session) if found else None
