"""Fills in the templates. They escape everything, so conversation text stays text."""

from __future__ import annotations

import sys

from jinja2 import Environment, PackageLoader, StrictUndefined

from windowkeeper import WindowKeeper
from windowkeeper.elide.marker import counted
from windowkeeper.savings import METHOD
from windowkeeper_mcp.report import chart
from windowkeeper_mcp.report.figures import figures

REASONS = {
    "system": "system and developer messages",
    "current-request": "the latest thing that the user said",
    "user-words": "what the user said, and the final answers to it",
    "kept-tool": "turns of the tools in keep_tools",
    "unresolved-call": "calls whose results had not come",
    "recent": "the last keep_recent_turns",
    "last-tool-result": "a tool's latest result since the current request",
    "provider": "what the provider's format needs",
}

_templates = Environment(
    loader=PackageLoader("windowkeeper_mcp.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"n": "{:,}".format, "counted": counted}
_templates.globals |= {"figures": figures, "method": METHOD, "reasons": REASONS, "frame": chart}


def conversation_page(keeper: WindowKeeper, conversation: str) -> str:
    explanation = keeper.explain(conversation)
    page = _templates.get_template("conversation.html")
    return page.render(vars(explanation), chart=chart.chart(explanation))


def overview_page(keeper: WindowKeeper) -> str:
    with keeper.store.reading():  # both answers see the same conversations
        listed, stats = keeper.list_conversations(limit=sys.maxsize - 1), keeper.stats()
    page = _templates.get_template("overview.html")
    return page.render(conversations=listed.conversations, stats=stats)
