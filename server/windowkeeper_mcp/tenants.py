"""Tenants. Each is a folder under `tenants/`, with a whole store and the hash of one token."""

from __future__ import annotations

import hashlib
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from windowkeeper import InputError, NotFoundError, StoreError, find_home

if TYPE_CHECKING:
    from windowkeeper import WindowKeeper

HASH_FILE = "token.sha256"
REMOVED = ".removed-"  # starts the name of a folder that is being erased
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
# A token names its tenant, so checking it takes one small read however many tenants there are.
_TOKEN = re.compile(rf"wk_({_NAME.pattern})_[0-9a-f]{{48}}")


class Tenants:
    """Nothing is cached, so what one process changes holds at once in every other."""

    def __init__(self, home: Path | None = None) -> None:
        self._home = find_home(home)
        self._folder = self._home / "tenants"

    def names(self) -> list[str]:
        with self._explained():
            folders = (file.parent.name for file in self._folder.glob(f"*/{HASH_FILE}"))
            return sorted(filter(_NAME.fullmatch, folders))

    def add(self, name: str) -> str:
        """Returns the token, which cannot be had again."""
        from windowkeeper import WindowKeeper

        folder, token = self._folder_of(name), _new_token(name)
        with self._explained():
            self._home.mkdir(0o700, parents=True, exist_ok=True)
            self._folder.mkdir(0o700, exist_ok=True)
            folder.mkdir(0o700, exist_ok=True)
            if (folder / HASH_FILE).exists():
                raise InputError(f"there is already a tenant {name!r}")
            if any(folder.iterdir()):
                raise InputError(f"{folder} has files that are no tenant's; choose another name")
            with (folder / HASH_FILE).open("xb") as file:
                file.write(_hashed(token))
        with WindowKeeper(folder) as keeper:
            keeper.list_conversations(limit=1)  # makes the store, so that no request has to
        return token

    def rotate(self, name: str) -> str:
        """Returns a token that takes the place of the tenant's old one."""
        file, token = self._existing(name) / HASH_FILE, _new_token(name)
        with self._explained():
            file.write_bytes(_hashed(token))
        return token

    def remove(self, name: str) -> None:
        """Revokes the token and erases the store. It also finishes any removal that failed."""
        with self._explained():
            is_retry = any(self._folder.glob(f"{REMOVED}{self._folder_of(name).name}+*"))
            try:
                aside = self._folder / f"{REMOVED}{name}+{secrets.token_hex(4)}"
                self._existing(name).rename(aside)  # one step, after which no server finds it
            except NotFoundError:
                if not is_retry:
                    raise
            for folder in self._folder.glob(f"{REMOVED}*"):
                _erase(folder)

    def owner_of(self, token: str) -> str | None:
        if match := _TOKEN.fullmatch(token):
            with self._explained(), suppress(FileNotFoundError, NotADirectoryError):
                stored = (self._folder / match[1] / HASH_FILE).read_bytes()
                if secrets.compare_digest(stored, _hashed(token)):
                    return match[1]
        return None

    def keeper(self, name: str, **options: Any) -> WindowKeeper:
        """A keeper of the tenant's store, under the home's own config.toml."""
        from windowkeeper import WindowKeeper, load_config

        return WindowKeeper(self._existing(name), config=load_config(self._home), **options)

    def _folder_of(self, name: str) -> Path:
        if not _NAME.fullmatch(name):
            allowed = "up to 64 letters, digits and . _ -, starting with a letter or digit"
            raise InputError(f"the tenant's name is {name!r:.80}; allowed: {allowed}")
        return self._folder / name

    def _existing(self, name: str) -> Path:
        with self._explained():
            if (self._folder_of(name) / HASH_FILE).is_file():
                return self._folder / name
        raise NotFoundError(f"there is no tenant {name!r}; see `windowkeeper tenant list`")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            place = error.filename or self._folder
            raise StoreError(f"cannot use {place}: {error.strerror}") from error


def _erase(folder: Path) -> None:
    with suppress(FileNotFoundError):  # another removal got there first
        for file in folder.glob("*/*"):
            if file.is_file() and not file.is_symlink():
                file.chmod(0o600)  # originals are read-only, and Windows deletes no such file
        shutil.rmtree(folder.resolve())
    folder.unlink(missing_ok=True)  # if it was a link to another disk


def _new_token(name: str) -> str:
    return f"wk_{name}_{secrets.token_hex(24)}"


def _hashed(token: str) -> bytes:
    """A token is too random to guess, so it needs no salt and no slow hash."""
    return hashlib.sha256(token.encode()).hexdigest().encode()
