"""Stored captions, the models' and the user's own, and batches that skip what is stored."""

import hashlib
import json
import os
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, astuple, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from seqstudio.core.database import Database
from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import content_hash
from seqstudio.data.files import PHOTO_SUFFIXES, expand_folders
from seqstudio.data.images import read_photo
from seqstudio.data.photo_metadata import read_metadata
from seqstudio.data.photo_metadata.history import ExportHistory
from seqstudio.models.loader import load
from seqstudio.models.registry import find_model
from seqstudio.tasks.caption.captioner import CaptionResult, Description
from seqstudio.tasks.caption.settings import CaptionRequest
from seqstudio.tasks.caption.task import TASK
from seqstudio.tasks.caption.variants import Variant, VariantLookup

FORMAT_VERSION = 1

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
CREATE TABLE IF NOT EXISTS field_edits (
    path BLOB, digest TEXT, keywords TEXT, alt_text TEXT, added TEXT, removed TEXT, caption TEXT,
    PRIMARY KEY (path, digest));
CREATE INDEX IF NOT EXISTS field_edits_by_digest ON field_edits (digest);
CREATE TABLE IF NOT EXISTS exports (
    path BLOB, digest TEXT, history TEXT, pixels TEXT, PRIMARY KEY (path, digest));
CREATE INDEX IF NOT EXISTS exports_by_digest ON exports (digest);
CREATE TABLE IF NOT EXISTS digests (path BLOB PRIMARY KEY, stamp TEXT, digest TEXT);
"""
_BLANK_ROWS = {"reviews": (None, 0, 0), "field_edits": (None,) * 5, "exports": (None, None)}
"""The tables whose rows follow a photo, and the values of a row that says nothing."""
_ROWS_AT_ONCE = 500
_COMPARED_SIDE = 128
# A file that was written just now could change again within one tick of its disk's clock.
_SETTLED_SECONDS = 3


@dataclass(frozen=True)
class Photo:
    """A photo, known by its path and its content."""

    path: Path
    digest: str
    """Of the file's content. Empty if it cannot be read."""

    @cached_property
    def location(self) -> bytes:
        """Its path as it is stored."""
        return os.fsencode(self.path.resolve())


@dataclass(frozen=True)
class Review:
    """A caption that the user wrote or checked. No model replaces it."""

    caption: str
    edited: bool = False
    checked: bool = False
    photo_changed: bool = False


@dataclass(frozen=True)
class Annotations:
    """The keywords and alt text of a photo as the user typed them. None where they did not."""

    keywords: str | None = None
    alt_text: str | None = None
    added: str | None = None
    """Those of the keywords that the user added. The others follow the caption."""
    removed: str | None = None
    caption: str | None = None
    """The caption that the alt text was typed for."""


@dataclass(frozen=True)
class ModelCaption:
    """A description, and what made it."""

    variant: Variant
    description: Description
    judged: bool = True
    """False if it was stored before captions were judged for doubt."""


class Position(NamedTuple):
    """How far the store has been read. A row that is replaced gets the highest rowid."""

    reviews: int = 0
    field_edits: int = 0


class _Row(NamedTuple):
    """A row of a table that is kept by path and digest."""

    number: int
    path: bytes
    digest: str
    values: Sequence[Any]

    @property
    def file(self) -> Path:
        return Path(os.fsdecode(self.path))

    @property
    def is_blank(self) -> bool:
        return all(not isinstance(value, str) for value in self.values)

    def review(self, photo: Photo) -> Review | None:
        caption, edited, checked = self.values
        if caption is None:
            return None
        same = self.digest == photo.digest
        return Review(caption, bool(edited), bool(checked) and same, not same)


