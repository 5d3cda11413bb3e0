"""Claude Code's sessions: a tree of rows, each with one block or so of an Anthropic message."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from windowkeeper.transcripts.transcript import (
    Row,
    Timed,
    Transcript,
    object_at,
    objects_at,
    of_session,
    text_at,
    time_of,
)


def recognises(row: Row) -> bool:
    return "uuid" in row and "type" in row and ("parentUuid" in row or "sessionId" in row)


def read(rows: Sequence[Row]) -> Transcript:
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
        _messages(list(_live_rows(by_uuid))),
        rows,
        format="anthropic",
        host="claude-code",
        project=next(filter(None, (text_at(row, "cwd") for row in rows)), None),
        # A forked session opens with rows of the one that it came from.
        session=next(filter(None, (text_at(row, "sessionId") for row in reversed(rows))), None),
        agent=agent,
    )


def _live_rows(by_uuid: dict[str, Row]) -> Iterator[Row]:
    """The rows that no rewind left behind: the last one's ancestors, and their parallel calls."""
    parents: dict[str, str | None] = {}
    previous = leaf = None
    for uuid, row in by_uuid.items():
        parent = text_at(row, "parentUuid") or text_at(row, "logicalParentUuid")
        is_root = parent is None and "parentUuid" in row and not _is_boundary(row)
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


def _messages(rows: Sequence[Row]) -> list[Timed]:
    """Rows joined into the messages that the provider was sent."""
    said: list[Timed] = []
    steps: dict[str | None, int] = {}  # where each model step is
    seen: set[tuple[str | None, str | None]] = set()
    for row in rows:
        blocks = [block for block in _blocks(row) if _pairing(block) not in seen]
        seen.update(pairing for pairing in map(_pairing, blocks) if any(pairing))
        if not blocks:
            continue
        step, last = _step(row), said[-1][0] if said else {}
        has_results = last and _answered(last["content"][0]) is not None
        if step in steps and steps[step] >= len(said) - 1 - bool(has_results):
            said[steps[step]][0]["content"] += blocks
        elif has_results and _answered(blocks[0]):
            last["content"] += blocks
        else:
            steps.update({step: len(said)} if step else {})
            said.append(({"role": row["type"], "content": blocks}, time_of(row)))
    return said


def _blocks(row: Row) -> list[Row]:
    message = object_at(row, "message")
    # What the host shows when a request fails was never said by the model.
    if row.get("type") not in ("user", "assistant") or row.get("isApiErrorMessage"):
        return []
    text = text_at(message, "content")
    return [{"type": "text", "text": text}] if text else objects_at(message, "content")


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
