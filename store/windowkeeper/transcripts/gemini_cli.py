"""Gemini CLI's chats: one document of records, or a log of changes to that document."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from windowkeeper.transcripts.rows import Row, object_at, objects_at, text_at, time_of
from windowkeeper.transcripts.transcript import Timed, Transcript, of_session

# The file has only a hash of the project's path, but the host's opening message spells it.
WORKSPACE = re.compile(r"\*\*Workspace Directories:\*\*\n +- (.+)")
RECORDS = ("user", "gemini", "info", "warning", "error")
CHANGES = {"sessionId", "$set", "$patch", "$rewindTo"}


def recognises(row: Row) -> bool:
    return "sessionId" in row and "projectHash" in row


def understands(row: Row) -> bool:
    is_known = "type" in row or not CHANGES.isdisjoint(row)
    return is_known and all(record.get("type") in RECORDS for record in _written(row))


def read(rows: Sequence[Row], path: Path) -> Transcript:
    thread = next(filter(None, (text_at(row, "sessionId") for row in rows)), None)
    # Only its place, chats/SESSION/, says whose a subagent is.
    folder = path.absolute().parent
    is_subagent = folder.parent.name == "chats" and any(r.get("kind") == "subagent" for r in rows)
    said = list(_contents(_records(rows)))
    workspace = WORKSPACE.search(text_at(said[0][0]["parts"][0], "text") or "") if said else None
    return of_session(
        said,
        [record for row in rows for record in _written(row)],
        format="gemini",
        host="gemini",
        project=workspace[1] if workspace else None,
        session=folder.name if is_subagent else thread,
        agent=thread if is_subagent else None,
        thread=thread,
    )


def _records(rows: Sequence[Row]) -> list[Row]:
    """Every record that no rewind took back, as it was before any compression.

    Compression writes its summary and the turns that it keeps as new records that name no model,
    and then removes the old ones. Here the old ones stay, and the copies go.
    """
    records: dict[object, Row] = {}
    known: set[object] = set()
    copies: list[object] = []
    restating = False
    for row in rows:
        if (target := text_at(row, "$rewindTo")) in records:
            while records.popitem()[0] != target:
                pass
        for record in _written(row):
            key, by_model = text_at(record, "id") or object(), record.get("type") == "gemini"
            if key in records:
                if by_model and record is row:  # written again with its calls
                    records[key] = record
                    known.add(_gist(record))
                continue
            records[key], gist = record, _gist(record)
            if by_model:
                restating = "model" not in record
            if not restating:
                copies.clear()
            elif gist in known:
                copies.append(key)
            known.add(gist)
        if "removeIds" in object_at(row, "$patch") or "messages" in object_at(row, "$set"):
            # An empty record keeps the place, which a later rewind may name.
            records.update({key: {} for key in copies if key in records})
            copies, restating = [], False
    return list(records.values())


def _written(row: Row) -> list[Row]:
    return [row] if "type" in row else objects_at(object_at(row, "$set") or row, "messages")


def _gist(record: Row) -> object:
    """What a record shares with its copy, whose outputs may be masked and thoughts gone."""
    parts = [p for p in _with_activity(_parts(record, "content"), record) if not p.get("thought")]
    calls = tuple(filter(None, map(_called, parts)))
    text = "".join(text_at(part, "text") or "" for part in parts).strip()
    return record.get("type") == "user", calls or tuple(filter(None, map(_answered, parts))) or text


def _contents(records: Sequence[Row]) -> Iterator[Timed]:
    """Results are beside their calls, and newer releases record them again as the user's turn."""
    results: list[Row] = []  # of the latest step
    finished = None
    given: set[str | None] = set()  # a compression may come between a result and its repeat
    for record in records:
        parts = _parts(record, "content")
        if record.get("type") == "user" and any("functionResponse" in part for part in parts):
            repeated = set(map(_answered, parts))
            if given.isdisjoint(repeated):
                repeated.add(None)
                results = [part for part in results if _answered(part) not in repeated] + parts
                finished = finished or time_of(record)
        elif record.get("type") in ("user", "gemini"):
            if results:
                yield {"role": "user", "parts": results}, finished
                given.update(filter(None, map(_answered, results)))
            calls = objects_at(record, "toolCalls")
            results = [part for call in calls for part in _result(call)]
            finished = max(filter(None, map(time_of, calls)), default=None)
            if parts := _with_activity(parts, record):
                given.difference_update(map(_called, parts))
                role = "user" if record["type"] == "user" else "model"
                yield {"role": role, "parts": parts}, time_of(record)
    if results:
        yield {"role": "user", "parts": results}, finished


def _parts(holder: Row, key: str) -> list[Row]:
    value = holder.get(key)
    items = value if isinstance(value, list) else [value]
    parts = [{"text": item} if isinstance(item, str) else item for item in items if item]
    return [part for part in parts if isinstance(part, dict)]


def _with_activity(parts: list[Row], record: Row) -> list[Row]:
    """The parts, with the thoughts and calls that the record keeps beside them."""
    notes = filter(None, map(_thought, objects_at(record, "thoughts")))
    thoughts = [{"text": text, "thought": True} for text in notes]
    calls = [
        {"functionCall": {**_identity(call), "args": object_at(call, "args")}}
        for call in objects_at(record, "toolCalls")
    ]
    has = {key for part in parts for key in part}
    return thoughts * ("thought" not in has) + parts + calls * ("functionCall" not in has)


def _thought(note: Row) -> str:
    subject = text_at(note, "subject")
    return " ".join(filter(None, [subject and f"**{subject}**", text_at(note, "description")]))


def _result(call: Row) -> list[Row]:
    parts = _parts(call, "result")
    if not parts or any("functionResponse" in part for part in parts):
        return parts
    output = "\n".join(filter(None, (text_at(part, "text") for part in parts)))
    response = {"functionResponse": {**_identity(call), "response": {"output": output}}}
    return [response, *(part for part in parts if "text" not in part)]


def _identity(call: Row) -> Row:
    return {key: call[key] for key in ("id", "name") if key in call}


def _called(part: Row) -> str | None:
    return text_at(object_at(part, "functionCall"), "id")


def _answered(part: Row) -> str | None:
    return text_at(object_at(part, "functionResponse"), "id")
