"""All that the report page says of one conversation."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from windowkeeper.accounts import timeline
from windowkeeper.accounts.stats import Account, account
from windowkeeper.elide.layout import lay_out
from windowkeeper.elide.marker import marker
from windowkeeper.errors import NotFoundError
from windowkeeper.ledger import losses, messages, records
from windowkeeper.ledger.conversations import Kind, Row
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.layouts import Layouts, edit_texts, preamble_texts
from windowkeeper.ledger.store import Store
from windowkeeper.recall.listings import Conversation, listed
from windowkeeper.recall.titles import titled

# Characters, so that a browser can open the page. Beyond them, the longest texts lose their ends.
MOST_SAID = 24_000_000
MOST_EXCERPTS = 12_000_000
MOST_PREAMBLES = 2_000_000


class Text(NamedTuple):
    start: str | None  # None once erased
    characters_left: int
    tokens: int


@dataclass(frozen=True)
class Item:
    """A part of the ledger, whose id is its row, or a notice, whose id is below 0."""

    id: int
    kind: str  # a part's, "notice" or "summary"
    text: Text
    starts_in_window: bool = False  # else a stage brings it in
    iteration: int | None = None  # the model call that it came with, or after
    tool: str | None = None
    call: int | None = None  # the item that a result answers
    call_id: str | None = None
    recover_at: str | None = None


@dataclass(frozen=True)
class Explanation:
    conversation: Conversation
    kind: Kind
    account: Account
    moments: list[timeline.Moment]
    stages: list[timeline.Stage]
    items: list[Item]  # in sending order
    excerpts: dict[int, Text]
    preambles: dict[int, Text]


def explain(store: Store, db: Connection, row: Row) -> Explanation:
    window, layouts = store.windows.current(db, row), Layouts(db, row)
    accounted = account(db, store.home, row, layouts)
    record_of = records.by_window(db, row)
    stages = timeline.stages(layouts, row, record_of)
    filed = list(zip(record_of, accounted.records, strict=True))
    preambles = preamble_texts(db, row)
    readable = {n: _readable(body, is_message) for n, _, is_message, body in preambles if body}
    return Explanation(
        listed(titled(db, row)),
        row.kind,
        accounted,
        timeline.moments(layouts, row, window, accounted.calls, filed),
        stages,
        _items(db, row, layouts, window.folder),
        _fitted(edit_texts(db, row), layouts.edit_tokens, MOST_EXCERPTS),
        _fitted(readable, {n: tokens for n, tokens, *_ in preambles}, MOST_PREAMBLES),
    )


def _items(db: Connection, row: Row, layouts: Layouts, folder: str) -> list[Item]:
    tokens = {n: part.tokens for n, part in layouts.parts.items()}
    texts = _fitted(dict(_originals(db, row, layouts)), tokens, MOST_SAID)
    lost = losses.latest(db, row.id, None, folder)
    items = [
        Item(
            *(n, part.kind, texts[n], n == part.number, part.iteration),
            *(part.tool, part.call, part.call_id, lost[n].recover_at if n in lost else None),
        )
        for n, part in layouts.parts.items()
    ]
    items += [
        Item(n, "summary" if notice.has_summary else "notice", Text(notice.text, 0, notice.tokens))
        for n, notice in layouts.notices.items()
    ]
    return sorted(items, key=lambda item: layouts.order(item.id))


def _originals(db: Connection, row: Row, layouts: Layouts) -> Iterator[tuple[int, str]]:
    """A result's lines are those of its file, so that a marker's span fits them."""
    kept = (part for part in layouts.parts.values() if not part.is_erased)
    for _, parts in groupby(kept, attrgetter("message")):
        with suppress(NotFoundError):  # its text was that of a later copy, which has been erased
            for piece in messages.load_pieces(db, row, (part.stored_as for part in parts)):
                text = lay_out(piece.part.text) if piece.part.kind == "result" else piece.part.text
                media = [marker(f"a {item.suffix} file, not shown") for item in piece.part.media]
                yield piece.stored_as, "\n".join(filter(None, [text, *media]))


def _readable(body: str, is_message: bool) -> str:
    content = json.loads(body).get("content") if is_message else None
    return content if isinstance(content, str) else lay_out(body)


def _fitted(texts: Mapping[int, str], tokens: Mapping[int, int], room: int) -> dict[int, Text]:
    """A Text for each key of `tokens`. The longest give way, each to an equal share of the room."""
    fitted = {key: Text(None, 0, size) for key, size in tokens.items()}
    for place, (key, text) in enumerate(sorted(texts.items(), key=lambda pair: len(pair[1]))):
        start = text[: room // (len(texts) - place)]
        fitted[key] = Text(start, len(text) - len(start), tokens[key])
        room -= len(start)
    return fitted
