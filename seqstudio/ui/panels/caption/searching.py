"""The page's search, and the upkeep of its index. Both run in the background."""

import threading
from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from seqstudio.core.jobs import Done, Event, Failed, Monitor, Outcome, Partial
from seqstudio.tasks.caption.entry import Entry, Selection, load_entries
from seqstudio.tasks.caption.matching import WordIndex, parse_query
from seqstudio.tasks.caption.meaning import meaning_available
from seqstudio.tasks.caption.search import Hit, SearchIndex
from seqstudio.tasks.caption.store import CaptionStore, Photo
from seqstudio.ui.panels.caption.photo_list import Loaded, PhotoList, load
from seqstudio.ui.state import recall, remember
from seqstudio.ui.widgets.basics import delayed
from seqstudio.ui.workers import Runner

_INDEX_MILLISECONDS = 500
_MOST_HITS = 200
_REVIEWS_INDEXED = "caption/reviews-indexed"


@dataclass(frozen=True)
class Found:
    """The photos that a search found, the best first."""

    entries: list[Entry]
    total: int
    """How many there are, as only the best of all folders are listed."""
    similar: Collection[Entry] = ()
    loaded: Loaded | None = None
    """Those of the entries that are new to the page."""


class Indexer(QObject):
    """Keeps the search index up to date with a photo list."""

    updated = Signal()
    failed = Signal(object)

    def __init__(self, photo_list: PhotoList, parent: QObject) -> None:
        super().__init__(parent)
        self._waiting: set[Entry] = set()
        self._in_hand: set[Entry] = set()
        self._writer, self._encoder = Runner(self), Runner(self)
        self._more_to_encode = False
        self._timer = delayed(self, _INDEX_MILLISECONDS, self.flush)
        photo_list.filled.connect(lambda: self._note(photo_list.entries))
        photo_list.changed.connect(self._note)
        self._writer.ended.connect(self._written)
        self._encoder.ended.connect(self._encoded)

    @property
    def is_behind(self) -> bool:
        return bool(self._waiting) or self._writer.busy or self._encoder.busy

    def start(self) -> None:
        """Drop deleted photos and, the first time, add those reviewed before there was an index."""
        work = partial(_tidy, not recall(_REVIEWS_INDEXED, False))
        if not self._writer.busy:
            self._writer.run(work, lambda _: remember(_REVIEWS_INDEXED, True))

    def flush(self) -> None:
        if self._waiting and not self._writer.busy:
            self._in_hand, self._waiting = self._waiting, set()
            self._writer.run(partial(_index, self._in_hand))

    def add_meanings(self) -> None:
        self._more_to_encode = self._encoder.busy
        if not self._encoder.busy:
            self._encoder.run(_add_vectors)

    def _note(self, entries: Iterable[Entry]) -> None:
        self._waiting.update(entries)
        if not self._timer.isActive():
            self._timer.start()

    def _written(self, outcome: Outcome) -> None:
        written, self._in_hand = self._in_hand, set()
        if isinstance(outcome, Done):
            self._note(())
            self.add_meanings()
            self.updated.emit()
        elif isinstance(outcome, Failed):
            self._waiting |= written  # For the next change to try again.
            self.failed.emit(outcome)

    def _encoded(self, outcome: Outcome) -> None:
        if isinstance(outcome, Done):
            if self._more_to_encode:
                self.add_meanings()
            self.updated.emit()
        elif isinstance(outcome, Failed):
            self.failed.emit(outcome)


def _index(entries: Iterable[Entry], monitor: Monitor) -> None:
    items = []
    for entry in entries:
        monitor.check()
        # A photo stays findable while the captioner that described it is switched off.
        if entry.caption or entry.review or entry.statement or not entry.captions:
            items.append(entry.indexed())
    with closing(SearchIndex()) as index:
        index.update(items)


def _tidy(add_reviewed: bool, monitor: Monitor) -> None:
    if add_reviewed:
        with closing(CaptionStore()) as store:
            photos = [photo for photo in store.reviewed_photos() if photo.path.exists()]
        entries = load_entries(photos, Selection(), monitor)
        _index((entry for entry in entries if entry.review), monitor)
    with closing(SearchIndex()) as index:
        index.prune(monitor)


def _add_vectors(monitor: Monitor) -> None:
    with closing(SearchIndex()) as index:
        index.add_vectors(monitor)


