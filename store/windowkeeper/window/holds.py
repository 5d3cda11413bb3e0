"""Holds: the named reasons for a turn to stay. A new hold is one new entry in the table."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import islice, pairwise, takewhile

from windowkeeper.formats.base import Part
from windowkeeper.window.names import distinct, is_among
from windowkeeper.window.policy import Policy
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window

Hold = Callable[[Window, Policy], list[Turn]]
PINS = "last-tool-result"
SPARE = 0.25  # of the budget, for turns that the provider may or may not need
_IN_A_TAG = re.compile(r"\s*+<([\w-]++)>.*</\1>\s*+", re.DOTALL)


def system(window: Window, _: Policy) -> list[Turn]:
    """The system prompt, and of later system messages that say the same, the last."""

    def text(parts: Iterable[Part]) -> tuple[str, ...]:
        return tuple(part.text for part in parts)

    def is_lasting(turn: Turn) -> bool:
        return turn.speaker == "system" and not turn.pieces[0].part.clears

    turns = list(filter(is_lasting, window.turns))
    opening = list(takewhile(is_lasting, window.turns))
    prompt = {text(piece.part for piece in turn.pieces) for turn in opening}
    prompt |= {text(window.format.read(message)) for message in window.preamble.messages}
    later = {text(piece.part for piece in turn.pieces): turn for turn in turns[len(opening) :]}
    # A copy of the prompt matters only where other instructions have come between.
    return opening if later.keys() <= prompt else [*opening, *later.values()]


def current_request(window: Window, _: Policy) -> list[Turn]:
    """The last message in the user's name, and the words before it if it may not be a request.

    Some loops return screenshots that way, and some add notes of their own inside a tag.
    """
    said = [turn for turn in window.turns if turn.speaker == "user"]
    texts = {turn: [p.part.text for p in turn.pieces if not p.part.clears] for turn in said}
    worded = [turn for turn in said if any(texts[turn])]
    untagged = (turn for turn in reversed(worded) if not _IN_A_TAG.fullmatch(texts[turn][-1]))
    return list(dict.fromkeys([*islice(untagged, 1), *worded[-1:], *said[-1:]]))


def user_words(window: Window, policy: Policy) -> list[Turn]:
    if policy.strategy != "distill":
        return []
    return [*(turn for turn in window.turns if turn.speaker == "user"), *answers(window)]


def kept_tool(window: Window, policy: Policy) -> list[Turn]:
    return [
        turn
        for turn in window.turns
        if any(p.part.quotes_user or is_among(p.tool, policy.keep_tools) for p in turn.pieces)
    ]


def rewritten(window: Window, _: Policy) -> list[Turn]:
    """A caller may change one at every call, as with the time, and each change brings it back."""
    return [turn for turn in window.turns if turn.speaker == "user" and turn.pieces[0].new_row]


def unresolved_call(window: Window, _: Policy) -> list[Turn]:
    """Calls whose results may still come. One is over once the user and the model have gone on."""
    step = window.last_model_piece.number if window.last_model_piece else 0
    said = (turn.number for turn in window.turns if turn.speaker == "user" and turn.number < step)
    answered_request = max(said, default=0)
    over = {call for call in window.abandoned_calls if call.number < answered_request}
    return [turn for turn in window.turns if not over.issuperset(turn.open_calls)]


def recent(window: Window, policy: Policy) -> list[Turn]:
    spoken = [turn for turn in window.turns if turn.speaker not in ("system", "orphan")]
    last = spoken[-policy.keep_recent_turns :]
    # A result that came late is recent though its call is not: the model has yet to see it.
    new = set(window.new_results)
    return [turn for turn in spoken[: -len(last)] if not new.isdisjoint(turn.results)] + last


def last_tool_result(window: Window, policy: Policy) -> list[Turn]:
    return list(pins(window, policy))


def provider(window: Window, policy: Policy) -> list[Turn]:
    shown = set(window.reminders)
    held = [t for t in window.turns if any(p.part.pinned or p in shown for p in t.pieces)]
    # Of what other agents sent, the first is likely the task, and the last the work in hand.
    delivered = [turn for turn in window.turns if turn.pieces[0].part.stands_alone]
    held += delivered[:1] + delivered[-1:]
    # Until the user speaks, a reference may be to the request.
    opening = takewhile(lambda turn: turn.speaker != "user", window.turns)
    held += islice((turn for turn in opening if turn.pieces[0].part.is_reference), 1)
    if window.manual_thinking:
        return held + _for_manual_thinking(open_turn(window))
    return held + _in_case_of_manual_thinking(window, policy)


def _for_manual_thinking(opened: list[Turn]) -> list[Turn]:
    # Without the message that opens the turn, one that has lost its thinking would be open again.
    held = [turn for turn in opened[:1] if turn.speaker != "model"]
    for before, turn in pairwise(opened):
        # Manual thinking must open the turn, so the step that has it stays behind its request.
        if before.speaker != "model" and any(piece.is_thinking for piece in turn.pieces):
            held += [before, turn]
        # Words that came with results would open a new turn if the results left.
        if turn.speaker != "model" and any(r.entry is turn.pieces[0].entry for r in before.results):
            held.append(before)
    return held


def _in_case_of_manual_thinking(window: Window, policy: Policy) -> list[Turn]:
    """The same for a turn that only looks like it, as long as that takes little room."""
    opened = guarded_turn(window)
    # A notice added to the request would outdate the thinking, so a result must stay to carry it.
    carriers = (turn for turn in opened if any(result.part.editable for result in turn.results))
    held = list(dict.fromkeys([*_for_manual_thinking(opened), *islice(carriers, 1)]))
    steps = [piece for turn in held if turn.speaker == "model" for piece in turn.pieces]
    fixed = [p for p in steps if not (p.part.editable and policy.strategy == "distill")]
    budget = policy.budget_tokens
    return held if budget is None or window.size_of(fixed) <= SPARE * budget else []


HOLDS: dict[str, Hold] = {
    "system": system,
    "current-request": current_request,
    "user-words": user_words,
    "kept-tool": kept_tool,
    "rewritten": rewritten,
    "unresolved-call": unresolved_call,
    "recent": recent,
    PINS: last_tool_result,
    "provider": provider,
}


def held_turns(window: Window, policy: Policy, without: Collection[str] = ()) -> dict[Turn, str]:
    """Each held turn, with the first hold in the table that holds it."""
    held: dict[Turn, str] = {}
    for name, hold in HOLDS.items():
        for turn in [] if name in without else hold(window, policy):
            held.setdefault(turn, name)
    return held


def answers(window: Window) -> dict[Turn, Turn]:
    """The final answer to each request, with that request."""
    found: dict[Turn, Turn | None] = {}
    request = None
    for turn in window.turns:
        if turn.speaker == "user":
            request = turn
        elif request and turn.speaker == "model":
            asks_for_more = any(not call.part.hosted for call in turn.calls)
            found[request] = None if asks_for_more else turn
    # Where the answer has left already, the step before it is not one.
    gone = {gap.answered for gap in window.gaps}
    return {turn: request for request, turn in found.items() if turn and request.number not in gone}


def pins(window: Window, policy: Policy) -> dict[Turn, list[str]]:
    """The turns that `last-tool-result` holds, with the tools whose latest result each has."""
    request, fresh = current_request(window, policy)[:1], set(recent(window, policy))
    pinned: dict[Turn, list[str]] = {}
    seen: set[str | None] = {None}
    for turn in reversed(window.turns):
        if turn in request or len(pinned) >= policy.keep_last_tool_results:
            break
        latest = [r.tool for r in turn.results if r.tool and r.tool not in seen]
        seen.update(latest)
        if latest and turn not in fresh:
            pinned[turn] = latest
    return dict(reversed(pinned.items()))


def pinned_tools(window: Window, policy: Policy, held: Mapping[Turn, str]) -> list[str]:
    """The tools whose turns nothing but `last-tool-result` holds."""
    found = pins(window, policy).items()
    return distinct(tool for turn, tools in found if held.get(turn) == PINS for tool in tools)


def open_turn(window: Window) -> list[Turn]:
    """Under manual thinking, the last user message without results and the steps since."""
    return _since_request(window) if window.manual_thinking else []


def guarded_turn(window: Window) -> list[Turn]:
    """The open turn, also if it only looks like manual thinking: its first step alone has any.

    A caller may not have said how its model thinks, and keeping that step suits either way.
    """
    turns = _since_request(window)
    steps = (turn for turn in turns if turn.speaker == "model")
    thinks = [any(piece.is_thinking for piece in step.pieces) for step in steps]
    return turns if window.manual_thinking or (any(thinks[:1]) and not any(thinks[1:])) else []


def _since_request(window: Window) -> list[Turn]:
    if not window.format.signs_prefix:
        return []
    turns = [turn for turn in window.turns if turn.speaker not in ("system", "orphan")]
    starts = (
        index
        for index, turn in enumerate(turns)
        if turn.speaker != "model" and all(p.kind != "result" for p in turn.pieces[0].entry.parts)
    )
    return turns[max(starts, default=0) :]
