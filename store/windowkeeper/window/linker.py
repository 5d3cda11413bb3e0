"""Placing new messages: which turn each part is in, and which call each result answers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from operator import attrgetter

from windowkeeper.formats.base import Format, Part
from windowkeeper.tokens import count_tokens
from windowkeeper.window.names import tool_name
from windowkeeper.window.pieces import Entry, Piece
from windowkeeper.window.turns import is_users_own


class Linker:
    """Turns messages, one after another, into pieces that continue a window's."""

    def __init__(
        self,
        format: Format,
        pieces: Sequence[Piece],
        last_number: int,
        name_of_stored_call: Callable[[str], str | None],
        ends_in_gap: bool = False,
    ) -> None:
        self._format = format
        self._name_of_stored_call = name_of_stored_call
        self.last_number = last_number
        self._latest_calls: dict[str | None, Piece] = {}  # by id
        self._open: dict[int, Piece] = {}
        self._open_by_id: defaultdict[str | None, set[int]] = defaultdict(set)
        self._answered: set[int] = set()
        self._step_ends: dict[int, int] = {}
        self._step: int | None = None  # the latest model step
        self._spoken: int | None = None  # the latest turn that is not a system message
        self._references: set[int] = set()  # open calls of which we have only an item's id
        self._waiting: set[int] = set()  # hosted calls that the provider is still running
        for piece in pieces:
            self._note(piece)
        # Where the last thing said has left, the next step does not continue the one before it.
        self._last = None if ends_in_gap else max(pieces, key=attrgetter("number"), default=None)

    def link(self, entry: Entry) -> list[Piece]:
        """The pieces of a message. A blank part, which providers refuse, makes none."""
        pieces: list[Piece] = []
        for index in _results_first(entry.parts):
            part = entry.parts[index]
            if part.kind == "blank":
                continue
            number = self.last_number = self.last_number + 1
            tokens = piece_tokens(part, is_first=not pieces)
            piece = Piece(entry, index, number, tokens, number, number, tool=part.name)
            pieces.append(self._place(piece, pieces))
            self._last = pieces[-1]
            self._note(self._last)
        return pieces

    def _place(self, piece: Piece, siblings: list[Piece]) -> Piece:
        part, last = piece.part, self._last
        if piece.by_model:
            joins = last and last.by_model and (siblings or self._format.joins_model_messages)
            piece = replace(piece, turn=last.turn) if last and joins else piece
            if self._waiting:
                # No notice may stand among the steps that a hosted call waits through.
                piece = replace(piece, bond=self._open[min(self._waiting)].turn)
            return self._place_hosted(piece) if part.kind == "result" else piece
        if part.stands_alone:
            return piece
        if part.clears:  # it is about the turn before it, and stays or goes with that
            return replace(piece, turn=self._spoken or piece.turn)
        if part.kind == "result":
            return self._place_result(piece)
        paired = next((s for s in reversed(siblings) if s.call is not None), None)
        if paired and not any(p.text and is_users_own(p) for p in piece.entry.parts):
            # A reminder or a picture that comes with results is part of their turn.
            anchor = paired.anchor if part.media else piece.anchor
            return replace(piece, turn=paired.turn, anchor=anchor)
        said = next((s for s in siblings if s.part.kind != "result"), None)
        return replace(piece, turn=said.turn) if said else piece

    def _place_hosted(self, piece: Piece) -> Piece:
        call = self._latest_calls.get(piece.part.call_id)
        if call is None:
            return replace(piece, call=piece.turn)  # it is the model's own, and goes with its step
        name = tool_name(piece.part, lambda: call.tool)
        return replace(piece, call=call.number, bond=call.turn, tool=name)

    def _place_result(self, piece: Piece) -> Piece:
        part = piece.part
        call = self._open_call(part)
        if call is None and part.may_repeat and part.call_id:
            call = self._latest_calls.get(part.call_id)
        if call is None:
            return replace(piece, tool=tool_name(part, lambda: self._name_of_call(part.call_id)))
        name = tool_name(part, lambda: call.tool)
        piece = replace(piece, turn=call.turn, call=call.number, tool=name)
        if not self._format.results_follow_calls:
            return piece
        if call.number in self._answered:
            # A tool that is still running may send more results. They go with the latest step.
            step = self._step or call.turn
            return replace(piece, bond=step, anchor=self._step_ends[step])
        return replace(piece, anchor=self._step_ends[call.turn])

    def _open_call(self, result: Part) -> Piece | None:
        """The first call that fits, in the nearest step that has one. Ids may repeat or lack."""

        def fits(call: Part) -> bool:
            if call.is_reference or result.is_reference:
                return not (result.call_id or call.hosted)
            if call.call_id and result.call_id:
                return call.call_id == result.call_id
            return call.name == result.name if result.name else call.call_id == result.call_id

        numbers: Iterable[int] = self._open
        if result.call_id:
            numbers = sorted(self._open_by_id[result.call_id] | self._open_by_id[None])
        fitting = [self._open[number] for number in numbers if fits(self._open[number].part)]
        fitting = fitting or [self._open[number] for number in sorted(self._references)]
        return next((call for call in fitting if call.turn == fitting[-1].turn), None)

    def _name_of_call(self, call_id: str | None) -> str | None:
        if call_id is None:
            return None
        call = self._latest_calls.get(call_id)
        return call.tool if call else self._name_of_stored_call(call_id)

    def _note(self, piece: Piece) -> None:
        part = piece.part
        if part.kind != "system":
            self._spoken = piece.turn
        if piece.by_model:
            self._step, self._step_ends[piece.turn] = piece.turn, piece.number
        if part.kind == "call":
            self._latest_calls[part.call_id] = self._open[piece.number] = piece
            self._open_by_id[part.call_id].add(piece.number)
            if part.is_reference:
                self._references.add(piece.number)
            if part.hosted:
                self._waiting.add(piece.number)
        elif part.kind == "user":
            self._waiting.clear()
        elif piece.call is not None:
            self._answered.add(piece.call)
            self._waiting.discard(piece.call)
            self._references.discard(piece.call)
            if not part.running and (call := self._open.pop(piece.call, None)):
                self._open_by_id[call.part.call_id].discard(call.number)


def piece_tokens(part: Part, is_first: bool) -> int:
    if part.clears:
        return 0  # the window counts it, for the one request in which it is shown
    tokens = count_tokens(part.text) + part.unseen_tokens + sum(m.tokens for m in part.media)
    if part.kind == "call":
        return tokens + count_tokens(part.name or "")
    return tokens if is_first or part.kind == "result" else tokens + 1  # for the joint


def _results_first(parts: list[Part]) -> list[int]:
    """Providers want a user message's results before its text."""
    indexes = list(range(len(parts)))
    results = {i for i in indexes if parts[i].kind == "result" and not parts[i].hosted}
    if not results:
        return indexes
    first = min(results)
    return sorted(indexes, key=lambda i: i not in results and (i < first or not parts[i].media))
