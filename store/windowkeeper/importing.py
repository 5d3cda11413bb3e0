"""Storing the conversations in a file."""

from __future__ import annotations

import os

from windowkeeper.keeper import WindowKeeper
from windowkeeper.transcripts.importer import Imported


def import_file(
    keeper: WindowKeeper, path: str | os.PathLike[str], conversation: str | None = None
) -> list[Imported]:
    return keeper.import_file(path, conversation)
