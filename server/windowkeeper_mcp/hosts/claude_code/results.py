"""What becomes of a tool result before it is first sent. Pure."""

from __future__ import annotations

from dataclasses import replace
from fnmatch import fnmatchcase

from windowkeeper.elide.shorten import shorten
from windowkeeper.savings import NEVER_SENT_WHOLE
from windowkeeper.window.pieces import Piece
from windowkeeper.window.policy import Policy
from windowkeeper.window.revision import Revision, revise
from windowkeeper.window.strategies.arrival import arrival_edits, reads_file, text_edit
from windowkeeper.window.window import Window
from windowkeeper_mcp.hosts.claude_code.compaction import KEPT_TOOLS
from windowkeeper_mcp.hosts.claude_code.names import TOOL_PREFIX

BULKY_CHARS = 1000  # less than any of the host's previews
HUGE_RESULT_TOKENS = 2000  # the excerpt that stands in for the host's preview
EXACT_TOOLS = ["Read", "Edit", "Write", "NotebookEdit", *KEPT_TOOLS]


def may_shorten(window: Window, policy: Policy, call: Piece) -> bool:
    tool = call.tool or ""
    if tool.startswith(TOOL_PREFIX) or window.folder.replace("\\", "\\\\") in call.part.text:
        return False  # the model is following a marker
    return not any(fnmatchcase(tool, glob) for glob in [*EXACT_TOOLS, *policy.keep_tools])


def folded(
    window: Window, policy: Policy, call: Piece, result: Piece, against_earlier: bool
) -> Revision | None:
    """The result less its repetition. A file stays exact."""
    if reads_file(call.tool, call.part.text):
        return None
    if not (edit := arrival_edits(window, against_earlier).get(result.number)):
        return None
    return revise(window, policy, edits={**window.edits, result.number: edit})


def excerpted(window: Window, policy: Policy, call: Piece, result: Piece) -> Revision:
    """The start of a source file. Of all else, an excerpt with the errors and the ending."""
    text, arguments = result.part.text, call.part.text
    is_source = reads_file(call.tool, arguments) and result.outline.kind in ("code", "diff")
    path = window.folder + result.file
    edit = text_edit(result, shorten(text, HUGE_RESULT_TOKENS, path, arguments, is_source))
    revision = revise(window, policy, edits={**window.edits, result.number: edit})
    return replace(revision, note=NEVER_SENT_WHOLE)
