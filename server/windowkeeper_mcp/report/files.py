"""Writing pages. Those in the home are kept where erasure reaches them."""

from __future__ import annotations

import os
from importlib.metadata import version
from pathlib import Path

from windowkeeper import StoreError, WindowKeeper
from windowkeeper_mcp.report.page import conversation_page, script_hash

RELEASE = version("windowkeeper")


def write(path: Path, page: str) -> Path:
    try:
        path.touch(0o600)  # it quotes the conversation
        path.write_text(page, "utf-8", newline="\n")
    except OSError as error:
        raise StoreError(f"cannot write {path}: {error.strerror}") from error
    return path


def keep_overview(keeper: WindowKeeper, page: str) -> Path:
    return write(_place(keeper, None), page)


def keep_page(keeper: WindowKeeper, conversation: str) -> Path:
    """Writes it unless it is up to date, since an overview links to every conversation's."""
    path = _place(keeper, conversation)
    # At the end, so that a page which was cut short lacks it.
    stamp = f"\n<!-- {RELEASE} {script_hash()} {keeper.version_of(conversation)} -->\n"
    if not _ends_with(path, stamp.encode()):
        write(path, conversation_page(keeper, conversation) + stamp)
    return path


def _place(keeper: WindowKeeper, conversation: str | None) -> Path:
    path = keeper.report_path(conversation)
    path.parent.mkdir(0o700, exist_ok=True)
    return path


def _ends_with(path: Path, end: bytes) -> bool:
    try:
        with path.open("rb") as file:
            file.seek(-len(end), os.SEEK_END)
            return file.read() == end
    except OSError:  # it is missing, or shorter than that
        return False
