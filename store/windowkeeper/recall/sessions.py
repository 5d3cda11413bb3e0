"""Conversations as a person counts and names them.

One session of a host may be stored as several conversations: one for each subagent, and of each
a live and an imported copy, which are twins.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from windowkeeper.errors import InputError, NotFoundError
from windowkeeper.ledger import conversations
from windowkeeper.ledger.conversations import Brief
from windowkeeper.ledger.database import Connection
from windowkeeper.recall.listings import Conversation, listed
from windowkeeper.recall.titles import titled

Fold = Literal["subagents", "twins", "nothing"]  # to fold subagents is to fold twins too
LIVE_LAG = 300  # seconds by which a live copy may trail a host's file that has no more to say
MOST_OFFERED = 5


@dataclass(frozen=True)
class Session(Conversation):
    active_at: str  # unlike `updated_at`, an import does not move it
    subagents: int  # that are folded into it


def list_sessions(db: Connection, limit: int, project: str | None, fold: Fold) -> list[Session]:
    if fold not in get_args(Fold):
        raise InputError(f"fold is {fold!r:.60}; allowed: {', '.join(get_args(Fold))}")
    keys: dict[Fold, Callable[[Brief], Hashable]] = {
        "subagents": lambda brief: brief.family,
        "twins": lambda brief: (brief.family, brief.agent),
        "nothing": lambda brief: brief.name,
    }
    groups = _grouped(conversations.briefs(db, project), keys[fold])
    return [_session(db, group) for group in groups[:limit]]


def _session(db: Connection, group: list[Brief]) -> Session:
    shown = max(group, key=_fullness)
    subagents = {brief.agent for brief in group} - {None, shown.agent}
    return Session(
        **vars(listed(titled(db, conversations.require(db, shown.name)))),
        active_at=group[0].active_at,
        subagents=len(subagents),
    )


def meant(db: Connection, typed: str, live: bool) -> str:
    if conversations.find(db, typed):
        return typed
    found = conversations.starting_with(db, typed)
    found = [brief for brief in found if typed in (brief.session, brief.agent)] or found
    if not found:
        raise NotFoundError(f"there is no conversation {typed!r:.200}")
    meanings = []
    for family in _grouped(found, lambda brief: brief.family):
        # What fits a session and its subagents alike means the session.
        own = [brief for brief in family if brief.agent is None]
        for twins in _grouped(own or family, lambda brief: brief.agent):
            meanings.append(max(twins, key=_is_live if live else _fullness).name)
    if len(meanings) > 1:
        ids = ", ".join(f"{name!r:.200}" for name in meanings[:MOST_OFFERED])
        more = ", …" if len(meanings) > MOST_OFFERED else ""
        raise InputError(f"{typed!r:.200} fits {len(meanings):,} conversations: {ids}{more}")
    return meanings[0]


def _grouped(briefs: Iterable[Brief], key: Callable[[Brief], Hashable]) -> list[list[Brief]]:
    groups = defaultdict(list)
    for brief in briefs:
        groups[key(brief)].append(brief)
    return list(groups.values())


def _fullness(brief: Brief) -> tuple[bool, bool, float]:
    """A live copy has the originals, unless it has only results or the session went on without."""
    lead = LIVE_LAG if _is_live(brief) else 0
    active = datetime.fromisoformat(brief.active_at).timestamp()
    return brief.agent is None, brief.kind != "results", active + lead


def _is_live(brief: Brief) -> bool:
    return brief.kind != "saved"
