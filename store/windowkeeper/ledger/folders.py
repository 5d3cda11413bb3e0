"""A conversation's folder: its name, the seals on its files, and the removal of those we made."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from windowkeeper.formats.media import SUFFIXES
from windowkeeper.ledger import conversations
from windowkeeper.ledger.conversations import SALT_DIGITS, Row
from windowkeeper.ledger.database import Connection

DRAFT = ".draft"  # ends the name of a file that is being rebuilt

_MEDIA = "|".join({*SUFFIXES.values(), "bin"})
_OUR_NAMES = re.compile(rf"(\d+|turns(-[0-9a-f]+)*)\.txt|\d+-\d+\.({_MEDIA})")
_YEAR_1981 = 347_155_200  # ZIP files and FAT disks have no times before 1980, nor odd seconds


def path_of(home: Path, row: Row) -> Path:
    """A restored or copied database gives out the same row numbers again, but with other salts."""
    return home / f"{row.id}{row.salt}"


def owner_of(db: Connection, name: str) -> Row | None:
    """The conversation whose folder has this name, which is all digits."""
    numbers = filter(None, [name[:-SALT_DIGITS], name])
    rows = (conversations.find_by_number(db, int(number)) for number in numbers)
    return next((row for row in rows if row and path_of(Path(), row).name == name), None)


def seal(path: Path, crc: int) -> None:
    """Makes a file read-only, and dates it long ago, so that any later write shows in its date."""
    os.utime(path, (_date(crc), _date(crc)))
    path.chmod(0o400)


def is_sealed(path: str, size: int, crc: int) -> bool:
    try:
        found = os.lstat(path)
    except OSError:
        return False
    return (found.st_size, found.st_mtime) == (size, _date(crc))


@contextmanager
def created(path: Path) -> Iterator[BinaryIO]:
    """A new, private file. What was in its place may be read-only, or a link to another's file."""
    path.parent.mkdir(0o700, exist_ok=True)
    unlink(path)
    path.touch(0o600)
    with path.open("wb") as file:
        yield file


def unlink(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except PermissionError:  # Windows deletes no read-only file
        path.chmod(0o600)
        path.unlink()


def remove_files(home: Path, row: Row, listed: Collection[str], kept: Collection[str] = ()) -> None:
    """Removes the files that we made, but for those `kept`, and then the folder if it is empty.

    `listed` are those that the ledger knows. A killed step leaves others, known by their names.
    A folder with no salt may be the user's own, so there a mere number proves nothing.
    """
    folder = path_of(home, row)
    for path in folder.glob("*"):
        name = path.name.removesuffix(DRAFT)
        is_left_over = _OUR_NAMES.fullmatch(name) and (row.salt or name.startswith("turns"))
        if (name in listed or is_left_over) and path.name not in kept and not path.is_dir():
            unlink(path)
    with suppress(OSError):
        folder.rmdir()


def _date(crc: int) -> int:
    """It depends on the content, so that one original cannot pass for another."""
    return _YEAR_1981 + crc % 2**28 * 2
