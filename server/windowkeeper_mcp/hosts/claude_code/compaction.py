"""The cut that stands in for Claude Code's summary. Pure."""

from __future__ import annotations

import re
from dataclasses import replace

from windowkeeper.elide.words import words
from windowkeeper.mirroring import REMINDER
from windowkeeper.tokens import count_tokens
from windowkeeper.window import holds
from windowkeeper.window.archive import media_markers
from windowkeeper.window.pieces import Edit
from windowkeeper.window.policy import Distill
from windowkeeper.window.revision import Revision, revise, without_thinking
from windowkeeper.window.strategies.distill import distill
from windowkeeper.window.turns import Turn
from windowkeeper.window.window import Window
from windowkeeper_mcp.hosts.claude_code.history import RELAYED, fits_a_row

SHRINKS_BY = 3  # the host gives up on compactions that leave its window nearly full
QUESTION = "AskUserQuestion"
KEPT_TOOLS = ["ExitPlanMode", QUESTION, "Skill"]
OPEN_MESSAGES = 3  # notifications since the last request: one of them may be the task in hand
_SUMMARY = "This session is being continued from a previous conversation"
_REFUSAL = re.compile(r"The user doesn't want to proceed with this tool use.{,200}the user said:")
_ONLY_MARKERS = re.compile(r"(?:\[\.\.\. [^\n]*\]\n?)+")
_ECHO = re.compile(  # of /compact itself, in each of the forms that the host gives it
    rf"(?:{re.escape(RELAYED)})?/compact(?:\s|$)"
    r"|<command-name>/compact<|<local-command-caveat>|<local-command-stdout>Compacted"
)


def cut(window: Window, policy: Distill, focus: str = "") -> Revision | None:
    """A window within the budget, or None if that would cost any of the user's words."""
    unfit = {turn for turn in window.turns if not all(map(fits_a_row, turn.pieces))}
    spent = _spent_host_text(window) | _spent_steps(window, policy, focus)
    swept = revise(window, policy, unfit | spent, notice_room=0)
    start = _refusals_as_answers(_without_media(without_thinking(swept.after, policy)))
    made = distill(start, policy, cold=False, focus=focus) or Revision(start, start)
    as_stored = [window.by_number[piece.number] for piece in made.after.pieces]
    after = _without_media(replace(made.after, pieces=as_stored))
    said = [turn for turn in start.turns if turn.speaker == "user" or _is_summary(turn)]
    pieces = [p for turn in [*said, *holds.kept_tool(start, policy)] for p in turn.pieces]
    if after.size > policy.budget_tokens or any(
        p.number not in after.by_number or (not p.part.media and after.text_of(p) != p.part.text)
        for p in pieces
    ):
        return None
    return replace(
        made, before=window, after=after, dropped=swept.dropped + made.dropped, note=None
    )


def _spent_host_text(window: Window) -> set[Turn]:
    """What the host wrote and the model has seen. It sends its standing reminders again itself."""
    step = window.last_model_piece
    echoes = {turn for turn in window.turns if _ECHO.match(_text(turn))}
    spent = []
    recent: list[Turn] = []
    for turn in window.turns:
        if turn in echoes:
            continue
        if turn.speaker == "user":
            recent = []
        elif turn.speaker == "host" and step and turn.number < step.number:
            spent.append(turn)
            if _text(turn).startswith(RELAYED) or not _text(turn).startswith(REMINDER):
                recent.append(turn)
    kept = recent[-OPEN_MESSAGES:]
    return echoes | {turn for turn in spent if turn not in kept and not _is_summary(turn)}


def _spent_steps(window: Window, policy: Distill, focus: str) -> set[Turn]:
    """Steps that an earlier cut left only markers of. Each is cheap, so they would pile up."""
    held, wanted = holds.held_turns(window, policy), words(focus)
    return {
        turn
        for turn in window.turns
        if turn.results
        and turn not in held
        and all(
            p.number in window.edits
            and _ONLY_MARKERS.fullmatch(window.text_of(p))
            and p.words.isdisjoint(wanted)
            for p in turn.results
        )
    }


def _refusals_as_answers(window: Window) -> Window:
    """What the user types on refusing a call is in its result, so that is held like an answer."""
    refused = {p.call for p in window.pieces if p.call and _REFUSAL.match(p.part.text)}
    pieces = [replace(p, tool=QUESTION) if p.number in refused else p for p in window.pieces]
    return replace(window, pieces=pieces)


def _without_media(window: Window) -> Window:
    """A row that a mod builds holds only text."""
    edits = dict(window.edits)
    for piece in window.pieces:
        if piece.part.media and (piece.number not in edits or edits[piece.number].keeps_media):
            lines = [window.text_of(piece), *media_markers(piece, window.folder)]
            text = "\n".join(filter(None, lines))
            edits[piece.number] = Edit(text, count_tokens(text))
    return replace(window, edits=edits)


def _is_summary(turn: Turn) -> bool:
    return turn.speaker == "host" and _text(turn).startswith(_SUMMARY)


def _text(turn: Turn) -> str:
    first = turn.pieces[0].part
    return first.text.lstrip() if first.kind == "user" else ""
