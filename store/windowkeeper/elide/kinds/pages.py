"""Accessibility snapshots and HTML: what can be read or acted on, without the scaffolding."""

from __future__ import annotations

import re
from collections.abc import Sequence

from windowkeeper.elide.kinds.shape import NOISE, NOTABLE, PLAIN, Shape, parents_by_indent, share

_NODE = re.compile(
    r"\s*(?:\[\w+\] \w+(?: ['\"]|$|, )|- \w+.*\[ref=|uid=\w+ \w|StaticText |- (?:text|/url):)"
)
_TAG = re.compile(r"\s*</?[a-zA-Z!][^>]*>")
_DOCUMENT = re.compile(r"(?i)\s*<(?:!doctype html|html)")
_PLACE = re.compile(r"(?i)\W*(?:current |page )(?:url|title):|\s*RootWebArea|.*<title>")
_CONTROL = re.compile(
    r"\b(?:button|link|textbox|searchbox|combobox|checkbox|radio|menuitem|tab|option|heading"
    r"|alert|dialog) ['\"][^'\"]|<(?:a|button|input|select|textarea|form|h[1-3])\b"
)
_WORDS = re.compile(r"""['"][^'"\s]|(?:text|/url|\]): \S""")
_WRAPPER = re.compile(
    r"\s*(?:(?:- |\[\w+\] |uid=\w+ )generic\b[^'\"]*|<(?:div|span)(?: class=\"[^\"]*\")?>)"
)
_MARKUP = re.compile(r"<[^<>]*>")
_HIDDEN = re.compile(r"<(/?)(?:script|style|svg)\b")


def shape(lines: Sequence[str]) -> Shape | None:
    is_html = bool(_DOCUMENT.match(lines[0])) or (
        share(_TAG, lines) > 0.4 and any("</" in line for line in lines)
    )
    if not is_html and share(_NODE, lines) < 0.4:
        return None
    weights = []
    hidden = False
    for line in lines:
        was_hidden = hidden
        for closing in _HIDDEN.findall(line) if is_html else ():
            hidden = not closing
        if _PLACE.match(line) or _CONTROL.search(line):
            weights.append(NOTABLE)
        elif hidden or was_hidden or (is_html and _HIDDEN.search(line)):
            weights.append(NOISE / 3)
        else:
            says = _MARKUP.sub("", line).strip() if is_html else _WORDS.search(line)
            weights.append(PLAIN if says else NOISE / 3)
    parents = parents_by_indent(lines)
    # A nameless wrapper may go unshown if it is a first child: no other line can take its place.
    is_passed = [
        parents[i] == i - 1 and bool(_WRAPPER.fullmatch(line)) for i, line in enumerate(lines)
    ]
    for index, parent in enumerate(parents):
        if parent >= 0 and is_passed[parent]:
            parents[index] = parents[parent]
    return Shape("page", weights, parents)
