"""Stored captions, the models' and the user's own, and batches that skip what is stored."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from seqstudio.core.database import Database
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import content_hash
from seqstudio.data.files import PHOTO_SUFFIXES, expand_folders
from seqstudio.data.images import read_photo
from seqstudio.models.downloads import never_replaced
from seqstudio.models.loader import load
from seqstudio.models.registry import find_model
from seqstudio.models.spec import ModelSpec
from seqstudio.tasks.caption.captioner import CaptionResult, Description
from seqstudio.tasks.caption.settings import REQUEST_OPTIONS, CaptionRequest
from seqstudio.tasks.caption.task import SMOLVLM, TASK

FORMAT_VERSION = 1
_RELEASED_SMOLVLM = "d039ab0d4b9311b617e8ffec1d06c8464364aeb3"

_SCHEMA = """
CREATE TABLE IF NOT EXISTS descriptions (
    digest TEXT, maker TEXT, description TEXT, PRIMARY KEY (digest, maker));
CREATE TABLE IF NOT EXISTS reviews (
    path BLOB, digest TEXT, caption TEXT, edited INTEGER, checked INTEGER,
    PRIMARY KEY (path, digest));
CREATE INDEX IF NOT EXISTS reviews_by_digest ON reviews (digest);
CREATE TABLE IF NOT EXISTS replaced (
    path BLOB, digest TEXT, caption TEXT, PRIMARY KEY (path, digest, caption));
CREATE INDEX IF NOT EXISTS replaced_by_digest ON replaced (digest);
"""


@dataclass(frozen=True)
class Photo:
    """A photo, known by its path and its content."""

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


class CaptionStore(Database):
    """The database of captions."""

    file_name, contents, version, schema = "captions.sqlite", "captions", FORMAT_VERSION, _SCHEMA

    def description(self, photo: Photo, model_key: str) -> Description | None:
        query = "SELECT description FROM descriptions WHERE digest = ? AND maker = ?"
        with self._transaction() as database, suppress(ValidationError):
            for (text,) in database.execute(query, (photo.digest, model_key)).fetchall():
                return Description.model_validate_json(text)
        return None

    def save_description(self, photo: Photo, model_key: str, description: Description) -> None:
        with self._transaction() as database:
            row = photo.digest, model_key, description.model_dump_json()
            database.execute("REPLACE INTO descriptions VALUES (?, ?, ?)", row)

    def reviews(self, photos: Sequence[Photo]) -> dict[Photo, Review | None]:
        present = {photo.digest for photo in photos}
        return {photo: self._review(photo, present) for photo in photos}

    def _review(self, photo: Photo, present: set[str]) -> Review | None:
        """The photo's own review; or one from before it was moved or copied; or changed."""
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

    def save_reviews(
        self, reviews: Mapping[Photo, Review | None], draft: str | None = None
    ) -> None:
        """Store reviews. An edited caption that one replaces is kept, unless it is a `draft`.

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


def _key(photo: Photo) -> bytes:
    return os.fsencode(photo.path.resolve())


def list_photos(paths: Sequence[Path], monitor: Monitor) -> list[Photo]:
    """The photos at these paths, and in the folders among them."""

    def digest(path: Path) -> str:
        try:
            return content_hash(path)
        except OSError:
            return ""  # Captioning it will say why.

    found = expand_folders(paths, PHOTO_SUFFIXES)
    if len(found) == 1:  # Refused now, and not after seconds of loading a network.
        read_photo(found[0], 1)
    return [Photo(path, digest(path)) for path in monitor.track(found, "Listing the photos")]


class CaptionBatch:
    """Photos for a model to caption: those already `done` with these options, and the rest."""

    def __init__(
        self, photos: Sequence[Photo], model: str, request: CaptionRequest, monitor: Monitor
    ) -> None:
        self._spec, self._request = find_model(model, TASK.name), request
        taken = [name for name in REQUEST_OPTIONS if name in self._spec.capabilities]
        options = " ".join(str(getattr(request, name)) for name in taken)
        self._key = f"{self._spec.key} {options}"
        keys = [self._key, *_released_keys(self._spec, options, monitor)]
        self.done: dict[Path, CaptionResult] = {}
        with closing(CaptionStore()) as captions:
            for photo in monitor.track(photos, "Looking for earlier captions"):
                stored = (captions.description(photo, key) for key in keys)
                if description := next(filter(None, stored), None):
                    self.done[photo.path] = CaptionResult(photo.path, description)
        self.pending = [photo for photo in photos if photo.path not in self.done]

    def run(self, phase: str, monitor: Monitor) -> Iterator[CaptionResult]:
        """Caption the pending photos, and store each result as it comes."""
        if not self.pending:
            return
        captioner = load(self._spec, monitor)
        with closing(CaptionStore()) as captions:
            for photo in monitor.track(self.pending, phase):
                result = captioner.caption(photo.path, self._request, monitor)
                if photo.digest and not result.error:
                    captions.save_description(photo, self._key, result.description)
                yield result


def _released_keys(spec: ModelSpec[Any], options: str, monitor: Monitor) -> list[str]:
    """The keys under which earlier versions stored this model's captions."""
    if not spec.folder and spec.key != SMOLVLM.key:
        return []
    key = f"{spec.revision if spec.folder else _RELEASED_SMOLVLM} {options}"
    # Version 0.1 used the plain key, and could caption with a damaged download.
    return [f"{key} checked", key] if never_replaced(spec.files, monitor) else [f"{key} checked"]
