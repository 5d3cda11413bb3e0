"""Where windowkeeper keeps everything. Light to import, since hooks need it."""

from __future__ import annotations

import os
from pathlib import Path


def find_home(home: str | os.PathLike[str] | None = None) -> Path:
    chosen = home or os.environ.get("WINDOWKEEPER_HOME") or "~/.windowkeeper"
    return Path(os.path.normpath(Path(chosen).expanduser().absolute()))
