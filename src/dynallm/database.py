"""Opening one of this package's SQLite files."""

import sqlite3
from pathlib import Path

from dynallm.errors import UserError


def connect(path: Path, schema: str, version: int, readonly: bool = False) -> sqlite3.Connection:
    """Opens a database, creating its tables if it is new, and refuses one from a later release.

    The rollback journal is SQLite's default on purpose: a write-ahead log does not work on network file systems.
    """
    try:
        if not readonly:
            path.parent.mkdir(parents=True, exist_ok=True)
        # Even a reader opens for writing where it can, to roll back what a killed writer left half done.
        address = f"{path.resolve().as_uri()}?mode={'rw' if readonly else 'rwc'}"
        database = sqlite3.connect(address, uri=True, timeout=60, check_same_thread=False)
        (found,) = database.execute("PRAGMA user_version").fetchone()
        if found > version:
            raise UserError(f"{path} has format {found}, and this release reads up to {version}. Upgrade dynallm.")
        if not found and not readonly:
            database.executescript(f"BEGIN IMMEDIATE; {schema} PRAGMA user_version = {version}; COMMIT;")
    except (OSError, sqlite3.DatabaseError) as error:
        raise UserError(
            f"Cannot open {path}: {error}. Check that it is intact and that you may write there."
        ) from error
    return database
