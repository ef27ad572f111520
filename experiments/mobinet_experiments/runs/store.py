"""The finished runs of an output directory, in one SQLite file. Each run is committed when it is added."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from mobinet_env import InputError

FILE_NAME = "runs.sqlite"
FORMAT_VERSION = 2  # Version 1 had no `checksum` column.


class Store:
    """Records by the run's `key` and the digest of the `code` that simulated it."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.corrupt_count = 0  # Records that `find_records` has skipped because their checksum is wrong.

    def find_records(self, key: str, code: str, any_code: bool = False) -> Iterator[dict[str, Any]]:
        """Yield the intact record of `code`, then, if `any_code`, those of other code from newest to oldest."""
        query = """
            SELECT CAST(code AS BLOB), CAST(record AS BLOB), CAST(checksum AS BLOB) FROM runs
            WHERE key = ? AND (code = ? OR ?) ORDER BY code = ? DESC, rowid DESC
        """
        for stored_code, text, checksum in self._connection.execute(query, (key, code, any_code, code)).fetchall():
            # The requested key and code are hashed, since a corrupt index can return another row.
            expected = _compute_checksum(key.encode(), stored_code if any_code else code.encode(), text)
            try:
                record = json.loads(text) if checksum == expected else None
            except ValueError:  # It was already corrupt in format version 1.
                record = None
            if record is None:
                self.corrupt_count += 1
            else:
                yield record

    def add_record(self, key: str, code: str, record: dict[str, Any]) -> None:
        """Store `record`, in place of any with the same `key` and `code`."""
        text = json.dumps(record)
        checksum = _compute_checksum(key.encode(), code.encode(), text.encode())
        self._connection.execute("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?)", (key, code, text, checksum))


@contextmanager
def open_store(directory: Path) -> Iterator[Store]:
    """Open, create or upgrade the store in `directory`. A non-empty directory without a store is refused."""
    path = directory / FILE_NAME
    # The store is tested last, since another process may create it between the two tests.
    if (
        directory.exists()
        and any(not entry.name.startswith(".") for entry in directory.iterdir())
        and not path.exists()
    ):
        raise InputError(f"{directory} already has files, and no {FILE_NAME} to resume from; choose another directory")
    directory.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as connection:
            _upgrade_schema(connection, path)
            yield Store(connection)
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # SQLite's message can quote corrupt bytes.
        raise InputError(f"{path} cannot be used: {error}") from None


def _upgrade_schema(connection: sqlite3.Connection, path: Path) -> None:
    if _read_version(connection) == FORMAT_VERSION:
        return
    connection.execute("BEGIN IMMEDIATE")
    version = _read_version(connection)  # Another process may have upgraded it before the lock was acquired.
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}, which needs a newer MobiNet")
    if version < FORMAT_VERSION:
        connection.create_function("compute_checksum", 3, _compute_checksum)
        connection.execute("CREATE TABLE IF NOT EXISTS runs (key, code, record, PRIMARY KEY (key, code))")
        connection.execute("ALTER TABLE runs ADD COLUMN checksum")
        columns = "CAST(key AS BLOB), CAST(code AS BLOB), CAST(record AS BLOB)"
        connection.execute(f"UPDATE runs SET checksum = compute_checksum({columns})")
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    connection.execute("COMMIT")


def _read_version(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def _compute_checksum(*columns: bytes | None) -> bytes:
    return hashlib.sha256(b"\n".join(column or b"" for column in columns)).digest()
