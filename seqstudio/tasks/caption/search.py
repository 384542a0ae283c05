"""The index of every captioned photo, and its search by words and by meaning."""

import hashlib
import heapq
import json
import os
import sqlite3
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seqstudio.core.database import Database
from seqstudio.core.jobs import Monitor
from seqstudio.tasks.caption.matching import WordIndex, parse_query
from seqstudio.tasks.caption.meaning import MIN_SIMILARITY, WIDTH, encode, meaning_available

# A photo's id is a hash of its row, so a reader sees what has changed from the ids alone.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS photos (
    id INTEGER PRIMARY KEY, path BLOB, digest TEXT, caption TEXT, keywords TEXT, device TEXT);
CREATE INDEX IF NOT EXISTS photos_by_path ON photos (path);
CREATE INDEX IF NOT EXISTS photos_by_digest ON photos (digest);
CREATE INDEX IF NOT EXISTS photos_by_caption ON photos (caption);
CREATE TABLE IF NOT EXISTS vectors (caption TEXT PRIMARY KEY, vector BLOB);
CREATE TABLE IF NOT EXISTS revision (id INTEGER PRIMARY KEY, token INTEGER);
CREATE TRIGGER IF NOT EXISTS unused_vectors AFTER DELETE ON photos BEGIN
    DELETE FROM vectors WHERE caption = old.caption
    AND NOT EXISTS (SELECT 1 FROM photos WHERE caption = old.caption);
END;
"""
_AMONG = "IN (SELECT value FROM json_each(?))"
_VECTORS_AT_ONCE = 128
_NAMED_FOLDERS = 3


class IndexedPhoto(NamedTuple):
    """What is searched of a photo."""

    path: Path
    digest: str
    caption: str
    keywords: tuple[str, ...] = ()


class Hit(NamedTuple):
    """A photo that a search found."""

    path: Path
    digest: str
    caption: str
    keywords: tuple[str, ...]
    similar: bool
    """Whether it was found by meaning, and lacks some of the words."""
    available: bool
    """False if its drive is not connected."""


class SearchResults(NamedTuple):
    """The best hits, and how many there are in all."""

    hits: list[Hit]
    by_words: int = 0
    by_meaning: int = 0


class _Row(NamedTuple):
    id: int
    path: bytes
    digest: str
    caption: str
    keywords: str
    device: str


class _Loaded:
    """The index in memory, which the threads of a process share."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.token: int | None = None
        self.rows: dict[int, _Row] = {}
        self.words = WordIndex[int]()
        self.places: dict[str, int] = {}
        self.vectors = np.zeros((0, WIDTH), np.float32)


@lru_cache(1)
def _loaded(_file: Path) -> _Loaded:
    return _Loaded()


