"""The index of every captioned photo, and its search by words and by meaning."""

import hashlib
import heapq
import json
import os
import sqlite3
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from seqstudio.core.database import Database
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import content_hash
from seqstudio.tasks.caption.matching import WordIndex, parse_query
from seqstudio.tasks.caption.meaning import MeaningIndex, encode, meaning_available
from seqstudio.tasks.caption.words import singular

# A photo's id is a hash of its row, so a reader sees what has changed from the ids alone.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY, path BLOB, digest TEXT, caption TEXT, keywords TEXT, description TEXT,
    device TEXT);
CREATE INDEX IF NOT EXISTS entries_by_path ON entries (path);
CREATE INDEX IF NOT EXISTS entries_by_digest ON entries (digest);
CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB);
CREATE TABLE IF NOT EXISTS revision (id INTEGER PRIMARY KEY, token INTEGER);
"""
_AMONG = "IN (SELECT value FROM json_each(?))"
_VECTORS_AT_ONCE = 256
_NAMED_FOLDERS = 3


class IndexedPhoto(NamedTuple):
    """What is searched of a photo."""

    path: Path
    digest: str
    caption: str
    keywords: tuple[str, ...] = ()
    description: str = ""
    """A model's, which is searched along with a caption that came with the photo."""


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
    description: str
    device: str
    """Of its drive, which tells a deleted folder from one that is not connected."""

    def photo(self) -> IndexedPhoto:
        path, keywords = Path(os.fsdecode(self.path)), tuple(json.loads(self.keywords))
        return IndexedPhoto(path, self.digest, self.caption, keywords, self.description)

    def state(self) -> Literal["present", "unavailable", "gone"]:
        path = Path(os.fsdecode(self.path))
        try:
            if path.exists():
                return "present"
            # A drive's number can change, but the folder that one is mounted on is empty.
            in_use = path.parent.is_dir() and any(path.parent.iterdir())
        except OSError:
            return "unavailable"
        return "gone" if in_use or _device(path) == self.device else "unavailable"


