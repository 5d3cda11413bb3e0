"""Counts of the model calls that were forwarded as they came.

They are kept outside the database, since one reason is that it is locked. Each reason has a file,
and each call adds a byte to it, which needs no lock.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

FOLDER = "unmanaged"


def count(home: Path, reason: str) -> None:
    with suppress(OSError):  # the disk may be the reason
        home.mkdir(0o700, parents=True, exist_ok=True)
        (home / FOLDER).mkdir(exist_ok=True)
        with (home / FOLDER / reason).open("ab") as file:
            file.write(b".")


def counts(home: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in sorted((home / FOLDER).glob("[a-z]*"))}
