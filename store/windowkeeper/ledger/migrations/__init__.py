"""The numbered migrations. `PRAGMA user_version` counts those applied, and is the only record."""

from __future__ import annotations

import sqlite3

from windowkeeper.ledger.migrations.m001_ledger import m001_ledger
from windowkeeper.ledger.migrations.m002_requests import m002_requests

MIGRATIONS = (m001_ledger, m002_requests)
VERSION = len(MIGRATIONS)


def migrate(connection: sqlite3.Connection, version: int) -> None:
    """Call it inside a write transaction: processes that start together race to get here."""
    from sqlite_utils import Database  # slow to import, so only a migration pays for it

    db = Database(connection, execute_plugins=False)
    for migration in MIGRATIONS[version:]:
        migration(db)
    connection.execute(f"PRAGMA user_version = {VERSION}")
