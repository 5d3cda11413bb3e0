"""Claude Code's sessions: a tree of rows, each with one block or so of an Anthropic message."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from windowkeeper.transcripts.rows import Row, object_at, objects_at, text_at, time_of
from windowkeeper.transcripts.transcript import Timed, Transcript, of_session

BOOKKEEPING = re.compile(
    r"system|attachment|progress|summary|tag|mode|permission-mode|last-prompt|queue-operation"
    r"|pr-link|tools-used|task-summary|content-replacement|speculation-accept|fork-context-ref"
    r"|bridge-session|(?:agent|api-request|file-history|marble-origami)\b.*"
    r"|.*-(?:title|snapshot|state|latch)"
)


def recognises(row: Row) -> bool:
    return "uuid" in row and "type" in row and ("parentUuid" in row or "sessionId" in row)


def understands(row: Row) -> bool:
    match row:
        case {"type": "user" | "assistant", "uuid": str(), "message": {"content": str() | list()}}:
            return True
    return bool(BOOKKEEPING.fullmatch(text_at(row, "type") or ""))


def read(rows: Sequence[Row], _path: Path) -> Transcript:
    transcripts = [_transcript(agent, own) for agent, own in _by_agent(rows).items()]
    main, *subagents = sorted(transcripts, key=lambda t: t.agent is not None) or [Transcript([])]
    return replace(main, subagents=tuple(subagents))


def _by_agent(rows: Sequence[Row]) -> dict[str | None, dict[str, Row]]:
    """Each agent's rows by uuid. Early releases name no agent, so its first row's uuid does."""
    agents: dict[str | None, dict[str, Row]] = {}
    owners: dict[str | None, str | None] = {}
    for row in rows:
        uuid = text_at(row, "uuid")
        if uuid is None or uuid in owners:
            continue
        inherited = owners.get(text_at(row, "parentUuid") or text_at(row, "logicalParentUuid"))
        agent = text_at(row, "agentId") or inherited or uuid
        owners[uuid] = agent if row.get("isSidechain") else None
        agents.setdefault(owners[uuid], {})[uuid] = row
    return agents


def _transcript(agent: str | None, by_uuid: dict[str, Row]) -> Transcript:
    rows = list(by_uuid.values())
    return of_session(
        _messages(_live_rows(dict(_without_copies(by_uuid)))),
        rows,
        format="anthropic",
        host="claude-code",
        project=next(filter(None, (text_at(row, "cwd") for row in rows)), None),
        # A forked session opens with rows of the one that it came from.
        session=next(filter(None, (text_at(row, "sessionId") for row in reversed(rows))), None),
        agent=agent,
    )


def _without_copies(by_uuid: dict[str, Row]) -> Iterator[tuple[str, Row]]:
    """Blanks what a compaction wrote again: the rows that it kept, and a mod's edits of them.

    Their links go too, since a copied result names the original call as its parent.
    """
    known: set[object] = set()
    restating = False
    for uuid, row in by_uuid.items():
        blocks = _blocks(row)
        identity = (_step(row) or time_of(row), json.dumps(blocks))
        pairings = [pairing for pairing in map(_pairing, blocks) if any(pairing)]
        if text_at(row, "copyOf") in by_uuid or (pairings and known.issuperset(pairings)):
            is_copy = True
        else:
            is_copy = restating and (identity in known or (not pairings and _is_made_up(row)))
        restating = _is_boundary(row) or (restating and (is_copy or not _step(row)))
        known.update([identity, *pairings])
        yield uuid, {} if is_copy and blocks else row


def _live_rows(by_uuid: dict[str, Row]) -> Iterator[Row]:
    """The rows that no rewind left behind: the last one's ancestors, and their parallel calls."""
    parents: dict[str, str | None] = {}
    previous = leaf = None
    for uuid, row in by_uuid.items():
        parent = text_at(row, "parentUuid") or text_at(row, "logicalParentUuid")
        is_root = parent is None and "parentUuid" in row and _may_start_afresh(row)
        parents[uuid] = parent if is_root or parent in parents else previous
        previous, leaf = uuid, uuid if _blocks(row) else leaf
    line = set()
    while leaf is not None:
        line.add(leaf)
        leaf = parents[leaf]
    steps = {_step(by_uuid[uuid]) for uuid in line} - {None}
    calls: set[str | None] = set()
    results: set[str | None] = set()
    for uuid, row in by_uuid.items():
        answers = any(_answered(block) in calls for block in _blocks(row))
        follows_a_result = row.get("isMeta") and parents[uuid] in results
        if uuid in line or _step(row) in steps or answers or follows_a_result:
            calls.update(filter(None, map(_called, _blocks(row))))
            results.update([uuid] if answers and uuid not in line else [])
            yield row


def _messages(rows: Iterable[Row]) -> list[Timed]:
    """Rows joined into the messages that the provider was sent."""
    said: list[Timed] = []
    steps: dict[str | None, int] = {}  # where each model step is
    for row in rows:
        if not (blocks := _blocks(row)):
            continue
        step, last = _step(row), said[-1][0] if said else {}
        has_results = last and _answered(last["content"][0]) is not None
        if step in steps and steps[step] >= len(said) - 1 - bool(has_results):
            said[steps[step]][0]["content"] += blocks
        elif has_results and _answered(blocks[0]):
            last["content"] += blocks
        else:
            steps.update({step: len(said)} if step else {})
            role = "assistant" if row["type"] == "assistant" else "user"
            said.append(({"role": role, "content": blocks}, time_of(row)))
    return said


def _blocks(row: Row) -> list[Row]:
    match row:
        case {"isApiErrorMessage": True}:  # shown to the user, and never said by the model
            return []
        case {"type": "user" | "assistant", "message": dict(holder)}:
            key = "content"
        case {"type": "attachment", "attachment": {"type": "queued_command"} as holder}:
            key = "prompt"  # typed while the model was at work
        case _:
            return []
    text = text_at(holder, key)
    return [{"type": "text", "text": text}] if text else objects_at(holder, key)


def _is_made_up(row: Row) -> bool:
    return row.get("rowSource") == "hook" or object_at(row, "message").get("model") == "<synthetic>"


def _may_start_afresh(row: Row) -> bool:
    """Whether having no parent means a rewind to the very start, and not a broken chain."""
    return row.get("type") in ("user", "attachment", "system") and not _is_boundary(row)


def _is_boundary(row: Row) -> bool:
    return row.get("subtype") == "compact_boundary" or bool(row.get("isCompactSummary"))


def _step(row: Row) -> str | None:
    return text_at(object_at(row, "message"), "id") if row.get("type") == "assistant" else None


def _called(block: Row) -> str | None:
    return text_at(block, "id") if block.get("type") == "tool_use" else None


def _answered(block: Row) -> str | None:
    return text_at(block, "tool_use_id") if block.get("type") == "tool_result" else None


def _pairing(block: Row) -> tuple[str | None, str | None]:
    return _called(block), _answered(block)
