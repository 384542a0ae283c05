"""The open photos with their captions, and every change that the user makes to them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.data.photo_metadata import PhotoMetadata
from seqstudio.tasks.caption.captioner import CaptionResult
from seqstudio.tasks.caption.entry import EDITED, Entry, Selection, load_entries
from seqstudio.tasks.caption.export import CaptionRecord
from seqstudio.tasks.caption.store import Annotations, CaptionStore, Photo, Position, Review
from seqstudio.tasks.caption.variants import Variant

Reviews = Mapping[Photo, Review | None]

_SYNC_MILLISECONDS = 1000


class Loaded(NamedTuple):
    """Entries, and where the store ended just before they were read."""

    entries: list[Entry]
    position: Position


def load(photos: Sequence[Photo], selection: Selection, monitor: Monitor) -> Loaded:
    """What a `PhotoList` takes, read in a job."""
    with closing(CaptionStore()) as store:
        position = store.position()
    return Loaded(load_entries(photos, selection, monitor), position)


class PhotoList(QObject):
    """The open photos, and those that a search found elsewhere. It saves each change at once."""

    filled = Signal()
    changed = Signal(object)
    """These entries have changed."""
    captioned = Signal()
    """The models' captions have changed, and not by the user's hand."""
    failed = Signal(str)
    noted = Signal(str, object)
    """What became of a caption, and the buttons that bring back another."""
    withdrawn = Signal(str)
    """A note whose buttons no longer apply."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.entries: list[Entry] = []
        """The open photos, by name."""
        self.selection = Selection()
        self._by_path: dict[Path, Entry] = {}
        self._by_location: dict[bytes, Photo] = {}
        self._store = CaptionStore()
        self._synced = Position()
        self._undoable: tuple[Photo, str] | None = None
        self._unsaved: dict[Photo, Review | None] = {}
        self._unsaved_annotations: dict[Photo, Annotations] = {}
        self._edited: set[Photo] = set()
        self._timer = QTimer(self, interval=_SYNC_MILLISECONDS)
        self._timer.timeout.connect(self.sync)
        self.destroyed.connect(self._store.close)

    def entry_at(self, path: Path) -> Entry | None:
        return self._by_path.get(path)

    def known_entries(self) -> dict[bytes, Entry]:
        """The open photos and those found elsewhere, by location."""
        return {entry.photo.location: entry for entry in self._by_path.values()}

    def fill(self, loaded: Loaded) -> None:
        """Make these the open photos."""
        self.entries, self._synced = loaded
        self._by_path, self._by_location = {}, {}
        self.adopt(loaded)
        self.filled.emit()

    def adopt(self, loaded: Loaded) -> None:
        """Let these be edited too, though they may not be among the open photos."""
        for entry in loaded.entries:
            entry.selection = self.selection
            self._by_path[entry.photo.path] = entry
            self._by_location[entry.photo.location] = entry.photo
        self._synced = Position(*map(min, self._synced, loaded.position))
        self._show(self._unsaved, self._unsaved_annotations)
        self.sync()
        self._timer.start()

    def select(self, selection: Selection) -> None:
        """Let other captioners' captions count. No caption is dropped."""
        if selection != self.selection:
            self.selection = selection
            for entry in self._by_path.values():
                entry.selection = selection
            self.changed.emit(list(self._by_path.values()))
            self.captioned.emit()

    def add_captions(self, variant: Variant, results: Sequence[CaptionResult]) -> None:
        entries = [self._by_path[result.photo] for result in results]
        for entry, result in zip(entries, results, strict=True):
            entry.add(variant, result)
        if entries:
            self.changed.emit(entries)
            self.captioned.emit()

    def files_changed(self, files: Mapping[Photo, PhotoMetadata]) -> None:
        """Take in photos as they are now that their metadata was written, with that metadata."""
        entries, histories = [], {}
        try:
            histories = self._store.export_histories(list(files))
        except UserError as error:
            self.failed.emit(str(error))
        for photo, metadata in files.items():
            if not (entry := self._by_path.get(photo.path)):
                continue
            before, entry.metadata = entry.photo, metadata
            entry.history = histories.get(photo, entry.history)
            entry.photo = self._by_location[before.location] = photo
            # What was typed while the file was written went to the photo as it was.
            if before in self._edited and photo.digest != before.digest:
                self._edited.add(entry.photo)
                if not (entry.review and entry.review.photo_changed):
                    self._unsaved[entry.photo] = entry.review
                self._unsaved_annotations[entry.photo] = entry.annotations
            entries.append(entry)
        self._save()
        self.changed.emit(entries)

    def sync(self) -> set[Photo]:
        """Take in what other windows have saved, and return the photos whose caption changed."""
        try:
            self._write()
            reviews, annotations, self._synced = self._store.changes(
                self._by_location, self._synced
            )
        except UserError:
            return set()  # Saving reports it.
        known = self._by_path
        reviews = {p: new for p, new in reviews.items() if new != known[p.path].review}
        annotations = {p: new for p, new in annotations.items() if new != known[p.path].annotations}
        before = {photo: known[photo.path].caption for photo in reviews}
        self._show(reviews, annotations)
        return {photo for photo, caption in before.items() if known[photo.path].caption != caption}

    def own_captions(self, entry: Entry) -> list[str]:
        """What the user has written for it before."""
        try:
            return [text for text in self._store.own_captions(entry.photo) if text != entry.caption]
        except UserError as error:
            self.failed.emit(str(error))
            return []

    def records(self, reviewed_only: bool = False, to_share: bool = False) -> list[CaptionRecord]:
        """The captions. Those `to_share` name each photo from the folder that holds them all."""
        return self.records_job(reviewed_only, to_share)(Monitor())

    def records_job(
        self, reviewed_only: bool = False, to_share: bool = False
    ) -> Callable[[Monitor], list[CaptionRecord]]:
        """The work that gives `records`, as thousands take too long for the window's thread."""
        self.sync()
        entries = [entry for entry in self.entries if entry.review or not reviewed_only]

        def work(monitor: Monitor) -> list[CaptionRecord]:
            made = ((e, e.record()) for e in monitor.track(entries, "Gathering the captions"))
            return [
                record._replace(file=Path(entry.name)) if to_share else record
                for entry, record in made
                if record.caption
            ]

        return work

    def edit(self, entry: Entry, caption: str, draft: str | None = None) -> None:
        """Save what was typed. `draft` is the text a keystroke ago, if that need not be kept."""
        overtaken = entry.photo in self.sync() and entry.source == EDITED
        theirs = entry.caption
        self.set_reviews({entry.photo: Review(caption, True, entry.checked)}, draft)
        if overtaken:
            self.noted.emit(
                f"Another window had just changed this caption to “{theirs}”. "
                "That is kept under “Use another”.",
                {"Use that one": partial(self.choose, entry, theirs)},
            )

    def annotate(self, entry: Entry, **typed: str | None) -> None:
        """Save its `keywords` or `alt_text` as typed. None goes back to what is suggested."""
        self.sync()
        if "keywords" in typed:
            entry.annotations = entry.with_keywords(typed["keywords"])
        if "alt_text" in typed:
            entry.annotations = entry.with_alt_text(typed["alt_text"])
        changes = {entry.photo: entry.annotations}
        self._unsaved_annotations |= changes
        self._edited.add(entry.photo)
        self._save()
        self._show({}, changes)

    def choose(self, entry: Entry, caption: str | None) -> None:
        """Put another caption in place of the present one. None discards the user's."""
        self.sync()
        before, after = entry.review, None
        if caption is not None:
            is_own = not entry.maker_of(caption) and caption not in entry.originals
            # What was checked is the caption that this replaces.
            after = Review(caption, is_own, entry.checked and caption == entry.caption)
        self.set_reviews({entry.photo: after})
        if before and before.edited and before.caption != caption:
            note = f"Your caption for {entry.name} is kept under “Use another”."
            self._undoable = entry.photo, note
            self.noted.emit(note, {"Undo": partial(self._restore, {entry: before})})

    def check(self, entry: Entry, checked: bool, shown: str | None = None) -> None:
        """Set the check mark. It fixes the caption as it reads now, or as it was `shown`."""
        if entry.photo in self.sync():
            self.noted.emit("Another window has changed this caption. Read it, then check it.", {})
            return
        unreviewed = Review(entry.caption if shown is None else shown)
        review = replace(entry.review or unreviewed, checked=checked, photo_changed=False)
        if review.caption:
            # A pick among the captions on offer outlasts its check.
            is_offered = entry.maker_of(review.caption) or review.caption in entry.originals
            is_pick = is_offered and review.caption != entry.default_caption
            is_own = checked or review.edited or is_pick
            self.set_reviews({entry.photo: review if is_own else None})

    def replace_all(self, pattern: re.Pattern[str], new: str) -> tuple[int, Callable[[], None]]:
        """Replace in every caption. Returns the count, and an undo for those not changed since."""

        def cased(found: re.Match[str]) -> str:
            return new[:1].upper() + new[1:] if found[0].istitle() and not found.start() else new

        def replaced(entry: Entry) -> Review:
            text = re.sub(r" +(?=[ .,])", "", pattern.sub(cased, entry.caption)).strip()
            return Review(text, True, entry.checked)

        self.sync()
        changes = [(e, e.review, replaced(e)) for e in self.entries if pattern.search(e.caption)]
        self.set_reviews({entry.photo: after for entry, _, after in changes})

        def undo() -> None:
            self.sync()
            self._restore({entry: old for entry, old, after in changes if entry.review == after})

        return len(changes), undo

    def set_reviews(self, reviews: Reviews, draft: str | None = None) -> None:
        """Save and show them. What cannot be saved now is tried again at each `sync`."""
        self._unsaved |= reviews
        self._edited.update(reviews)
        self._save(draft)
        self._show(reviews, {})

    def _restore(self, reviews: Mapping[Entry, Review | None]) -> None:
        """By entry, as a photo's file may have been rewritten since."""
        self.set_reviews({entry.photo: review for entry, review in reviews.items()})

    def _save(self, draft: str | None = None) -> None:
        try:
            self._write(draft)
        except UserError as error:
            self.failed.emit(str(error))

    def _write(self, draft: str | None = None) -> None:
        if self._unsaved:
            self._store.save_reviews(self._unsaved, draft)
            self._unsaved = {}
        if self._unsaved_annotations:
            self._store.save_annotations(self._unsaved_annotations)
            self._unsaved_annotations = {}

    def _show(self, reviews: Reviews, annotations: Mapping[Photo, Annotations]) -> None:
        if self._undoable and self._undoable[0] in reviews:  # Undo would now lose this change.
            self.withdrawn.emit(self._undoable[1])
            self._undoable = None
        entries = self._entries_of({*reviews, *annotations})
        for photo, entry in entries.items():
            entry.review = reviews.get(photo, entry.review)
            entry.annotations = annotations.get(photo, entry.annotations)
        if entries:
            self.changed.emit(list(entries.values()))

    def _entries_of(self, photos: Iterable[Photo]) -> dict[Photo, Entry]:
        return {photo: self._by_path[photo.path] for photo in photos if photo.path in self._by_path}