class _Loaded:
    """The index in memory, which the threads of a process share. Photos go by small numbers."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.token: int | None = None
        self.rows: dict[int, _Row] = {}
        self.numbers: dict[int, int] = {}
        self.words = WordIndex[int]()
        self.meanings = MeaningIndex(self.words)
        self._free: list[int] = []

    def add(self, row: _Row) -> None:
        number = self._free.pop() if self._free else len(self.rows)
        self.rows[number], self.numbers[row.id] = row, number
        folder, name = os.path.split(os.fsdecode(row.path))
        text = f"{row.caption} {row.description}".strip()
        self.words.put(number, text, json.loads(row.keywords), f"{_named(folder)}/{name}")
        self.meanings.put(number, text)

    def remove(self, row_id: int) -> None:
        number = self.numbers.pop(row_id)
        del self.rows[number]
        self.words.remove(number)
        self.meanings.put(number, "")
        self._free.append(number)


@lru_cache(1)
def _loaded(_file: Path) -> _Loaded:
    return _Loaded()


class SearchIndex(Database):
    """The database that is searched. Opening one is cheap, so each job opens its own."""

    file_name, contents, version, schema = "search.sqlite", "search entries", 1, _SCHEMA

    def update(self, items: Iterable[IndexedPhoto]) -> None:
        """Add or change photos. One with no caption and no keywords is taken out."""
        rows, key, device = {}, _path_keys(), cache(_device)
        for path, digest, caption, keywords, description in items:
            texts = _storable(caption), json.dumps(keywords), _storable(description)
            values = key(path), digest, *texts, device(path.absolute().parent)
            row_hash = hashlib.blake2b(ascii(values).encode(), digest_size=7).digest()
            rows[values[0]] = _Row(int.from_bytes(row_hash), *values)
        kept = [row for row in rows.values() if row.caption or row.keywords != "[]"]
        copies = self._rows(f"WHERE digest {_AMONG}", [row.digest for row in kept])
        moved = [(row.id,) for row in copies if row.path not in rows and row.state() == "gone"]
        with self._writing() as database:
            database.executemany("DELETE FROM entries WHERE id = ?", moved)
            replaced = ((row.path, row.id) for row in rows.values())
            database.executemany("DELETE FROM entries WHERE path = ? AND id != ?", replaced)
            database.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)", kept)

    def add_vectors(self, monitor: Monitor) -> int:
        """Store the vectors that are lacking, and count them. A stop keeps those that are done."""
        if not meaning_available():
            return 0
        with self._in_memory(monitor) as loaded:
            texts = loaded.meanings.missing()
        count = 0
        for start in monitor.track(range(0, len(texts), _VECTORS_AT_ONCE), "Indexing by meaning"):
            batch = texts[start : start + _VECTORS_AT_ONCE]
            done = self._vectors(batch)  # By another window, meanwhile.
            if batch := [text for text in batch if text not in done]:
                vectors = map(np.ndarray.tobytes, encode(batch, monitor).astype(np.float16))
                with self._writing() as database:
                    rows = zip(batch, vectors, strict=True)
                    database.executemany("REPLACE INTO vectors VALUES (?, ?)", rows)
                count += len(batch)
        return count

    def prune(self, monitor: Monitor) -> int:
        """Follow the photos that were moved nearby, drop the others that are gone, and count those.

        Photos on a drive that is not connected stay.
        """
        rows = monitor.track(self._rows(), "Looking for the photos")
        gone, subfolders = (
            [row.photo() for row in rows if row.state() == "gone"],
            cache(_subfolders),
        )
        moved = [
            photo._replace(path=path)
            for photo in monitor.track(gone, "Looking for moved photos")
            if (path := _moved_to(photo, subfolders))
        ]
        # A photo that has been opened in its new place may have a newer caption there.
        known = {row.path for row in self._rows()} if moved else set()
        self.update(photo for photo in moved if os.fsencode(photo.path) not in known)
        with self._writing() as database:
            paths = ((os.fsencode(photo.path),) for photo in gone)
            database.executemany("DELETE FROM entries WHERE path = ?", paths)
        self._drop_unused_vectors(monitor)
        return len(gone) - len(moved)

    def folders(self) -> dict[Path, int]:
        """How many photos each folder has in the index."""
        with self._transaction() as database:
            paths = database.execute("SELECT path FROM entries ORDER BY path").fetchall()
        counts = Counter(os.path.split(path)[0] for (path,) in paths)
        return {Path(os.fsdecode(folder)): count for folder, count in counts.items()}

    def forget(self, folder: Path) -> int:
        """Take out the photos of a folder and its subfolders, and count them."""
        start = os.fsencode(str(folder.resolve()).rstrip(os.sep) + os.sep)
        with self._writing() as database:
            query = "DELETE FROM entries WHERE substr(path, 1, ?) = ?"
            count = database.execute(query, (len(start), start)).rowcount
        self._drop_unused_vectors(Monitor())
        return count

    def prepare(self, monitor: Monitor) -> None:
        """Load the index and MiniLM, so that the first search is as quick as the rest."""
        self.search("photo", monitor, limit=0)

    def search(
        self,
        query: str,
        monitor: Monitor,
        limit: int | None = 200,
        meaning: bool = True,
        within: Iterable[Path] | None = None,
    ) -> SearchResults:
        """The photos that have the query's words, and then those that are similar in meaning."""
        paths = None if within is None else set(map(_path_keys(), within))
        rows, by_words, by_meaning = self._ranked(query, monitor, limit, meaning, paths)
        states = [row.state() for row in rows]
        if "gone" in states:
            self.prune(monitor.quiet())
            rows, by_words, by_meaning = self._ranked(query, monitor, limit, meaning, paths)
            states = [row.state() for row in rows]
        hits = [
            Hit(*row.photo()[:4], similar=place >= by_words, available=state == "present")
            for place, (row, state) in enumerate(zip(rows, states, strict=True))
        ]
        return SearchResults(hits, by_words, by_meaning)

    def _ranked(
        self,
        query: str,
        monitor: Monitor,
        limit: int | None,
        meaning: bool,
        paths: set[bytes] | None,
    ) -> tuple[list[_Row], int, int]:
        """The best rows, and how many match by words and by meaning."""
        if not (terms := parse_query(query)):
            return [], 0, 0
        with self._in_memory(monitor) as loaded:
            rows, found, similar = loaded.rows, loaded.words.having(terms), set[int]()
            if meaning and meaning_available():
                meanings = loaded.meanings.find(query, terms, monitor)
                similarity, similar = meanings.similarity.tolist(), meanings.matches - found
            else:
                similarity = [0.0] * (max(rows, default=0) + 1)
            if paths is not None:
                allowed = {number for number, row in rows.items() if row.path in paths}
                found, similar = found & allowed, similar & allowed
            points = loaded.words.closeness(terms, found)

            def rank(number: int) -> tuple[bool, int, float, int, bytes]:
                # Where meaning does not tell, a shorter caption is more about the words.
                row, is_similar = rows[number], number in similar
                own = points.get(number, 0)
                return is_similar, -own, -similarity[number], len(row.caption), row.path

            best = heapq.nsmallest(len(rows) if limit is None else limit, found | similar, rank)
            return [rows[number] for number in best], len(found), len(similar)

    @contextmanager
    def _in_memory(self, monitor: Monitor) -> Iterator[_Loaded]:
        """The index for this thread alone, with what any window has changed since the last use."""
        loaded = _loaded(self._file)
        with monitor.holding(loaded.lock):
            with self._transaction() as database:
                [token] = database.execute("SELECT max(token) FROM revision").fetchone()
            if token != loaded.token:
                with self._transaction() as database:
                    ids = {row_id for (row_id,) in database.execute("SELECT id FROM entries")}
                for row_id in loaded.numbers.keys() - ids:
                    loaded.remove(row_id)
                for row in self._rows(f"WHERE id {_AMONG}", list(ids - loaded.numbers.keys())):
                    loaded.add(row)
                loaded.meanings.add_vectors(self._vectors(loaded.meanings.missing()))
                loaded.token = token
            yield loaded

    def _rows(self, condition: str = "", *lists: Sequence[Any]) -> list[_Row]:
        with self._transaction() as database:
            query, values = f"SELECT * FROM entries {condition}", list(map(json.dumps, lists))
            return list(map(_Row._make, database.execute(query, values)))

    def _vectors(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        with self._transaction() as database:
            rows = database.execute(
                f"SELECT * FROM vectors WHERE text {_AMONG}", [json.dumps(texts)]
            )
            return {text: np.frombuffer(vector, np.float16) for text, vector in rows}

    def _drop_unused_vectors(self, monitor: Monitor) -> None:
        with self._in_memory(monitor) as loaded:
            words = json.dumps(list(map(singular, loaded.words.caption_words())))
        texts = "SELECT trim(caption || ' ' || description) FROM entries"
        unused = f"text NOT IN ({texts}) AND text NOT {_AMONG}"
        with self._transaction() as database:
            database.execute(f"DELETE FROM vectors WHERE {unused}", [words])

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that tells every window's searches if it has changed anything."""
        with self._transaction() as database:
            before = database.total_changes
            yield database
            if database.total_changes > before:
                database.execute("REPLACE INTO revision VALUES (0, random())")


def _storable(text: str) -> str:
    # SQLite's JSON ends a text at a null character.
    return text.replace("\0", " ").strip().encode(errors="replace").decode()


def _path_keys() -> Callable[[Path], bytes]:
    """A function that gives a path as it is stored, and resolves each folder only once."""
    resolved = cache(Path.resolve)
    return lambda path: os.fsencode(resolved(path.parent) / path.name)


@lru_cache(1024)
def _named(folder: str) -> str:
    """The last folders of a path. The home folder is left out, as it names every photo alike."""
    path = Path(folder)
    own = path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path
    return "/".join(own.parts[-_NAMED_FOLDERS:])


def _device(path: Path) -> str:
    """The drive of the nearest folder that is there."""
    for each in (path, *path.parents):
        with suppress(OSError):
            return str(each.stat().st_dev)
    return ""


def _subfolders(folder: Path) -> list[Path]:
    """Without the hidden ones, such as the trash."""
    with suppress(OSError):
        visible = (each for each in folder.iterdir() if not each.name.startswith((".", "$")))
        return [each for each in visible if each.is_dir()]
    return []


def _moved_to(photo: IndexedPhoto, subfolders: Callable[[Path], list[Path]]) -> Path | None:
    """The same file in a folder that was renamed, or one folder further down."""
    base = next((folder for folder in photo.path.parents if folder.is_dir()), photo.path.parent)
    parts = photo.path.relative_to(base).parts
    for folder in subfolders(base):
        for path in (folder.joinpath(*parts[1:]), folder.joinpath(*parts)):
            with suppress(OSError):
                if path.is_file() and content_hash(path) == photo.digest:
                    return path.parent.resolve() / path.name
    return None