class SearchIndex(Database):
    """The database that is searched. Opening one is cheap, so each job opens its own."""

    file_name, contents, version, schema = "search.sqlite", "search entries", 1, _SCHEMA

    def update(self, items: Iterable[IndexedPhoto]) -> None:
        folder_of = cache(lambda folder: (folder.resolve(), _device(folder)))
        rows = {}
        for item in items:
            folder, device = folder_of(item.path.parent)
            caption = item.caption.strip().encode(errors="replace").decode()
            fields = os.fsencode(folder / item.path.name), item.digest, caption
            values = *fields, json.dumps(item.keywords), device
            digest = hashlib.blake2b(ascii(values).encode(), digest_size=7).digest()
            rows[values[0]] = _Row(int.from_bytes(digest), *values)
        kept = [row for row in rows.values() if row.caption or row.keywords != "[]"]
        with self._writing() as database:
            database.executemany("INSERT OR IGNORE INTO photos VALUES (?, ?, ?, ?, ?, ?)", kept)
            replaced = ((row.path, row.id) for row in rows.values())
            database.executemany("DELETE FROM photos WHERE path = ? AND id != ?", replaced)

    def add_vectors(self, monitor: Monitor) -> int:
        if not meaning_available():
            return 0
        query = "SELECT caption FROM photos WHERE caption != '' EXCEPT SELECT caption FROM vectors"
        with self._transaction() as database:
            captions = [caption for (caption,) in database.execute(query)]
        for start in monitor.track(range(0, len(captions), _VECTORS_AT_ONCE), "Indexing meanings"):
            batch = captions[start : start + _VECTORS_AT_ONCE]
            vectors = encode(batch, monitor).astype(np.float16)
            with self._writing() as database:
                rows = zip(batch, map(np.ndarray.tobytes, vectors), strict=True)
                database.executemany("REPLACE INTO vectors VALUES (?, ?)", rows)
        return len(captions)

    def prune(self, monitor: Monitor) -> int:
        with self._transaction() as database:
            rows = list(map(_Row._make, database.execute("SELECT * FROM photos")))
        gone = [row.id for row in monitor.track(rows, "Checking the photos") if _is_deleted(row)]
        self._delete(gone)
        return len(gone)

    def folders(self) -> dict[Path, int]:
        with self._transaction() as database:
            paths = database.execute("SELECT path FROM photos ORDER BY path").fetchall()
        counts = Counter(os.path.dirname(path) for (path,) in paths)  # noqa: PTH120
        return {Path(os.fsdecode(folder)): count for folder, count in counts.items()}

    def forget(self, folder: Path) -> int:
        start = os.fsencode(folder.resolve() / "x")[:-1]
        with self._writing() as database:
            query = "DELETE FROM photos WHERE substr(path, 1, ?) = ?"
            return database.execute(query, (len(start), start)).rowcount

    def prepare(self, monitor: Monitor) -> None:
        self.search("photo", monitor, limit=0)

    def search(
        self,
        query: str,
        monitor: Monitor,
        limit: int | None = 200,
        meaning: bool = True,
        within: Iterable[Path] | None = None,
    ) -> SearchResults:
        if not (terms := parse_query(query)):
            return SearchResults([])
        loaded = _loaded(self._file)
        with monitor.holding(loaded.lock):
            self._catch_up(loaded)
            found = loaded.words.having(terms)
            points = loaded.words.closeness(terms, found)
            scores: dict[int, float] = {}
            if meaning and loaded.places and meaning_available():
                own = (loaded.vectors @ encode([query], monitor)[0]).tolist()
                scores = {
                    k: own[loaded.places[r.caption]]
                    for k, r in loaded.rows.items()
                    if r.caption in loaded.places
                }
            similar = {k for k, s in scores.items() if s >= MIN_SIMILARITY} - found
            if within is not None:
                paths = {os.fsencode(path.resolve()) for path in within}
                own_ids = {k for k, r in loaded.rows.items() if r.path in paths}
                found, similar = found & own_ids, similar & own_ids
            best = heapq.nlargest(
                len(loaded.rows) if limit is None else limit,
                found | similar,
                key=lambda k: (k in found, points[k], scores.get(k, 0)),
            )
            rows = [loaded.rows[key] for key in best]
        hits = [_hit(row, row.id in similar) for row in rows if not _is_deleted(row)]
        return SearchResults(hits, len(found), len(similar))

    def _catch_up(self, loaded: _Loaded) -> None:
        with self._transaction() as database:
            [token] = database.execute("SELECT max(token) FROM revision").fetchone()
            if token == loaded.token:
                return
            ids = {key for (key,) in database.execute("SELECT id FROM photos")}
            for key in loaded.rows.keys() - ids:
                del loaded.rows[key]
                loaded.words.remove(key)
            new = json.dumps(list(ids - loaded.rows.keys()))
            for row in map(
                _Row._make, database.execute(f"SELECT * FROM photos WHERE id {_AMONG}", (new,))
            ):
                loaded.rows[row.id] = row
                name = "/".join(Path(os.fsdecode(row.path)).parts[-_NAMED_FOLDERS - 1 :])
                loaded.words.put(row.id, row.caption, json.loads(row.keywords), name)
            stored = database.execute("SELECT * FROM vectors").fetchall()
        loaded.places = {caption: place for place, (caption, _) in enumerate(stored)}
        flat = np.frombuffer(b"".join(vector for _, vector in stored), np.float16)
        loaded.vectors, loaded.token = flat.reshape(-1, WIDTH).astype(np.float32), token

    def _delete(self, ids: Sequence[int]) -> None:
        if ids:
            with self._writing() as database:
                database.execute(f"DELETE FROM photos WHERE id {_AMONG}", (json.dumps(ids),))

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that tells every window's searches if it has changed anything."""
        with self._transaction() as database:
            before = database.total_changes
            yield database
            if database.total_changes > before:
                database.execute("REPLACE INTO revision VALUES (0, random())")


def _hit(row: _Row, similar: bool) -> Hit:
    path, keywords = Path(os.fsdecode(row.path)), tuple(json.loads(row.keywords))
    return Hit(path, row.digest, row.caption, keywords, similar, path.exists())


def _device(path: Path) -> str:
    for each in (path, *path.parents):
        if each.exists():
            return str(each.stat().st_dev)
    return ""


def _is_deleted(row: _Row) -> bool:
    path = Path(os.fsdecode(row.path))
    return not path.exists() and _device(path) == row.device
