"""The home's database: one connection for each thread, and transactions that wait their turn."""

from __future__ import annotations

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from windowkeeper.errors import StoreError

Connection = sqlite3.Connection

FILE = "windowkeeper.db"
VERSION = 1
PATIENCE = 60.0  # seconds that a writer waits for others


def timestamp(seconds: float) -> str:
    """ISO 8601 in UTC, which sorts as text and which SQLite's date functions read."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


class Database:
    def __init__(self, home: Path, patience: float = PATIENCE) -> None:
        self.home, self._patience = home, patience
        self._local = threading.local()

    def reading(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[Connection]:
        # A deferred transaction that starts to write fails at once if another has written.
        return self._transaction("BEGIN IMMEDIATE")

    def scrub(self, rewrite: bool = False) -> None:
        """Leaves no erased byte in the write-ahead log, nor with `rewrite` in any free space."""
        with self._explained():
            if rewrite:
                self._connection().execute("VACUUM")
            busy = self._connection().execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        if busy:
            raise StoreError(
                f"the text is erased, but copies remain in {self.home / FILE}-wal until another "
                "program that is reading the database has closed it"
            )

    def close(self) -> None:
        """Closes this thread's connection. The others close with their threads."""
        if connection := vars(self._local).pop("connection", None):
            connection.close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self._explained():
            connection = self._connection()
            if connection.in_transaction:  # part of a larger step
                yield connection
                return
            connection.execute(begin)
            with connection:
                yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
            raise
        except sqlite3.Error as error:
            raise StoreError(f"cannot use {self.home / FILE}: {error}") from error
        except OSError as error:
            raise StoreError(
                f"cannot use {error.filename or self.home}: {error.strerror}"
            ) from error

    def _connection(self) -> Connection:
        if not hasattr(self._local, "connection"):
            self._local.connection = self._open()
        connection: Connection = self._local.connection
        return connection

    def _open(self) -> Connection:
        path = self.home / FILE
        if not path.exists():
            self.home.mkdir(0o700, parents=True, exist_ok=True)
            if {entry.name for entry in self.home.iterdir()} <= {"config.toml"}:
                self.home.chmod(0o700)  # a folder with other uses is not ours to lock
            path.touch(0o600)
        connection = sqlite3.connect(path, self._patience, isolation_level=None)
        for pragma in ("synchronous = FULL", "secure_delete = ON", "foreign_keys = ON"):
            connection.execute(f"PRAGMA {pragma}")
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise StoreError(
                f"{path} has store format {version}, and this release reads up to {VERSION}: "
                "upgrade windowkeeper"
            )
        if version < VERSION:
            from windowkeeper.ledger.schema import migrate  # sqlite-utils is slow to import

            self._switch_to_wal(connection)
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                migrate(connection, VERSION)
        return connection

    def _switch_to_wal(self, connection: Connection) -> None:
        """The switch does not wait for other processes by itself."""
        deadline = time.monotonic() + self._patience
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