class PhotoSearch(QObject):
    """Searches the open photos, or all captioned folders."""

    found = Signal(object)
    outdated = Signal()
    """The index has caught up since the last search, which may now find more."""
    forgotten = Signal(object, int)
    """A folder that searches now leave out, and its number of photos."""
    failed = Signal(object)

    def __init__(self, photo_list: PhotoList, page: QObject) -> None:
        super().__init__(page)
        self._photo_list = photo_list
        self.indexer = Indexer(photo_list, self)
        self._runner, self._preparer = Runner(page), Runner(self)
        self._words = _OpenWords([])
        self._was_behind = False
        self._runner.reported.connect(self._reported)
        self._runner.ended.connect(self._ended)
        self.indexer.updated.connect(self._index_updated)
        self.indexer.failed.connect(self.failed)
        photo_list.filled.connect(self._read_words)
        photo_list.changed.connect(lambda entries: self._words.changed.extend(entries))

    @property
    def busy(self) -> bool:
        return self._runner.busy

    def prepare(self) -> None:
        """Load the index and MiniLM ahead of a search, which reports any fault with them."""
        self._preparer.run(partial(_prepare, self._words))

    def search(self, query: str, everywhere: bool) -> None:
        self.indexer.flush()
        self._was_behind = self.indexer.is_behind
        if everywhere:
            known, selection = self._photo_list.known_entries(), self._photo_list.selection
            work = partial(_search_everywhere, query, known, selection)
        else:
            work = partial(_search_open, query, self._words)
        self._runner.run(work, self._take)

    def stop(self) -> None:
        self._runner.stop()

    def forget(self, folder: Path) -> None:
        """Take a folder's photos out of the index."""

        def work(_monitor: Monitor) -> int:
            with closing(SearchIndex()) as index:
                return index.forget(folder)

        self._runner.run(work, partial(self.forgotten.emit, folder))

    def add_meanings(self) -> None:
        """Index the captions' meanings, now that MiniLM is there, and then search again."""
        self._was_behind = True
        self.indexer.add_meanings()

    def _read_words(self) -> None:
        self._words = _OpenWords(self._photo_list.entries)
        self._preparer.run(partial(self._words.find, ""))

    def _index_updated(self) -> None:
        if self._was_behind:
            self.outdated.emit()

    def _reported(self, event: Event) -> None:
        if isinstance(event, Partial):
            self._take(event.value)

    def _take(self, found: Found) -> None:
        if found.loaded:
            self._photo_list.adopt(found.loaded)
        self.found.emit(found)

    def _ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed):
            self.failed.emit(outcome)


class _OpenWords:
    """The words of the open photos, which jobs bring up to date and search."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self.changed = deque(entries)
        self._index = WordIndex[Entry]()
        self._lock = threading.Lock()

    def find(self, query: str, monitor: Monitor) -> list[Entry]:
        with monitor.holding(self._lock):
            while self.changed:
                monitor.check()
                entry = self.changed.popleft()
                # An error quotes the file's name, which must not rank as a caption's words do.
                error = entry.error.replace(entry.photo.path.name, "")
                text = f"{entry.caption or error} {entry.description}"
                self._index.put(entry, text, entry.keywords, entry.name)
            terms = parse_query(query)
            found = self._index.having(terms)
            points = self._index.closeness(terms, found)
        return sorted((e for e in self.entries if e in found), key=lambda entry: -points[entry])


def _prepare(words: _OpenWords, monitor: Monitor) -> None:
    words.find("", monitor)
    with closing(SearchIndex()) as index:
        index.prepare(monitor)


def _search_open(query: str, words: _OpenWords, monitor: Monitor) -> Found:
    by_words = words.find(query, monitor)
    if not meaning_available():
        return Found(by_words, len(by_words))
    if by_words:  # MiniLM takes a moment to load.
        monitor.report(Partial(Found(by_words, len(by_words))))
    matched = set(by_words)
    others = {entry.photo.location: entry for entry in words.entries if entry not in matched}
    with closing(SearchIndex()) as index:
        within = (entry.photo.path for entry in others.values())
        hits = index.search(query, monitor, _MOST_HITS, within=within).hits
    near = (others.get(_photo(hit).location) for hit in hits if hit.similar)
    similar = dict.fromkeys(filter(None, near))
    return Found([*by_words, *similar], len(by_words) + len(similar), similar)


def _search_everywhere(
    query: str, known: Mapping[bytes, Entry], selection: Selection, monitor: Monitor
) -> Found:
    with closing(SearchIndex()) as index:
        results = index.search(query, monitor, _MOST_HITS)
    hits = {_photo(hit).location: hit for hit in results.hits}
    new = [hit for location, hit in hits.items() if location not in known]
    with closing(CaptionStore()) as store:
        photos = store.identify([hit.path for hit in new], monitor)
    photos = [
        photo if photo.digest else _photo(hit) for photo, hit in zip(photos, new, strict=True)
    ]
    loaded = load(photos, selection, monitor)
    for entry, hit in zip(loaded.entries, new, strict=True):
        entry.name = "/".join(hit.path.parts[-2:])
        if not hit.available:
            entry.error = f"The drive with {hit.path.parent} is not connected."
    added = {entry.photo.location: entry for entry in loaded.entries}
    entries = {known.get(location) or added[location]: hit for location, hit in hits.items()}
    is_cut = results.by_words + results.by_meaning > _MOST_HITS
    total = results.by_words + results.by_meaning if is_cut else len(entries)
    return Found(list(entries), total, {e for e, hit in entries.items() if hit.similar}, loaded)


def _photo(hit: Hit) -> Photo:
    return Photo(hit.path, hit.digest)