class CaptionStore(Database):
    """The database of captions."""

    file_name, contents, version, schema = "captions.sqlite", "captions", FORMAT_VERSION, _SCHEMA

    def model_captions(
        self, photos: Sequence[Photo], monitor: Monitor, only: Variant | None = None
    ) -> dict[str, dict[str, ModelCaption]]:
        """What models have written, by digest and then by variant's key, the newest last."""
        lookup = VariantLookup(monitor, only)
        found: dict[str, dict[str, ModelCaption]] = defaultdict(dict)
        digests = {photo.digest for photo in photos}
        for _, digest, maker, text in self._select("descriptions", "digest", digests):
            monitor.check()
            variant = lookup.variant(maker)
            if only is None or variant.key == only.key:
                with suppress(ValidationError):
                    description = Description.model_validate_json(text)
                    judged = "doubt" in description.model_fields_set
                    found[digest][variant.key] = ModelCaption(variant, description, judged)
        return dict(found)

    def save_description(self, photo: Photo, model_key: str, description: Description) -> None:
        with self._transaction() as database:
            row = photo.digest, model_key, description.model_dump_json()
            database.execute("REPLACE INTO descriptions VALUES (?, ?, ?)", row)

    def reviews(self, photos: Sequence[Photo]) -> dict[Photo, Review | None]:
        rows = self._rows_for("reviews", photos)
        return {photo: rows[photo].review(photo) if photo in rows else None for photo in photos}

    def save_reviews(
        self, reviews: Mapping[Photo, Review | None], draft: str | None = None
    ) -> None:
        """Store reviews. An edited caption that one replaces is kept, unless it is a `draft`.

        None is stored too, or a copy's review would come back in its place.
        """
        rows = [
            (p.location, p.digest, *((r.caption, r.edited, r.checked) if r else (None, 0, 0)))
            for p, r in reviews.items()
        ]
        set_aside = """
            REPLACE INTO replaced SELECT path, digest, caption FROM reviews
            WHERE path = ? AND digest = ? AND caption IS NOT ? AND caption IS NOT ? AND edited
        """
        with self._transaction() as database:
            database.executemany(set_aside, ((*row[:3], draft) for row in rows))
            database.executemany("REPLACE INTO reviews VALUES (?, ?, ?, ?, ?)", rows)

    def annotations(self, photos: Sequence[Photo]) -> dict[Photo, Annotations]:
        """Of those photos that have any."""
        rows = self._rows_for("field_edits", photos)
        return {photo: Annotations(*row.values) for photo, row in rows.items()}

    def save_annotations(self, annotations: Mapping[Photo, Annotations]) -> None:
        rows = [(p.location, p.digest, *astuple(each)) for p, each in annotations.items()]
        with self._transaction() as database:
            database.executemany("REPLACE INTO field_edits VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def export_histories(self, photos: Sequence[Photo]) -> dict[Photo, ExportHistory]:
        """What was exported for each photo."""
        found = dict.fromkeys(photos, ExportHistory())
        for photo, row in self._rows_for("exports", photos).items():
            lists = json.loads(row.values[0] or "{}")
            history = ExportHistory(**{name: tuple(each) for name, each in lists.items()})
            # Another photo may have taken the name, and its keywords are its own.
            if row.digest == photo.digest or history.wrote(read_metadata(photo.path).caption):
                found[photo] = history
        return found

    def save_export(self, photo: Photo, history: ExportHistory) -> None:
        row = photo.location, photo.digest, json.dumps(asdict(history)), _pixel_hash(photo.path)
        with self._transaction() as database:
            database.execute("REPLACE INTO exports VALUES (?, ?, ?, ?)", row)

    def separate_copies(self, photos: Sequence[Photo]) -> None:
        """Give identical files rows of their own, so that an edit of one never reaches another."""
        counts = Counter(photo.digest for photo in photos)
        copies = [photo for photo in photos if photo.digest and counts[photo.digest] > 1]
        for table, blank in _BLANK_ROWS.items() if copies else ():
            found = self._rows_for(table, copies)
            rows = [
                (photo.location, photo.digest, *(row.values if row else blank))
                for photo in copies
                if not (row := found.get(photo)) or row.digest == photo.digest
            ]
            query = f"INSERT OR IGNORE INTO {table} VALUES (?, ?, {_marks(blank)})"
            with self._transaction() as database:
                database.executemany(query, rows)

    def carry_over(self, before: Photo, after: Photo) -> None:
        """Give a photo whose file was rewritten, with the same pixels, all that it had."""
        if before.digest == after.digest:
            return
        descriptions = """
            INSERT OR IGNORE INTO descriptions
            SELECT ?, maker, description FROM descriptions WHERE digest = ? ORDER BY rowid
        """
        replaced = """
            INSERT OR IGNORE INTO replaced
            SELECT ?, ?, caption FROM replaced WHERE digest = ? ORDER BY rowid
        """
        rows = {table: self._rows_for(table, [before]).get(before) for table in _BLANK_ROWS}
        with self._transaction() as database:
            database.execute(descriptions, (after.digest, before.digest))
            database.execute(replaced, (after.location, after.digest, before.digest))
            for table, row in rows.items():
                # A row from before the photo itself changed must not become checked again.
                if row and row.digest == before.digest:
                    values = after.location, after.digest, *row.values
                    database.execute(f"REPLACE INTO {table} VALUES ({_marks(values)})", values)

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
                    f"{query} ORDER BY rowid DESC", (photo.location, photo.digest)
                )
            ]
        return [caption for caption in dict.fromkeys(found) if caption.strip()]

    def reviewed_photos(self) -> list[Photo]:
        """Every photo that has a review, as it was when it was last reviewed."""
        query = "SELECT path, digest FROM reviews ORDER BY rowid"
        with self._transaction() as database:
            digests = dict(database.execute(query))
        return [Photo(Path(os.fsdecode(path)), digest) for path, digest in digests.items()]

    def position(self) -> Position:
        """Its end, from which `changes` gives what is stored later."""
        query = "SELECT coalesce(max(rowid), 0) FROM {}"
        with self._transaction() as database:
            ends = (database.execute(query.format(table)) for table in Position._fields)
            return Position(*(end.fetchone()[0] for end in ends))

    def changes(
        self, photos: Mapping[bytes, Photo], since: Position
    ) -> tuple[dict[Photo, Review | None], dict[Photo, Annotations], Position]:
        """What anyone has stored after `since` for these photos, by location; and the new end."""

        def later(table: str, number: int) -> Iterator[tuple[Photo, _Row]]:
            with self._transaction() as database:
                found = database.execute(f"SELECT rowid, * FROM {table} WHERE rowid > ?", (number,))
                for row in map(_row, found.fetchall()):
                    if (photo := photos.get(row.path)) and photo.digest == row.digest:
                        yield photo, row

        end = self.position()
        return (
            {photo: row.review(photo) for photo, row in later("reviews", since.reviews)},
            {p: Annotations(*row.values) for p, row in later("field_edits", since.field_edits)},
            end,
        )

    def identify(self, paths: Sequence[Path], monitor: Monitor) -> list[Photo]:
        """The photos at these paths. Only files that are new or have changed are read."""
        names = [os.fsencode(path.absolute()) for path in paths]
        stored = self._select("digests", "path", set(names))
        known = {(name, stamp): digest for _, name, stamp, digest in stored}
        photos, new = [], []
        try:
            for path, name in zip(monitor.track(paths, "Listing the photos"), names, strict=True):
                digest = ""
                with suppress(OSError):  # Captioning it will say why.
                    facts = path.stat()
                    stamp = (
                        f"{facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns} {facts.st_ino}"
                    )
                    if not (digest := known.get((name, stamp), "")):
                        age = time.time() - max(facts.st_mtime, facts.st_ctime)
                        digest = content_hash(path)
                        if age > _SETTLED_SECONDS:
                            new.append((name, stamp, digest))
                photos.append(Photo(path, digest))
        finally:
            with self._transaction() as database:
                database.executemany("REPLACE INTO digests VALUES (?, ?, ?)", new)
        self._follow_metadata_changes(photos, monitor)
        return photos

    def _follow_metadata_changes(self, photos: Sequence[Photo], monitor: Monitor) -> None:
        """Carry over the exported photos whose file another program changed, but not its pixels."""
        rows = map(_row, self._select("exports", "path", {photo.location for photo in photos}))
        latest = {row.path: row for row in rows if not row.is_blank}
        for photo in photos:
            if (row := latest.get(photo.location)) and photo.digest not in ("", row.digest):
                monitor.check()
                if row.values[1] and row.values[1] == _pixel_hash(photo.path):
                    self.carry_over(Photo(photo.path, row.digest), photo)

    def _rows_for(self, table: str, photos: Sequence[Photo]) -> dict[Photo, _Row]:
        """Each photo's own row; or one from before it was moved or copied; or changed."""
        present = {photo.digest for photo in photos}
        by_path, by_digest = defaultdict(list), defaultdict(list)
        for row in map(_row, self._select(table, "path", {photo.location for photo in photos})):
            by_path[row.path].append(row)
        for row in map(_row, self._select(table, "digest", present)):
            by_digest[row.digest].append(row)

        def candidates(photo: Photo) -> Iterator[_Row]:
            here = by_path.get(photo.location, [])[::-1]
            yield from (row for row in here if row.digest == photo.digest)
            yield from _likely_origins(photo, by_digest.get(photo.digest, [])[::-1])
            # Unless the photo that was at this path is now at another.
            yield from (row for row in here if row.digest not in present)

        best = ((photo, next(candidates(photo), None)) for photo in photos)
        return {photo: row for photo, row in best if row}

    def _select(self, table: str, column: str, wanted: Collection[Any]) -> Iterator[Any]:
        """The rows with these values in a column, with their rowids. A value's newest is last."""
        values = list(wanted)
        for start in range(0, len(values), _ROWS_AT_ONCE):
            some = values[start : start + _ROWS_AT_ONCE]
            query = f"SELECT rowid, * FROM {table} WHERE {column} IN ({_marks(some)})"
            with self._transaction() as database:
                rows = database.execute(f"{query} ORDER BY rowid", some).fetchall()
            yield from rows


