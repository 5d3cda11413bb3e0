"""What a tool's name says about it."""

from __future__ import annotations

import re
from functools import lru_cache

CHANGING = frozenset(
    [
        "add",
        "append",
        "apply",
        "approve",
        "archive",
        "assign",
        "book",
        "buy",
        "cancel",
        "change",
        "charge",
        "close",
        "commit",
        "complete",
        "create",
        "delete",
        "deploy",
        "disable",
        "drop",
        "edit",
        "enable",
        "exchange",
        "forward",
        "insert",
        "install",
        "invite",
        "issue",
        "mail",
        "merge",
        "modify",
        "move",
        "patch",
        "pay",
        "post",
        "publish",
        "push",
        "put",
        "refund",
        "reject",
        "remove",
        "rename",
        "replace",
        "reply",
        "reset",
        "restart",
        "return",
        "revoke",
        "save",
        "scale",
        "schedule",
        "send",
        "set",
        "submit",
        "transfer",
        "update",
        "upload",
        "upsert",
        "write",
    ]
)
LOOKING = frozenset(
    [
        "browse",
        "calculate",
        "calculator",
        "cat",
        "check",
        "count",
        "describe",
        "fetch",
        "find",
        "get",
        "glob",
        "grep",
        "inspect",
        "list",
        "load",
        "log",
        "logs",
        "look",
        "lookup",
        "ls",
        "open",
        "query",
        "read",
        "retrieve",
        "screenshot",
        "search",
        "show",
        "snapshot",
        "status",
        "think",
        "top",
        "view",
        "wait",
    ]
)
NOUNS_TOO = frozenset(["book", "commit", "issue", "mail", "post", "refund", "schedule"])
READING = frozenset(["cat", "get", "load", "open", "read", "show", "view"])
FILE_NOUNS = frozenset(["content", "contents", "file", "files", "lines", "source", "text"])
SHELLS = frozenset(["bash", "cmd", "command", "exec", "powershell", "sh", "shell", "terminal"])
PLANS = frozenset(["checklist", "plan", "todo", "todos"])
ASKING = frozenset(
    ["approval", "ask", "clarification", "clarify", "confirmation", "human", "question"]
)
INSTRUCTIONS = frozenset(["instructions", "skill", "skills"])
AGENTS = frozenset(["agent", "delegate", "subagent", "task"])

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


@lru_cache(maxsize=1024)
def words_of(tool: str | None) -> tuple[str, ...]:
    """The words of its own name, less the prefix that a host gives a server's tools."""
    own = re.split(r"__|[.:/]", tool or "")[-1]
    words = [word.lower() for word in _WORD.findall(own)]
    # Names such as `todowrite` have nothing between their words.
    return tuple(part for word in words for part in re.split("(todos?)", word) if part)


def changes_things(words: tuple[str, ...]) -> bool | None:
    """None if the name does not say. The first verb decides: `get_return` only looks."""
    verbs = [word for word in words if word in CHANGING or word in LOOKING]
    if verbs[1:] and verbs[0] in NOUNS_TOO and verbs[1] in READING | {"list", "search"}:
        return False
    first = next(iter(verbs), None)
    if first is None or "stdin" in words:
        return None
    return first in CHANGING or ("or" in words and not CHANGING.isdisjoint(words))


def reads_files(words: tuple[str, ...]) -> bool:
    is_bare = len(words) == 1 or words[-1:] in (("read",), ("view",), ("cat",))
    return not READING.isdisjoint(words) and (is_bare or not FILE_NOUNS.isdisjoint(words))
