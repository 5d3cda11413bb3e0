"""Source code, with or without line numbers: an outline of its definitions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import islice
from math import ceil

from windowkeeper.elide.kinds.shape import DEFINITION, NOISE, PLAIN, Shape, parents_by_indent, share

SEARCHED = 400  # lines that decide whether a text is code

LINE_NUMBER = re.compile(r" *\d+(?:\t|→|: | ?\| ?|$)")

# Lines that give source code away.
_TELL = re.compile(
    r"func [\w(]|package \w+$|type \w+ (?:struct|interface)|#include |#define |typedef "
    r"|(?:static|void|int|struct) [\w *]+[({]"
    r"|\s*+(?:(?:async )?def \w+\(|class \w+.*:$|from [\w.]+ import |import [\w.]+;?$"
    r"|if err != nil|(?<=\s)[\w, ]+ := "
    r"|(?:pub(?:\(\w+\))? )?(?:async )?fn \w+|impl[ <]|use \w+::|let mut |#\[derive"
    r"|export \w|import .* from |(?:async )?function\b|(?:const|let) [\w{\[].* = "
    r"|(?:public|private|protected) [\w<]|@Override)"
)
_MODIFIER = (
    r"(?:(?:export|default|declare|async|pub(?:\(\w+\))?|public|private|protected|internal|static"
    r"|abstract|final|override|open|unsafe|extern|inline|virtual|sealed|data) )"
)
_CONTROL = r"(?:if|for|while|switch|catch|else|do|return|try|go|defer|match|await|new|case|throw)\b"
# By shape and not by grammar, since a read often starts and ends in the middle of a definition.
_DEFINITION = re.compile(
    rf"\s*+(?:{_MODIFIER}*+(?:def|class|fn|fun|func|function\*?|interface|trait|impl|enum|module"
    r"|(?:struct|union|object|record)(?=[^;(=]*$|[^;]*\{))[ <](?![=:])"
    r"|export (?![{*]|type \{)|type \w++(?:[\[<].*[\]>])? [\w=\[*]|typedef "
    rf"|{_MODIFIER}++[\w<>\[\], ]++\((?!.*;$)|constructor\("
    # A signature with no keyword, as of a method or in C.
    rf"|(?=.*\{{$)(?!{_CONTROL}|.*(?:\bfunc(?:tion)? ?\(|=> \{{$))"
    r"(?:[\w<>\[\],.*&:?]++ ++\**+){0,5}#?\w++(?:<[^()]*>)?\(.*\))"
)
_FILLER = re.compile(r"\s*+(?:[\])};,]*$|//|#|/?\*)")


def without_number(line: str) -> str:
    number = LINE_NUMBER.match(line)
    return line[number.end() :] if number else line


def unnumbered(lines: Sequence[str]) -> list[str] | None:
    """The lines less their numbers, if they have them, as a file tool shows them."""
    if len(lines) < 3 or share(LINE_NUMBER, lines) <= 0.7:
        return None
    numbers = list(map(LINE_NUMBER.match, lines))
    if len({number[0] for number in numbers if number}) < len(lines) / 2:
        return None  # they number something else, such as tests
    return [line[n.end() :] if n else line for line, n in zip(lines, numbers, strict=True)]


def file_shape(lines: Sequence[str]) -> Shape:
    """Of a file that is not source code, and so has no definitions."""
    return Shape("code", [PLAIN] * len(lines), parents_by_indent(lines))


def shape(lines: Sequence[str]) -> Shape | None:
    tells = (line for line in lines[:SEARCHED] if _TELL.match(line, 0, 200))
    enough = max(2, ceil(min(len(lines), SEARCHED) / 30))
    if len(list(islice(tells, enough))) < enough:
        return None
    weights = [
        NOISE if _FILLER.match(line) else DEFINITION if _DEFINITION.match(line, 0, 300) else PLAIN
        for line in lines
    ]
    return Shape("code", weights, parents_by_indent(lines))
