"""The home's database: a pool of connections, and transactions that wait their turn."""

from __future__ import annotations

import os
import sqlite3
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path

from windowkeeper.errors import InputError, StoreError
from windowkeeper.ledger import debts
from windowkeeper.ledger.migrations import VERSION, migrate

Connection = sqlite3.Connection

FILE = "windowkeeper.db"
PATIENCE = 60.0  # seconds that a writer waits for others
LONGEST_PAUSE = 0.25  # seconds between attempts
PRAGMAS = (
    "synchronous = FULL",
    "fullfsync = ON",  # on macOS, a plain fsync leaves the data in the drive's cache
    "secure_delete = ON",
    "foreign_keys = ON",
)

DAMAGED = "restore it from a backup, or move it away to start afresh (the files of originals stay)"
READ_ONLY = "the home and its files must be writable, even for reading"
ADVICE = {
    sqlite3.SQLITE_BUSY: "another program is holding it; try again",
    sqlite3.SQLITE_CANTOPEN: READ_ONLY,
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_FULL: "free some space and try again",
    sqlite3.SQLITE_IOERR: "the disk may be full",
    sqlite3.SQLITE_NOTADB: DAMAGED,
    sqlite3.SQLITE_READONLY: READ_ONLY,
}


def timestamp(seconds: float) -> str:
    """ISO 8601 in UTC, which sorts as text and which SQLite's date functions read."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def damaged(what: str) -> StoreError:
    return StoreError(f"{what} is damaged in {FILE}: {DAMAGED}")


@contextmanager
def _unsynced(connection: Connection) -> Iterator[None]:
    connection.execute("PRAGMA synchronous = NORMAL")
    try:
        yield
    finally:
        connection.execute("PRAGMA synchronous = FULL")


class Database:
    def __init__(self, home: Path, patience: float = PATIENCE) -> None:
        self.home, self._patience = home, patience
        self._path = home / FILE
        self._opened: os.stat_result | None = None  # which file that path was
        self._opening = threading.Lock()
        self._idle: list[Connection] = []
        self._local = threading.local()  # the connection that a thread has borrowed

    def reading(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN")

    def writing(self, is_synced: bool = True) -> AbstractContextManager[Connection]:
        """A power cut may undo a commit that is not synced, until a later one has been."""
        # A deferred transaction that starts to write fails at once if another has written.
        return self._transaction("BEGIN IMMEDIATE", is_synced)

    def finish_erasing(self, asked: str | None = None) -> None:
        """Leaves no copy of what has been erased. `asked` is the id that `forget` was given."""
        with self._borrowed() as connection:
            is_finished = debts.pay(connection, self._attempts(), asked)
        if not is_finished:
            raise StoreError(
                f"the text is erased, but copies remain in {self._path} while another program "
                "is reading it; try again, or the next start will remove them"
            )

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    @contextmanager
    def _transaction(self, begin: str, is_synced: bool = True) -> Iterator[Connection]:
        if connection := getattr(self._local, "connection", None):  # part of a larger step
            yield connection
            return
        syncing = nullcontext if is_synced else _unsynced
        with self._borrowed() as connection, syncing(connection), connection:
            connection.execute(begin)
            self._version(connection)  # a newer release may have migrated it since we opened it
            self._local.connection = connection
            try:
                yield connection
            finally:
                self._local.connection = None

    @contextmanager
    def _borrowed(self) -> Iterator[Connection]:
        """A connection that no other thread is using. Failures come out as our own errors."""
        try:
            self._check_in_place()
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._open()
            try:
                yield connection
            finally:
                self._idle.append(connection)
        except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
            raise
        except sqlite3.Error as error:
            if not hasattr(error, "sqlite_errorcode"):  # Python's own: a value is not UTF-8
                raise damaged("some text") from None
            advice = ADVICE.get(error.sqlite_errorcode & 0xFF)
            reason = f"{error}; {advice}" if advice else error
            raise StoreError(f"cannot use {self._path}: {reason}") from error
        except OSError as error:
            raise StoreError(
                f"cannot use {error.filename or self.home}: {error.strerror}"
            ) from error
        except UnicodeEncodeError as error:
            raise InputError(f"{error.object!r:.60} has a lone surrogate") from None

    def _check_in_place(self) -> None:
        """SQLite would go on writing to a deleted file, and all of it would be lost."""
        with suppress(FileNotFoundError):
            if self._opened is None or os.path.samestat(self._opened, self._path.stat()):
                return
        raise StoreError(f"{self._path} was moved or deleted while in use: restart this program")

    def _open(self) -> Connection:
        # Closing a file drops the process's locks on it, so no thread connects during the touch.
        with self._opening, ExitStack() as on_failure:
            if not self._opened:
                self._make_private()
            connection = sqlite3.connect(
                self._path, self._patience, isolation_level=None, check_same_thread=False
            )
            on_failure.callback(connection.close)
            for pragma in PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
            version = self._version(connection)
            if not self._opened:
                self._turn_on_log(connection)
            if version < VERSION:
                self._migrate(connection)
            if not self._opened:
                self._finish_earlier_erasures(connection)
            self._opened = self._path.stat()
            on_failure.pop_all()
        return connection

    def _finish_earlier_erasures(self, connection: Connection) -> None:
        """If it cannot be done at once, it is left for the next start or the next erasure."""
        with suppress(sqlite3.OperationalError), debts.impatient(connection):
            debts.pay(connection, attempts=range(1))

    def _make_private(self) -> None:
        """Creates the database's file, or takes over one that was restored from a backup."""
        if self._path.exists() and not self._path.stat().st_mode & stat.S_IRWXO:
            return  # a group's access may be meant, and everybody's never is
        self.home.mkdir(0o700, parents=True, exist_ok=True)
        if not self._path.exists():
            self._path.touch(0o600)
        with suppress(OSError):  # only their owner may
            self._path.chmod(self._path.stat().st_mode & stat.S_IRWXU)
            if {entry.name for entry in self.home.iterdir()} <= {"config.toml", FILE}:
                self.home.chmod(0o700)  # a folder with other uses is not ours to lock

    def _version(self, connection: Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise StoreError(
                f"{self._path} has store format {version}, and this release reads up to "
                f"{VERSION}: upgrade windowkeeper"
            )
        return version

    def _turn_on_log(self, connection: Connection) -> None:
        """The file remembers this, but a copy that `VACUUM INTO` made does not."""
        for is_last in self._attempts():
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if is_last or error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise

    def _migrate(self, connection: Connection) -> None:
        connection.execute("BEGIN IMMEDIATE")
        with connection:
            version = self._version(connection)
            migrate(connection, version)
            if 0 < version < VERSION:  # rows have moved, now or under the earlier release
                debts.note(connection, "rewrite")

    def _attempts(self) -> Iterator[bool]:
        """Paces a statement that does not wait for others by itself. Yields True the last time."""
        deadline, pause = time.monotonic() + self._patience, 0.005
        while time.monotonic() < deadline:
            yield False
            time.sleep(pause := min(2 * pause, LONGEST_PAUSE))
        yield True
