"""Anthropic's citations, which name their source by its place among all those in the request.

When a source leaves the window, the later ones move up. A citation would then be refused, or would
credit another document. A reply was numbered for the window that it answered, which may have been
cut already, so a citation finds its source again by what it quotes.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from windowkeeper.formats.base import Block, Message

# For each type of citation: the type of block that it cites, and its field for that block's place.
CITED = {
    "char_location": ("document", "document_index"),
    "page_location": ("document", "document_index"),
    "content_block_location": ("document", "document_index"),
    "search_result_location": ("search_result", "search_result_index"),
    "web_search_result_location": ("web_search_result", None),
}


class Source(NamedTuple):
    block: Block
    has_kept_place: bool  # nothing ahead of it has been edited


def renumbered(
    messages: list[Message], unedited: list[Block], thinking_is_current: bool
) -> list[Message]:
    """The messages with each citation pointing at its source, or left out if that has gone.

    `unedited` has the blocks ahead of the first edit. With `thinking_is_current`, a reply that
    still has its thinking was written for this very window.
    """
    sources: defaultdict[str, list[Source]] = defaultdict(list)
    in_place = Counter(found["type"] for found in _sources_in(unedited))
    mended = []
    for message in messages:
        blocks = message.get("content")
        if not isinstance(blocks, list):
            mended.append(message)
            continue
        has_thinking = any(block["type"].endswith("thinking") for block in blocks)
        is_current = thinking_is_current and has_thinking
        content = []
        for block in blocks:
            for found in _sources_in(block):
                earlier = sources[found["type"]]
                earlier.append(Source(found, len(earlier) < in_place[found["type"]]))
            cites = isinstance(block.get("citations"), list)
            content.append(_mended(block, sources, is_current) if cites else block)
        mended.append(message if content == blocks else {**message, "content": content})
    return mended


def _sources_in(content: Any) -> Iterator[Block]:
    if isinstance(content, list):
        for block in content:
            yield from _sources_in(block)
    elif isinstance(content, dict):
        if content.get("type") in ("document", "search_result", "web_search_result"):
            yield content
        else:
            yield from _sources_in(content.get("content"))


def _mended(block: Block, sources: defaultdict[str, list[Source]], is_current: bool) -> Block:
    kept = []
    for citation in block["citations"]:
        if not isinstance(citation, dict) or str(citation.get("type")) not in CITED:
            kept.append(citation)
            continue
        source_type, key = CITED[citation["type"]]
        candidates = sources[source_type]
        if key is None:
            if any(source.block.get("url") == citation.get("url") for source in candidates):
                kept.append(citation)
        elif (index := _index(citation, citation.get(key), candidates, is_current)) is not None:
            kept.append({**citation, key: index})
    if block["citations"] and not kept:
        return {key: value for key, value in block.items() if key != "citations"}
    return {**block, "citations": kept}


def _index(citation: Block, given: object, sources: list[Source], is_current: bool) -> int | None:
    for index, source in enumerate(sources):
        if index == given and (source.has_kept_place or is_current):
            return index
    matching = [n for n, source in enumerate(sources) if _is_cited(source.block, citation)]
    return next((n for n in matching if n == given), matching[0] if len(matching) == 1 else None)


def _is_cited(source: Block, citation: Block) -> bool:
    """A PDF's text is not known here, so only a title tells one from another."""
    title = citation.get("document_title") or citation.get("title")
    if (source.get("title") or None) != (title or None):
        return False
    match source:
        case {"source": {"type": "text", "data": str(text)}}:
            return _quotes(citation, [text])
        case {"source": {"type": "content", "content": str(text)}}:
            return _quotes(citation, [text])
        case {"source": {"content": list(blocks)}} | {"content": list(blocks)}:
            is_same_page = citation.get("source") in (None, source.get("source"))
            texts = [str(block.get("text", "")) for block in blocks if isinstance(block, dict)]
            return is_same_page and _quotes(citation, texts)
    return bool(title) and citation["type"] == "page_location"


def _quotes(citation: Block, texts: list[str]) -> bool:
    """White space aside, since the API trims what it quotes."""
    return "".join(str(citation.get("cited_text")).split()) in "".join("".join(texts).split())
