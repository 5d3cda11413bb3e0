"""A host's config file: read as its user saved it, and replaced whole or not at all."""

from __future__ import annotations

import codecs
import difflib
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

from windowkeeper import InputError
from windowkeeper_mcp.install.jsonc import JsonDocument
from windowkeeper_mcp.install.toml import TomlDocument

Document = JsonDocument | TomlDocument


class ConfigFile:
    def __init__(self, path: Path, key: str) -> None:
        self.path, self.key = path, key
        try:
            self._saved = self._read()
            text = self._saved.decode("utf-8-sig")
            self._newline = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
            self.load(text.replace("\r\n", "\n"))
            self._before = self.document.text if text else ""
            self._settings = self.document.value()
            self.servers()
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"{path} cannot be read, and was left alone: {error}") from None

    def load(self, text: str) -> None:
        self.document: Document = (
            TomlDocument(text) if self.path.suffix.lower() == ".toml" else JsonDocument(text)
        )

    def servers(self) -> dict[str, Any]:
        settings = self.document.value()
        if not isinstance(settings, dict):
            raise ValueError("its top level is not an object")
        if not isinstance(servers := settings.get(self.key, {}), dict):
            raise ValueError(f"`{self.key}` is not a table of servers")
        return servers

    @property
    def changed(self) -> bool:
        return repr(self.document.value()) != repr(self._settings)  # NaN is not equal to itself

    def diff(self) -> list[str]:
        sides = self._before.splitlines(), self.document.text.splitlines()
        return list(difflib.unified_diff(*sides, str(self.path), str(self.path), lineterm=""))

    def save(self) -> Path | None:
        """Returns the backup, if there was anything to back up."""
        content = self.document.text.replace("\n", self._newline).encode()
        mark = codecs.BOM_UTF8 * self._saved.startswith(codecs.BOM_UTF8)
        target, backup = self.path.resolve(), None  # a link into someone's dotfiles stays a link
        try:
            if self._read() != self._saved:
                raise OSError("another program changed it meanwhile, so run this again")
            if target.exists() and not os.access(target, os.W_OK):
                raise OSError("it is read-only")
            target.parent.mkdir(parents=True, exist_ok=True)
            if self._saved:
                backup = _beside(self.path, self._saved, ".bak")
            draft = _beside(target, mark + content, ".draft")
            try:
                if target.exists():
                    shutil.copymode(target, draft)
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"{self.path} cannot be written, and is as it was: {error}") from None
        return backup

    def _read(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""


def _beside(path: Path, content: bytes, suffix: str) -> Path:
    """A new file that only its owner can read, since configs hold keys."""
    prefix = f"{path.name}.{time.strftime('%Y%m%d-%H%M%S')}-"
    handle, name = tempfile.mkstemp(suffix, prefix, path.parent)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(handle)
    except OSError:
        Path(name).unlink()
        raise
    return Path(name)
