"""Storing what a file holds. Importing it again adds only what is new."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from windowkeeper.elide.marker import counted
from windowkeeper.errors import HistoryConflictError, InputError
from windowkeeper.formats import claim_of, format_named
from windowkeeper.ledger import conversations, messages
from windowkeeper.ledger.bodies import valid_text
from windowkeeper.ledger.store import Store
from windowkeeper.step.append import append
from windowkeeper.step.batch import Batch, Origin
from windowkeeper.step.intake import checked_id, read_batch, take_messages
from windowkeeper.transcripts import Transcript, read_transcript


@dataclass(frozen=True)
class Imported:
    conversation: str
    stored: int  # messages that were new
    total: int
    damaged_lines: tuple[int, ...]
    host: str | None = None
    unknown_rows: tuple[str, ...] = ()  # the type of each row that was not understood


def import_file(
    store: Store, path: str | os.PathLike[str], conversation: str | None, now: float
) -> list[Imported]:
    path, main = Path(path), read_transcript(path)
    if main.unknown_rows and not any(one.messages for one in (main, *main.subagents)):
        unknown = counted(len(main.unknown_rows), "row")
        raise InputError(f"{path}: found no message in it, and did not understand {unknown}")
    wanted = [(main, conversation)]
    wanted += [(sub, conversation and f"{conversation}:{sub.agent}") for sub in main.subagents]
    try:
        for subagent in main.subagents:
            read_batch(take_messages(subagent.messages), subagent.format)
        return [
            _store_unnamed(store, path, one, now) if name is None else _store(store, one, name, now)
            for one, name in wanted
            if one.messages
        ]
    except HistoryConflictError:
        raise HistoryConflictError(
            f"{path} differs from what {conversation!r} holds; choose another id"
        ) from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def default_id(path: Path, transcript: Transcript) -> str:
    stem = Path(path.name.removesuffix(".gz").removesuffix(".zst")).stem
    own = (
        [transcript.thread] if transcript.thread else [transcript.session or stem, transcript.agent]
    )
    return valid_text(":".join(filter(None, [transcript.host, *own])))


def request_in(transcript: Transcript) -> Mapping[str, Any]:
    """The file's request, or else the least that has its messages."""
    if transcript.body is not None:
        return transcript.body
    claims = [claim_of(message) for message in transcript.messages if isinstance(message, dict)]
    name = transcript.format or next((claim.formats[0] for claim in claims if claim.formats), None)
    return {format_named(name).messages_key: transcript.messages}


def origin_of(transcript: Transcript) -> Origin:
    facts = transcript.project, transcript.session, transcript.agent
    project, session, agent = (fact and valid_text(fact) for fact in facts)
    return (
        Origin(transcript.host, project, "saved", session, agent) if transcript.host else Origin()
    )


def _store(store: Store, transcript: Transcript, name: str, now: float) -> Imported:
    batch = Batch(
        take_messages(transcript.messages),
        transcript.format,
        origin_of(transcript),
        at=0,
        on_difference="rewind" if _may_rewind(store, transcript, checked_id(name)) else "refuse",
        times=transcript.times,
    )
    row, _, stored, _ = append(store, name, batch, now)
    total = len(batch.messages)
    if row.total > total and batch.on_difference == "rewind" and transcript.moments:
        undoing = replace(batch, messages=[], at=total, times=None)  # turns undone, and none since
        row = append(store, name, undoing, now).row
    left_out = transcript.damaged_lines
    return Imported(name, stored, row.total, left_out, transcript.host, transcript.unknown_rows)


def _store_unnamed(store: Store, path: Path, transcript: Transcript, now: float) -> Imported:
    names = _candidate_ids(path, default_id(path, transcript))
    while True:
        name = next(names)
        try:
            return _store(store, transcript, name, now)
        except InputError:
            if _lifetime(store, name) is None:  # so the fault is the file's
                raise


def _candidate_ids(path: Path, name: str) -> Iterator[str]:
    yield name
    place = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:6]
    yield f"{name}-{place}"
    yield from (f"{name}-{place}-{number}" for number in count(2))


def _may_rewind(store: Store, transcript: Transcript, name: str) -> bool:
    """Only a later state of the session that a conversation came from may supersede any of it."""
    is_own = bool(transcript.session) and name == default_id(Path(), transcript)
    if not transcript.moments:
        return is_own
    if not (times := _lifetime(store, name)):
        return False
    is_same = times[0] in transcript.moments or (transcript.is_reverted and is_own)
    return is_same and times[1] <= max(transcript.moments)


def _lifetime(store: Store, name: str) -> tuple[float, float] | None:
    with store.reading() as db:
        row = conversations.find(db, checked_id(name))
        return messages.lifetime(db, row.id) if row else None
