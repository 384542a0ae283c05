"""What is kept of captioning between launches: the models' captions, and the user's own."""

import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from seqstudio.core.errors import UserError
from seqstudio.core.paths import stored
from seqstudio.tasks.caption.results import Description

FORMAT_VERSION = 1

# Write-ahead logging makes a commit cheap enough for every keystroke.
_SET_UP = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS descriptions (
    digest TEXT, maker TEXT, description TEXT, PRIMARY KEY (digest, maker));
CREATE TABLE IF NOT EXISTS reviews (
    path BLOB PRIMARY KEY, digest TEXT, caption TEXT, edited INTEGER, checked INTEGER);
CREATE INDEX IF NOT EXISTS reviews_by_digest ON reviews (digest);
PRAGMA user_version = {FORMAT_VERSION};
"""


@dataclass(frozen=True)
class Photo:
    path: Path
    digest: str
    """Of the file's content. Empty if it cannot be read."""


@dataclass(frozen=True)
class Review:
    """A caption that the user wrote or checked. No model replaces it."""

    caption: str
    edited: bool = False
    checked: bool = False
    photo_changed: bool = False


class Notebook:
    """For one thread. Several, in any processes, can be open at once."""

    def description(self, photo: Photo, maker: str) -> Description | None:
        query = "SELECT description FROM descriptions WHERE digest = ? AND maker = ?"
        with self._transaction() as database, suppress(ValidationError):
            for (text,) in database.execute(query, (photo.digest, maker)).fetchall():
                return Description.model_validate_json(text)
        return None

    def keep_description(self, photo: Photo, maker: str, description: Description) -> None:
        with self._transaction() as database:
            row = photo.digest, maker, description.model_dump_json()
            database.execute("REPLACE INTO descriptions VALUES (?, ?, ?)", row)

    def review(self, photo: Photo) -> Review | None:
        """The one made at this path or else, for a moved or copied photo, of this content."""
        query = (
            "SELECT caption, edited, checked, digest FROM reviews WHERE path = ?1 OR digest = ?2 "
            "ORDER BY path = ?1 DESC, rowid DESC LIMIT 1"
        )
        with self._transaction() as database:
            found = database.execute(query, (_key(photo), photo.digest)).fetchall()
        if not found or found[0][0] is None:
            return None
        caption, edited, checked, digest = found[0]
        same = digest == photo.digest
        return Review(caption, bool(edited), bool(checked) and same, not same)

    def keep_reviews(self, reviews: Mapping[Photo, Review | None]) -> None:
        """None is stored too, or a copy's review would come back in its place."""
        rows = (
            (_key(photo), photo.digest, *((r.caption, r.edited, r.checked) if r else (None, 0, 0)))
            for photo, r in reviews.items()
        )
        with self._transaction() as database:
            database.executemany("REPLACE INTO reviews VALUES (?, ?, ?, ?, ?)", rows)

    def close(self) -> None:
        if database := vars(self).pop("_database", None):
            database.close()

    @cached_property
    def _database(self) -> sqlite3.Connection:
        database = sqlite3.connect(_file(), timeout=30)
        if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
            database.close()
            raise UserError("Your captions were saved by a newer SeqStudio. Update this one.")
        database.executescript(_SET_UP)
        return database

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._database as database:
                yield database
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"Captions cannot be kept in {_file()}: {error}. Make room on the disk or, if "
                "the file is damaged, move it away."
            ) from error


def _file() -> Path:
    return stored() / "captions.sqlite"


def _key(photo: Photo) -> bytes:
    return os.fsencode(photo.path.resolve())
