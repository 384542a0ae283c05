"""What is kept of captioning between launches: the models' captions, and the user's own."""

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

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
    path BLOB, digest TEXT, caption TEXT, edited INTEGER, checked INTEGER,
    PRIMARY KEY (path, digest));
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


class _Row(NamedTuple):
    path: bytes
    digest: str
    caption: str | None
    edited: int
    checked: int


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

    def reviews(self, photos: Sequence[Photo]) -> dict[Photo, Review | None]:
        present = {photo.digest for photo in photos}
        return {photo: self._review(photo, present) for photo in photos}

    def _review(self, photo: Photo, present: set[str]) -> Review | None:
        """Its own; or one from before it was moved or copied; or from before it was changed."""
        query = "SELECT * FROM reviews WHERE path = ? OR digest = ? ORDER BY rowid DESC"
        key = _key(photo)
        with self._transaction() as database:
            rows = list(map(_Row._make, database.execute(query, (key, photo.digest))))
        own = [row for row in rows if (row.path, row.digest) == (key, photo.digest)]
        moved = [row for row in rows if row.digest == photo.digest and row.caption is not None]
        moved.sort(key=lambda row: Path(os.fsdecode(row.path)).name != photo.path.name)
        # Unless the photo that was at this path is now at another.
        changed = [row for row in rows if row.digest not in present]
        row = next(iter(own + moved + changed), None)
        if not row or row.caption is None:
            return None
        same = row.digest == photo.digest
        return Review(row.caption, bool(row.edited), bool(row.checked) and same, not same)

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
