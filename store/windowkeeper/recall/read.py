"""`read_elided`: the original behind a marker, a page at a time."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from windowkeeper.elide.marker import Span, counted, marker, parse_span
from windowkeeper.errors import InputError, NotFoundError
from windowkeeper.formats.media import SUFFIXES
from windowkeeper.ledger.database import Connection
from windowkeeper.ledger.originals import Originals
from windowkeeper.ledger.store import Store
from windowkeeper.tokens import head

PAGE_CHARACTERS = 24_000
PAGE_TOKENS = 8_000
PAGE_LINES = 1_900  # opencode cuts a result at 2,000
SMALLEST_PAGE = 1_000  # bytes
REST_BYTES = 100  # of the marker that ends a page, without its path
MATCH_CONTEXT = 300  # characters on each side of a match in a long line
MATCHES_IN_A_LINE = 5
_CURSOR = re.compile(r"(\d{1,12}):(\d{1,12})")


@dataclass(frozen=True)
class Page:
    text: str
    cursor: str | None = None  # for the next page
    rest: str = ""  # a marker for what did not fit
    media: bytes | None = None  # the file, if it is not text
    mime: str | None = None

    def __str__(self) -> str:
        """The page as a model should see it."""
        joint = "\n" if self.rest and not self.text.endswith("\n") else ""
        return self.text + joint + self.rest


def read_elided(
    store: Store,
    path: str,
    pattern: str | None,
    cursor: str | None,
    within: str | None,
    max_bytes: int | None = None,
) -> Page:
    span = parse_span(path)
    room = _room(span, max_bytes)
    with store.reading() as db:
        originals, name = _file_at(store, db, span.path, within)
        if not name.endswith(".txt"):
            return _media(originals, name)
        first, last = _range(originals, name, span)
        start, column = _resume(cursor, first, last)
        lines = _lines(originals, name, start, last)
        lines = _matches(lines, pattern) if pattern else lines
        return _page(lines, column, Span(span.path, first, last), room, searching=bool(pattern))


def read_whole(store: Store, path: str, pattern: str | None) -> str | bytes:
    """All of a span, or all its matches, unpaged. A file that is not text comes as bytes."""
    span = parse_span(path)
    with store.reading() as db:
        originals, name = Originals.at(db, store.home, span.path)
        if not name.endswith(".txt"):
            return _media(originals, name).media or b""
        lines = _lines(originals, name, *_range(originals, name, span))
        text = io.StringIO(newline="")
        text.writelines(line for _, line in (_matches(lines, pattern) if pattern else lines))
        return text.getvalue()


def _room(span: Span, max_bytes: int | None) -> int | None:
    """The bytes that are left for a page's text."""
    if max_bytes is None:
        return None
    reserved = REST_BYTES + len(span.path.encode(errors="replace"))
    least = max(SMALLEST_PAGE, 2 * reserved)
    if type(max_bytes) is not int or max_bytes < least:
        raise InputError(f"max_bytes is {max_bytes!r:.60}; allowed: a whole number, from {least}")
    return max_bytes - reserved


def _file_at(store: Store, db: Connection, path: str, within: str | None) -> tuple[Originals, str]:
    """With `within`, the error does not even tell whether another conversation has that file."""
    if within is None:
        return Originals.at(db, store.home, path)
    with suppress(NotFoundError):
        originals, name = Originals.at(db, store.home, path)
        if originals.row.name == within:
            return originals, name
    raise NotFoundError(
        f"{path!r:.300} is not a file of this conversation: give the path as a marker shows it"
    )


def _media(originals: Originals, name: str) -> Page:
    mime = next((m for m, suffix in SUFFIXES.items() if name.endswith(f".{suffix}")), None)
    content = b"".join(chunk for _, chunk in originals.read(name))
    text = f"{originals.path(name)} holds {len(content):,} bytes of {mime or 'data'}"
    return Page(text, media=content, mime=mime)


def _range(originals: Originals, name: str, span: Span) -> tuple[int, int]:
    total = chunk.last_line if (chunk := originals.last_chunk(name)) else 0
    first, last = (1, total) if span.first is None else (span.first, span.last or 0)
    if not 1 <= first <= last <= total:
        raise InputError(f"{span} is out of range: the file has lines 1 to {total}")
    return first, last


def _resume(cursor: str | None, first: int, last: int) -> tuple[int, int]:
    match = _CURSOR.fullmatch(cursor or f"{first}:0")
    if not match or not first <= int(match[1]) <= last:
        raise InputError(
            f"cursor is {cursor!r:.60}; allowed: one from an earlier page of this span"
        )
    return int(match[1]), int(match[2])


def _lines(originals: Originals, name: str, first: int, last: int) -> Iterator[tuple[int, str]]:
    for index, (start, content) in enumerate(originals.read(name, first)):
        if index == 0 and start > first:
            raise NotFoundError(f'line {first} was erased under retention="discard"')
        for number, line in enumerate(io.BytesIO(content), start):
            if number > last:
                return
            if number >= first:
                yield number, line.decode(errors="replace")  # an attached text may not be UTF-8


def _matches(lines: Iterator[tuple[int, str]], pattern: str) -> Iterator[tuple[int, str]]:
    import re2  # linear time, whatever the pattern

    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern, options)
    except (re2.error, UnicodeError) as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error, re2.error) else error
        raise InputError(f"pattern {pattern!r:.100} is no regular expression: {reason}") from None
    for number, line in lines:
        line = line.rstrip("\r\n")
        if compiled.search(line):
            is_short = len(line) <= 3 * MATCH_CONTEXT
            shown = line if is_short else _surroundings(line, compiled.finditer(line))
            yield number, f"{number}:{shown}\n"


def _surroundings(line: str, matches: Iterator[re.Match[str]]) -> str:
    """The stretches of a long line around its first matches."""
    stretches: list[str] = []
    end = 0
    for match in matches:
        if stretches and match.end() <= end:
            continue
        if len(stretches) == MATCHES_IN_A_LINE:
            return "".join(stretches) + "… (and more matches)"
        start = max(end, match.start() - MATCH_CONTEXT)
        stretches.append("…" * (start > end) + line[start : start + 3 * MATCH_CONTEXT])
        end = start + 3 * MATCH_CONTEXT
    return "".join(stretches) + "…" * (end < len(line))


def _page(
    lines: Iterator[tuple[int, str]], column: int, span: Span, room: int | None, searching: bool
) -> Page:
    taken: list[tuple[int, str]] = []
    size = 0
    for number, line in lines:
        start = 0 if taken else column
        taken.append((number, line[start : start + PAGE_CHARACTERS + 1]))
        if (size := size + len(taken[-1][1])) > PAGE_CHARACTERS or len(taken) > PAGE_LINES:
            break
    text = "".join(line for _, line in taken)
    fits = "".join(line for _, line in taken[:PAGE_LINES])[:PAGE_CHARACTERS]
    fits = head(fits.encode()[:room].decode(errors="ignore"), PAGE_TOKENS)
    if fits == text:
        return Page(text or (f"no line of {span} matches" if searching else ""))
    if whole_lines := fits.count("\n"):
        fits, number, column = fits[: fits.rindex("\n") + 1], taken[whole_lines][0], 0
    else:
        number, column = taken[0][0], column + len(fits)
    cursor = f"{number}:{column}"
    what = "more matches" if searching else counted((span.last or 0) - number + 1, "more line")
    rest = marker(f'{what}; pass cursor "{cursor}"', Span(span.path, number, span.last))
    return Page(fits, cursor, rest)
