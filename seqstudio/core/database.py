"""The base of the SQLite files in the library, which hold what the user has written."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from seqstudio.core.errors import UserError
from seqstudio.core.paths import library_folder

# Write-ahead logging makes a commit cheap enough for every keystroke.
_PRAGMAS = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;"


class Database:
    """A connection for one thread. Several, in any processes, can be open at once."""

    file_name: ClassVar[str]
    contents: ClassVar[str]
    """What it holds, as a plural for messages."""
    version: ClassVar[int]
    schema: ClassVar[str]

    def close(self) -> None:
        if database := vars(self).pop("_database", None):
            database.close()

    @property
    def _file(self) -> Path:
        return library_folder() / self.file_name

    @cached_property
    def _database(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._file, timeout=30)
        [version] = database.execute("PRAGMA user_version").fetchone()
        if version > self.version:
            database.close()
            raise UserError(
                f"Your {self.contents} were saved by a newer SeqStudio. Update this one."
            )
        database.executescript(_PRAGMAS + self.schema)
        if version < self.version:
            database.execute(f"PRAGMA user_version = {self.version}")
        return database

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._database as database:
                yield database
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"{self.contents.capitalize()} cannot be kept in {self._file}: {error}. "
                "Make room on the disk or, if the file is damaged, move it away."
            ) from error
