"""Report pages and the log of failures. They quote conversations, so erasure must reach them."""

from __future__ import annotations

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from windowkeeper.ledger.conversations import Row

FAILURE_LOG = "claude-code-failures.log"  # an error may quote the message that caused it


def path_of(home: Path, conversation: str | None) -> Path:
    """Of a conversation's page, or of the overview."""
    if conversation is None:
        return home / "reports" / "windowkeeper-overview.html"
    words = "-".join(re.findall(r"[A-Za-z0-9]+", conversation))[:40]
    digest = hashlib.sha256(conversation.encode()).hexdigest()[:12]
    return home / "reports" / f"{words or 'conversation'}-{digest}.html"


def erase(home: Path, row: Row) -> None:
    for page in (row.name, None):  # the overview has its id and title
        with suppress(FileNotFoundError, NotADirectoryError):  # `reports` may be the user's file
            path_of(home, page).unlink()
    if row.host == "claude-code":
        (home / FAILURE_LOG).unlink(missing_ok=True)
