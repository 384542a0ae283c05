"""What is kept of captioning between launches: the models' captions, and the user's own."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from seqstudio.core.errors import UserError
from seqstudio.core.paths import library_folder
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
CREATE TABLE IF NOT EXISTS replaced (
    path BLOB, digest TEXT, caption TEXT, PRIMARY KEY (path, digest, caption));
CREATE INDEX IF NOT EXISTS replaced_by_digest ON replaced (digest);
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

    def review(self, photo: Photo) -> Review | None:
        if self.caption is None:
            return None
        same = self.digest == photo.digest
        return Review(self.caption, bool(self.edited), bool(self.checked) and same, not same)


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
        return row.review(photo) if row else None

    def keep_reviews(
        self, reviews: Mapping[Photo, Review | None], draft: str | None = None
    ) -> None:
        """Store them. An edited caption that one replaces is kept, unless it is just a `draft`.

        None is stored too, or a copy's review would come back in its place.
        """
        rows = [
            (_key(photo), photo.digest, *((r.caption, r.edited, r.checked) if r else (None, 0, 0)))
            for photo, r in reviews.items()
        ]
        set_aside = """
            REPLACE INTO replaced SELECT path, digest, caption FROM reviews
            WHERE path = ? AND digest = ? AND caption IS NOT ? AND caption IS NOT ? AND edited
        """
        with self._transaction() as database:
            database.executemany(set_aside, ((*row[:3], draft) for row in rows))
            database.executemany("REPLACE INTO reviews VALUES (?, ?, ?, ?, ?)", rows)

    def own_captions(self, photo: Photo) -> list[str]:
        """All that the user has written for this photo or its copies, the newest first."""
        queries = (
            "SELECT caption FROM reviews WHERE (path = ? OR digest = ?) AND edited",
            "SELECT caption FROM replaced WHERE path = ? OR digest = ?",
        )
        with self._transaction() as database:
            found = [
                caption
                for query in queries
                for (caption,) in database.execute(
                    f"{query} ORDER BY rowid DESC", (_key(photo), photo.digest)
                )
            ]
        return [caption for caption in dict.fromkeys(found) if caption.strip()]

    def changes(
        self, photos: Iterable[Photo], since: int
    ) -> tuple[dict[Photo, Review | None], int]:
        """The reviews stored for these photos by anyone after `since`, and the next `since`."""
        # A row that is replaced gets a higher rowid than any other.
        query = "SELECT rowid, * FROM reviews WHERE rowid > ? ORDER BY rowid"
        with self._transaction() as database:
            if not (found := database.execute(query, (since,)).fetchall()):
                return {}, since
        rows = {(row.path, row.digest): row for row in (_Row._make(each[1:]) for each in found)}
        digests = {digest for _, digest in rows}
        own = ((p, rows.get((_key(p), p.digest))) for p in photos if p.digest in digests)
        return {photo: row.review(photo) for photo, row in own if row}, found[-1][0]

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
    return library_folder() / "captions.sqlite"


def _key(photo: Photo) -> bytes:
    return os.fsencode(photo.path.resolve())
