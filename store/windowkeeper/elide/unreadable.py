"""What no model can read: base64, and the frames of progress that a terminal would overwrite."""

from __future__ import annotations

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from windowkeeper.elide.layout import JSON_START
from windowkeeper.elide.marker import markers_in

SHORTEST = 200  # characters that are worth a marker
QUOTABLE = 2000  # characters that a model could copy into an edit or a call
NARROWEST = 60  # characters in a line of wrapped base64

_ALPHABET = (string.ascii_letters + string.digits + "+/_-\\").encode()
_AS_ONE_LETTER = bytes(ord("a" if byte in _ALPHABET else " ") for byte in range(256))
_RUN = re.compile(r"(?:[A-Za-z0-9+/_-]++|\\/|\\u002[BF])++(?:=|\\u003d){0,2}", re.I | re.A)
_ESCAPE = re.compile(r"\\(?:/|u00..)")
_OTHER_ESCAPES = re.compile(r"(?:\\[^/])++")
_WRAP = re.compile(r"(?:\r?\n|(?:\\r)?\\n) *+(?:\d++[\t→] *+)?")
_LINE_END = re.compile(r"\r?\n|\Z")
# A model passes these on as they are: a cursor, a credential, a part of an address.
_PASSED_ON = re.compile(
    r"(?i)(?:(?:token|cursor|next|bearer|key|secret|signature|continu)\w*\W{1,6}"
    r"|://[^\s\"',]*|\.)\Z"
)

_RETURN = re.compile(r"\r(?!\r*+\n)|\x08++|\x1b\[\d*[DG]|(?P<up>\x1b(?:\[\d*[AF]|M))")
_MOVE = re.compile(rf"{_RETURN.pattern}|(?P<feed>\n)")
# The same in a JSON string, whose quotes are then like the ends of lines.
_ESCAPED_MOVE = re.compile(
    r'\\r(?!(?:\\r)*+(?:\\n|"))|(?:\\b)++|\\u001[bB]\[\d*[DG]|(?P<up>\\u001[bB]\[\d*[AF])'
    r'|(?P<feed>\\n|")|(?P<other>\\.)'
)
_CONTROL = re.compile(r"(?:\x1b|\\u001[bB])\[[0-9;?]*[A-Za-z]|\\u[0-9a-f]{4}|\\[rnb]")
_PROGRESS = re.compile(
    r"\d ?%|(?<![\d/])\d+ ?/ ?\d+(?![\d/])|[\u2580-\u259f\u2800-\u28ff━]|[=#]{3}|B/s"
)
_MARKED = re.compile(" of (?:base64|overwritten progress)")
_WORD = re.compile(r"[^\W\d_]{3,}")


class Stretch(NamedTuple):
    start: int
    end: int
    what: str


class _Frame(NamedTuple):
    start: int
    text: str


def unreadable(text: str, is_file: bool = False) -> list[Stretch]:
    """In order. A file loses only what is too long to quote, since an edit may need the rest."""
    found: list[Stretch] = []
    if len(text) < SHORTEST:
        return found
    for stretch in sorted([*_base64(text), *_overwritten(text)]):
        is_long = stretch.end - stretch.start >= (QUOTABLE if is_file else SHORTEST)
        if is_long and (not found or found[-1].end < stretch.start):
            found.append(stretch)
    return found


def has_unreadable(text: str) -> bool:
    """Whether `shorten` would take something from this text, however much room it had."""
    return bool(unreadable(text))


def has_lost_unreadable(excerpt: str) -> bool:
    return any(_MARKED.search(marker) for marker in markers_in(excerpt))


def _base64(text: str) -> Iterator[Stretch]:
    # Searching bytes is many times faster than a pattern, and most texts have no long run.
    letters, end = text.encode("ascii", "replace").translate(_AS_ONE_LETTER), 0
    while (at := letters.find(b"a" * NARROWEST, end)) >= 0:
        start = escapes.end() if (escapes := _OTHER_ESCAPES.match(text, at)) else at
        end = run.end() if (run := _RUN.match(text, start)) else start + 1
        end = _past_wrapped_lines(text, start, end)
        if end - start >= SHORTEST and _is_blob(text[max(0, start - 500) : start], text[start:end]):
            if text[start - 1 : start] in "\n" and (line_end := _LINE_END.match(text, end)):
                end = line_end.end()
            yield Stretch(start, end, "base64")


