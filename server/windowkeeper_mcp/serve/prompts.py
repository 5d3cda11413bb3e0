"""The `handoff` and `resume` prompts, by which work carries on in a new chat."""

from __future__ import annotations

import json
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import anyio.to_thread
import mcp_types as types
from mcp.shared.exceptions import MCPError

from windowkeeper import (
    RESUME_BUDGET,
    Conversation,
    InputError,
    NotFoundError,
    WindowKeeper,
    WindowKeeperError,
    valid_text,
)
from windowkeeper_mcp.ids import names_session
from windowkeeper_mcp.serve.callers import Caller, Callers, Context

Outcome = TypeVar("Outcome")

RECENT = 500  # conversations that a search by title looks through
COMPLETIONS = 100  # the most that the protocol allows
PROMPTS = {
    "handoff": types.Prompt(
        name="handoff",
        title="Hand off to a new chat",
        description="Store where the work stands, and get an id to resume it by.",
    ),
    "resume": types.Prompt(
        name="resume",
        title="Resume a conversation",
        description="Carry on from a stored conversation, from this host or another.",
        arguments=[
            types.PromptArgument(
                name="conversation",
                description="Its id. Words of its title or project list the ids that match.",
                required=True,
            ),
            types.PromptArgument(
                name="budget_tokens", description=f"The most to bring in. Default: {RESUME_BUDGET}."
            ),
        ],
    ),
}
NOTE = (
    "I will carry on in a new chat that has seen none of this one. Write a note of where the work "
    "stands: what I asked for and ruled out, in my words; what is done, and what was decided and "
    "why; what failed; the next steps; and the exact ids, paths, commands and numbers that they "
    "need. Copy any `[... -> path]` marker that still matters. Leave out passwords and keys."
)


def prompt_handlers(
    callers_of: Callable[[Context], Callers], agent: bool, is_bound: bool
) -> dict[str, Any]:
    """Keyword arguments for the SDK's Server.

    The prompts carry work from one conversation to another, so a bound server has none.
    """
    prompts = {} if is_bound else PROMPTS

    async def list_prompts(_context: Context, _params: Any) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=list(prompts.values()))

    async def get_prompt(
        context: Context, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        def write() -> str:
            given = _checked(prompts, params.name, params.arguments or {})
            caller = callers_of(context).of(context)
            if params.name == "resume":
                return _resume(caller, **given)
            return _handoff_by_reply(caller.conversation) if agent else _handoff_by_tool()

        text = await _in_thread(write)
        message = types.PromptMessage(role="user", content=types.TextContent(text=text))
        return types.GetPromptResult(messages=[message])

    async def complete(
        context: Context, params: types.CompleteRequestParams
    ) -> types.CompleteResult:
        found = []
        wanted = (getattr(params.ref, "name", ""), params.argument.name)
        if prompts and wanted == ("resume", "conversation"):
            typed = params.argument.value
            found = await _in_thread(lambda: _matching(callers_of(context).keeper, typed))
        ids = [match.conversation for match in found[:COMPLETIONS]]
        completion = types.Completion(values=ids, total=len(found), has_more=len(found) > len(ids))
        return types.CompleteResult(completion=completion)

    return {"on_list_prompts": list_prompts, "on_get_prompt": get_prompt, "on_completion": complete}


async def _in_thread(work: Callable[[], Outcome]) -> Outcome:
    try:
        return await anyio.to_thread.run_sync(work)
    except WindowKeeperError as error:
        raise MCPError(types.INVALID_PARAMS, valid_text(str(error))) from None


def _checked(
    prompts: Mapping[str, types.Prompt], name: str, arguments: Mapping[str, str]
) -> dict[str, str]:
    if name not in prompts:
        offered = ", ".join(prompts) or "none"
        raise InputError(f"there is no prompt {name!r:.60}; prompts: {offered}")
    known = [argument.name for argument in prompts[name].arguments or []]
    if unknown := sorted(arguments.keys() - known):
        allowed = ", ".join(known) or "none"
        raise InputError(f"{name}: there is no argument {unknown[0]!r:.60}; allowed: {allowed}")
    return {key: value.strip() for key, value in arguments.items()}


def _handoff_by_tool() -> str:
    conversation = f"handoff-{secrets.token_hex(4)}"
    note = [
        {"role": "user", "content": "PROJECT: THE GOAL, IN ONE LINE"},
        {"role": "assistant", "content": "THE NOTE"},
    ]
    call = json.dumps({"conversation": conversation, "messages": note})
    return (
        f"{NOTE}\n\nStore it by calling windowkeeper's append_messages tool once, with your text "
        f"in place of the capitals:\n{call}\n\nIf that succeeds, {_way_back(conversation)}"
    )


def _handoff_by_reply(conversation: str | None) -> str:
    """Where the host's own transcript is stored, a reply is stored with it."""
    if conversation is None:
        raise InputError(
            "handoff: this host has not said which conversation is calling, and `--tools agent` "
            "has no tool to store a note with. Store the host's saved session with `windowkeeper "
            "import`, or register `windowkeeper serve` without that option"
        )
    return (
        f"{NOTE}\n\nGive the note as your reply, which is stored with this conversation. At its "
        f"end, {_way_back(conversation)}"
    )


def _way_back(conversation: str) -> str:
    return f"tell me to run windowkeeper's `resume` prompt in the new chat, with `{conversation}`."


def _resume(caller: Caller, conversation: str = "", budget_tokens: str = "") -> str:
    keeper = caller.callers.keeper
    try:
        budget = int(budget_tokens.replace(",", "") or RESUME_BUDGET)
    except ValueError:
        fault = f"budget_tokens is {budget_tokens!r:.60}; allowed: a whole number"
        raise InputError(f"resume: {fault}") from None
    if conversation:
        try:
            name = _meant(keeper, conversation)
            caller.callers.catch_up(name)
            return keeper.resume(name, budget)
        except NotFoundError as error:
            if not _matching(keeper, conversation):
                raise NotFoundError(caller.with_recent_ids(str(error))) from None
    # Even a single match is only offered: a guess could bring in another project's text.
    ids = "; ".join(map(_offer, _matching(keeper, conversation)[:5])) or "the store is empty"
    raise InputError(f"resume: give a conversation's id. Matching {conversation!r:.60}: {ids}")


def _meant(keeper: WindowKeeper, typed: str) -> str:
    """A host's own id will do, also as `list` shortens it. Other words are only searched for."""
    with suppress(InputError):
        if names_session(keeper, typed, name := keeper.conversation_meant(typed)):
            return name
    return typed


def _offer(match: Conversation) -> str:
    """Quoted, since a host prints errors on its terminal."""
    about = " in ".join(repr(text) for text in (match.title, match.project) if text)
    return f"{match.conversation!r:.200} ({about})"


def _matching(keeper: WindowKeeper, typed: str) -> list[Conversation]:
    """The recent conversations that have every word, newest first."""
    words = typed.casefold().split()
    return [
        found
        for found in keeper.list_sessions(RECENT, fold="twins")
        for text in [f"{found.conversation} {found.title or ''} {found.project or ''}".casefold()]
        if all(word in text for word in words)
    ]
