"""Fills in the templates. They escape everything, so conversation text stays text."""

from __future__ import annotations

import sys

from jinja2 import Environment, PackageLoader, StrictUndefined

from windowkeeper import Stats, WindowKeeper, counted
from windowkeeper_mcp.report import chart
from windowkeeper_mcp.report.figures import figures

REASONS = {
    "system": "system and developer messages",
    "current-request": "the latest thing that the user said",
    "user-words": "what the user said, and the final answers to it",
    "kept-tool": "turns of the tools in keep_tools",
    "rewritten": "messages of the user's that the caller had changed in place",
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
_templates.globals |= {
    "figures": figures,
    "method": Stats.method,
    "reasons": REASONS,
    "frame": chart,
}


def conversation_page(keeper: WindowKeeper, conversation: str) -> str:
    explanation = keeper.explain(conversation)
    page = _templates.get_template("conversation.html")
    return page.render(vars(explanation), chart=chart.chart(explanation))


def overview_page(keeper: WindowKeeper) -> str:
    stats, everyone = keeper.stats(), keeper.list_conversations(limit=sys.maxsize - 1)
    # One may have been added between the two answers.
    listed = [one for one in everyone.conversations if one.conversation in stats.conversations]
    page = _templates.get_template("overview.html")
    return page.render(conversations=listed, stats=stats)
