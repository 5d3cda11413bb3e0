"""Storing what a file holds. Importing it again adds only what is new."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from windowkeeper.conversations import WindowKeeper
from windowkeeper.errors import HistoryConflictError, InputError
from windowkeeper.formats import format_named, settle_format
from windowkeeper.formats.base import Format
from windowkeeper.intake import checked_id, take_messages
from windowkeeper.ledger.bodies import valid_text
from windowkeeper.ledger.lifetimes import lifetime
from windowkeeper.transcripts import Transcript, read_transcript
from windowkeeper.window.pieces import Entry


@dataclass(frozen=True)
class Imported:
    conversation: str
    stored: int  # messages that were new
    total: int
    damaged_lines: tuple[int, ...]


def import_file(
    keeper: WindowKeeper, path: str | os.PathLike[str], conversation: str | None = None
) -> list[Imported]:
    """Stores the file's conversation, then each subagent's. One with no messages is left out.

    The default id is `host:session`, `host:session:agent`, or a plain file's name. If that id
    holds something else, a suffix is added; a `conversation` that does is refused.
    """
    path, main = Path(path), read_transcript(path)
    wanted = [(main, conversation)]
    wanted += [(sub, conversation and f"{conversation}:{sub.agent}") for sub in main.subagents]
    try:
        for subagent in main.subagents:
            checked(subagent)
        return [
            _store_unnamed(keeper, path, one) if name is None else store(keeper, one, name)
            for one, name in wanted
            if one.messages
        ]
    except HistoryConflictError:
        raise HistoryConflictError(
            f"{path} differs from what {conversation!r} holds; choose another id"
        ) from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def checked(transcript: Transcript) -> tuple[Format, list[Entry]]:
    """The messages as storing them would read them, with the same refusals."""
    taken = take_messages(transcript.messages)
    format = format_named(settle_format(transcript.format, (one.message for one in taken)))
    return format, [one.entry(format, index, 0) for index, one in enumerate(taken)]


def default_id(path: Path, transcript: Transcript) -> str:
    stem = Path(path.name.removesuffix(".gz")).stem
    steps = (transcript.host, transcript.session or stem, transcript.agent)
    return valid_text(":".join(filter(None, steps)))


def store(keeper: WindowKeeper, transcript: Transcript, name: str) -> Imported:
    done = keeper.append_messages(
        name,
        transcript.messages,
        format=transcript.format,
        at=0,
        rewind=_may_rewind(keeper, transcript, name),
        times=transcript.times,
    )
    if transcript.host and done.stored:
        project = transcript.project and valid_text(transcript.project)
        keeper.label(name, host=transcript.host, project=project)
    return Imported(name, done.stored, done.total, transcript.damaged_lines)


def _store_unnamed(keeper: WindowKeeper, path: Path, transcript: Transcript) -> Imported:
    names = _candidate_ids(path, default_id(path, transcript))
    while True:
        name = next(names)
        try:
            return store(keeper, transcript, name)
        except InputError:
            if _lifetime(keeper, name) is None:  # so the fault is the file's
                raise


def _candidate_ids(path: Path, name: str) -> Iterator[str]:
    yield name
    place = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:6]
    yield f"{name}-{place}"
    yield from (f"{name}-{place}-{number}" for number in count(2))


def _may_rewind(keeper: WindowKeeper, transcript: Transcript, name: str) -> bool:
    """Only a later state of the session that a conversation came from may supersede any of it."""
    if not transcript.moments:
        return bool(transcript.session) and name == default_id(Path(), transcript)
    times = _lifetime(keeper, name)
    return bool(times and times[0] in transcript.moments and times[1] <= max(transcript.moments))


def _lifetime(keeper: WindowKeeper, name: str) -> tuple[float, float] | None:
    with keeper.store.reading() as db:
        return lifetime(db, checked_id(name))
