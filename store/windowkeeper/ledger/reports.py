"""Where report pages go by default. They quote conversations, so erasure must reach them."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path


def path_of(home: Path, conversation: str | None) -> Path:
    """Of a conversation's page, or of the overview."""
    if conversation is None:
        return home / "reports" / "windowkeeper-overview.html"
    words = "-".join(re.findall(r"[A-Za-z0-9]+", conversation))[:40]
    digest = hashlib.sha256(conversation.encode()).hexdigest()[:12]
    return home / "reports" / f"{words or 'conversation'}-{digest}.html"


def erase(home: Path, conversation: str) -> None:
    for page in (conversation, None):  # the overview has its id and title
        path_of(home, page).unlink(missing_ok=True)
