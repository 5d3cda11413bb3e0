"""Fills in the templates. They escape everything, and the script sets text only as text."""

from __future__ import annotations

import base64
import hashlib
import sys
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from windowkeeper import Conversation, Savings, WindowKeeper, counted
from windowkeeper_mcp.replies import to_json
from windowkeeper_mcp.report.figures import figures, method, not_counted

# They share one scope, and each may use those before it.
SCRIPTS = [
    "basics",
    "dom",
    "story",
    "marking",
    "items",
    "records",
    "chart",
    "window",
    "search",
    "main",
]
HOLDS = {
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
_templates.filters |= {"n": "{:,}".format, "percent": "{:.1%}".format, "counted": counted}
_templates.globals |= {"figures": figures, "method": method}


def conversation_page(keeper: WindowKeeper, conversation: str) -> str:
    explanation = keeper.explain(conversation)
    shown = ("kind", "moments", "stages", "items", "excerpts", "preambles")
    facts = {name: getattr(explanation, name) for name in shown}
    facts |= {"records": explanation.account.records, "holds": HOLDS}
    return _templates.get_template("conversation.html").render(
        conversation=explanation.conversation,
        savings=explanation.account.savings,
        facts=to_json(facts).replace("<", "\\u003c"),  # so that no text can end its element
        script=_script(),
        script_hash=script_hash(),
    )


@cache
def _script() -> str:
    folder = files(__package__) / "script"
    return "\n".join((folder / f"{name}.js").read_text("utf-8") for name in SCRIPTS)


@cache
def script_hash() -> str:
    return base64.b64encode(hashlib.sha256(_script().encode()).digest()).decode()


def overview(keeper: WindowKeeper) -> tuple[str, list[str]]:
    """The page, and the conversations whose pages it links to. Of twins it has the managed one."""
    stats = keeper.stats()
    managed = {
        _session(one): one
        for one in keeper.list_sessions(sys.maxsize, fold="nothing")
        if one.conversation in stats.conversations
    }
    listed = [managed.get(_session(o), o) for o in keeper.list_sessions(sys.maxsize, fold="twins")]
    rows = [(one, stats.conversations.get(one.conversation)) for one in listed]
    rows.sort(key=lambda row: _rank(row[1]))
    page = _templates.get_template("overview.html").render(
        rows=[(*row, keeper.report_path(row[0].conversation).as_uri()) for row in rows],
        savings=stats.total,
        not_counted=not_counted(stats, keeper.unmanaged_calls()),
    )
    return page, [one.conversation for one in listed]


def _session(one: Conversation) -> object:
    return (one.host, one.session, one.agent) if one.session else one.conversation


def _rank(savings: Savings | None) -> tuple[bool, int]:
    """The largest saving first, and last those that were not managed."""
    return savings is None, -(savings.saved + savings.shortened_tokens) if savings else 0