def _past_wrapped_lines(text: str, start: int, end: int) -> int:
    """Lines of one width go on from the first, and a shorter one may end them."""
    width = len(_ESCAPE.sub("/", text[start:end]))
    is_wrapped = False
    while width >= NARROWEST and not text.endswith("=", 0, end):
        wrap = _WRAP.match(text, end)
        if not (line := wrap and _RUN.match(text, wrap.end())):
            break
        size = len(_ESCAPE.sub("/", line[0]))
        if size != width:
            is_word = line[0].isalpha() or line[0].islower()
            is_last = size < width and size % 4 == 0 and (line[0].endswith("=") or not is_word)
            return line.end() if is_wrapped and is_last else end
        end, is_wrapped = line.end(), True
    return end


def _is_blob(before: str, run: str) -> bool:
    """Base64 has about as many capitals as small letters. Hashes, paths and genes do not."""
    if before.endswith(";base64,"):
        return True
    if len(run) < QUOTABLE and (run.startswith("eyJhbG") or _PASSED_ON.search(before)):
        return False
    sample = run[:: len(run) // 500 | 1]
    capitals, small = sum(map(str.isupper, sample)), sum(map(str.islower, sample))
    return capitals > len(sample) / 5 and small > 0 and not sample.isalpha()


def _overwritten(text: str) -> Iterator[Stretch]:
    if any(code in text for code in "\r\b\x1b") and _RETURN.search(text):
        yield from _runs_of_frames(text, _MOVE)
    elif JSON_START.match(text) and (
        text.count("\\r") > text.count("\\r\\n") or "\\b\\b" in text or "\\u001" in text
    ):
        yield from _runs_of_frames(text, _ESCAPED_MOVE)


def _runs_of_frames(text: str, moves: re.Pattern[str]) -> Iterator[Stretch]:
    """An overwritten frame leaves if it shows progress, or a later one has the same words.

    So a message that a bar painted over stays, as do lines that merely end in a carriage return.
    """
    frames, covered = _frames(text, moves)
    wording = [tuple(_WORD.findall(frame.text)) for frame in frames]
    latest = {words: index for index, words in enumerate(wording) if frames[index].text}
    may_be_lines = moves is _MOVE and "\n" not in text.rstrip() and not text.startswith("\r")
    start = None
    for index, frame in enumerate(frames):
        signs = latest.get(wording[index], 0) > index, bool(_PROGRESS.search(frame.text))
        if index in covered and (not frame.text or (all if may_be_lines else any)(signs)):
            start = frame.start if start is None else start
        elif start is not None and frame.text:
            yield Stretch(start, frame.start, "overwritten progress")
            start = None


def _frames(text: str, moves: re.Pattern[str]) -> tuple[list[_Frame], set[int]]:
    """What is written between moves of the cursor, and the frames that it comes back over."""
    frames: list[_Frame] = []
    covered: set[int] = set()
    above: list[int] = []  # the frame that ends each line so far
    start = 0
    for move in moves.finditer(text):
        if move.lastgroup == "other":
            continue
        if move["feed"]:
            above.append(len(frames))
        else:
            covered.add(len(frames))
        if move["up"]:
            lines = int(re.sub(r".*\[|\D", "", move["up"])[:4] or 1) or 1
            covered.update(above[-lines:])
            del above[-lines:]
        frames.append(_frame(text, start, move.start()))
        start = move.end()
    frames.append(_frame(text, start, len(text)))
    while frames and not frames[-1].text:  # nothing was written over the last one
        frames.pop()
    return frames, covered - {len(frames) - 1}


def _frame(text: str, start: int, end: int) -> _Frame:
    return _Frame(start, _CONTROL.sub("", text[start:end]).strip())
