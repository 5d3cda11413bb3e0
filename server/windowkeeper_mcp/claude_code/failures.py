"""The log of what went wrong. The mod writes the same lines, since it outlives the server."""

from __future__ import annotations

import json
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from windowkeeper import FAILURE_LOG

KEPT = 50


def log(home: Path, event: str, reason: str) -> None:
    line = json.dumps([datetime.now(UTC).isoformat(), event, reason])
    with suppress(OSError):  # the disk may be what failed
        (home / FAILURE_LOG).touch(0o600)
        (home / FAILURE_LOG).write_text("\n".join([*_lines(home)[1 - KEPT :], line, ""]), "utf-8")


def recent(home: Path, count: int) -> list[str]:
    found = []
    for line in _lines(home):
        with suppress(ValueError, TypeError):  # two terminals wrote at once
            when, event, reason = json.loads(line)
            printable = "".join(c if c.isprintable() else " " for c in f"{event}: {reason}")
            found.append(f"{when:.19}Z {printable:.300}")
    return found[-count:]


def _lines(home: Path) -> list[str]:
    with suppress(OSError):
        text = (home / FAILURE_LOG).read_text("utf-8", "replace")
        return [line for line in text.split("\n") if line]
    return []