def _row(selected: Sequence[Any]) -> _Row:
    number, path, digest, *values = selected
    return _Row(number, path, digest, values)


def _likely_origins(photo: Photo, rows: Sequence[_Row]) -> list[_Row]:
    """The rows of identical files that a photo may have been moved or copied from, best first."""
    file, ranked = Path(os.fsdecode(photo.location)), []
    for row in rows:
        remains, is_renamed = False, row.file.name != file.name
        with suppress(OSError):
            remains = row.file.exists()
        # A blank row says only that this very file was never edited.
        if not row.is_blank or not is_renamed or (not remains and row.file.parent == file.parent):
            ranked.append(((remains, is_renamed, row.is_blank), row))
    return [row for _, row in sorted(ranked, key=lambda each: each[0])]


def _pixel_hash(path: Path) -> str:
    """A hash of the picture, which no change of metadata alters. Empty if it cannot be read."""
    with suppress(UserError, OSError):
        return hashlib.sha256(read_photo(path, _COMPARED_SIDE).tobytes()).hexdigest()
    return ""


def _marks(values: Iterable[Any]) -> str:
    return ", ".join("?" for _ in values)


def list_photos(paths: Sequence[Path], monitor: Monitor) -> list[Photo]:
    """The photos at these paths, and in the folders among them."""
    found = expand_folders(paths, PHOTO_SUFFIXES)
    if len(found) == 1:  # Refused now, and not after seconds of loading a network.
        read_photo(found[0], 1)
    with closing(CaptionStore()) as store:
        return store.identify(found, monitor)


class CaptionBatch:
    """Photos for a model to caption: those already `done` with these options, and the rest."""

    def __init__(
        self, photos: Sequence[Photo], model: str, request: CaptionRequest, monitor: Monitor
    ) -> None:
        self._spec, self._request = find_model(model, TASK.name), request
        self.variant = Variant.of(self._spec, request)
        monitor.phase("Looking for earlier captions")
        with closing(CaptionStore()) as store:
            stored = store.model_captions(photos, monitor, self.variant)
        self.done = {
            photo.path: CaptionResult(photo.path, made.description)
            for photo in photos
            for made in stored.get(photo.digest, {}).values()
        }
        self.pending = [photo for photo in photos if photo.path not in self.done]

    def run(self, phase: str, monitor: Monitor) -> Iterator[CaptionResult]:
        """Caption the pending photos, and store each result as it comes."""
        if not self.pending:
            return
        paths = [photo.path for photo in self.pending]
        results = load(self._spec, monitor).captions(paths, self._request, monitor)
        with closing(CaptionStore()) as store, closing(results):
            for photo in monitor.track(self.pending, phase):
                result = next(results)
                if photo.digest and not result.error:
                    store.save_description(photo, self.variant.key, result.description)
                yield result
