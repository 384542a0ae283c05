"""The open photos with their captions, as a list model."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from PySide6.QtCore import QAbstractListModel, QObject, Qt, QTimer, Signal

from seqstudio.core.errors import UserError
from seqstudio.tasks.caption.captioner import CaptionResult, Description
from seqstudio.tasks.caption.export import CaptionRecord
from seqstudio.tasks.caption.store import CaptionStore, Photo, Review

Reviews = Mapping[Photo, Review | None]

_SYNC_MILLISECONDS = 1000


@dataclass
class Entry:
    """An open photo, with all that is known of it."""

    photo: Photo
    name: str
    review: Review | None
    descriptions: dict[str, Description] = field(default_factory=dict)
    """By model. The first is the one whose caption counts."""
    error: str = ""

    @property
    def caption(self) -> str:
        if self.review:
            return self.review.caption
        return self.model_caption

    @property
    def model_caption(self) -> str:
        return next((each.caption for each in self.descriptions.values()), "")

    @property
    def checked(self) -> bool:
        return bool(self.review and self.review.checked)

    @property
    def source(self) -> str:
        if self.review and self.review.edited:
            return "edited"
        return self.model_of(self.caption) or "earlier model"

    def model_of(self, caption: str) -> str:
        """The model that offers this caption. Empty if none does."""
        return next(
            (m for m, d in self.descriptions.items() if caption in (d.caption, *d.alternatives)), ""
        )


class PhotoList(QAbstractListModel):
    """The list model of the open photos. It saves each review at once."""

    failed = Signal(str)
    noted = Signal(str, object)
    """What became of a caption, and the buttons that bring back another."""
    withdrawn = Signal(str)
    """A note whose buttons no longer apply."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.entries: list[Entry] = []
        self.general = ""
        """The name of the general captioner, which is more often right than the other."""
        self._rows: dict[Path, int] = {}
        self._store = CaptionStore()
        self._synced = 0
        self._undoable: tuple[Photo, str] | None = None
        self._unsaved: dict[Photo, Review | None] = {}
        self._timer = QTimer(self, interval=_SYNC_MILLISECONDS)
        self._timer.timeout.connect(self.sync)
        self.destroyed.connect(self._store.close)

    def rowCount(self, parent: Any = None) -> int:
        return len(self.entries)

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role != Qt.ItemDataRole.AccessibleTextRole:
            return None
        entry = self.entries[index.row()]
        checked = ", checked" if entry.checked else ""
        return f"{entry.name}{checked}: {entry.caption or entry.error}"

    def fill(self, reviews: Reviews) -> None:
        """Show these photos, each named by its path from the folder that holds them all."""
        paths = [photo.path.absolute().parts for photo in reviews]
        levels = zip(*(parts[:-1] for parts in paths), strict=False)
        depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
        self.beginResetModel()
        self.entries = [
            Entry(photo, "/".join(parts[depth:]), review)
            for (photo, review), parts in zip(reviews.items(), paths, strict=True)
        ]
        self._rows = {photo.path: row for row, photo in enumerate(reviews)}
        self.endResetModel()
        self._synced = 0
        self._show(self._unsaved)
        self.sync()
        self._timer.start()

    def sync(self) -> set[Photo]:
        """Take in what other windows have saved, and return the photos whose caption changed."""
        try:
            if self._unsaved:
                self._store.save_reviews(self._unsaved)
                self._unsaved = {}
            photos = (entry.photo for entry in self.entries)
            stored, self._synced = self._store.changes(photos, self._synced)
        except UserError:
            return set()  # Saving reports it.
        entries = {photo: self.entries[self._rows[photo.path]] for photo in stored}
        before = {photo: entry.caption for photo, entry in entries.items()}
        self._show({p: review for p, review in stored.items() if review != entries[p].review})
        return {photo for photo, entry in entries.items() if entry.caption != before[photo]}

    def own_captions(self, entry: Entry) -> list[str]:
        """What the user has written for it before."""
        try:
            return [text for text in self._store.own_captions(entry.photo) if text != entry.caption]
        except UserError as error:
            self.failed.emit(str(error))
            return []

    def forget_captions(self) -> None:
        for entry in self.entries:
            entry.descriptions, entry.error = {}, ""
        self._changed(range(len(self.entries)))

    def add_captions(self, model: str, results: Sequence[CaptionResult]) -> None:
        rows = [self._rows[result.photo] for result in results]
        for row, result in zip(rows, results, strict=True):
            entry = self.entries[row]
            entry.error = result.error
            if not result.error:
                new, old = {model: result.description}, entry.descriptions
                entry.descriptions = new | old if model == self.general else old | new
        self._changed(rows)

    def records(self, reviewed_only: bool = False, to_share: bool = False) -> list[CaptionRecord]:
        """The captions. Those `to_share` name each photo from the folder that holds them all."""
        self.sync()
        return [
            CaptionRecord(
                Path(entry.name) if to_share else entry.photo.path.absolute(),
                entry.caption.strip(),
                entry.source,
                entry.checked,
            )
            for entry in self.entries
            if entry.caption.strip() and (entry.review or not reviewed_only)
        ]

    def edit(self, entry: Entry, caption: str, draft: str | None = None) -> None:
        """Save what was typed. `draft` is the text a keystroke ago, if that need not be kept."""
        overtaken = entry.photo in self.sync() and entry.source == "edited"
        theirs = entry.caption
        self.set_reviews({entry.photo: Review(caption, True, entry.checked)}, draft)
        if overtaken:
            self.noted.emit(
                f"Another window had just changed this caption to “{theirs}”. "
                "That is kept under “Use another”.",
                {"Use that one": partial(self.choose, entry, theirs)},
            )

    def choose(self, entry: Entry, caption: str | None) -> None:
        """Put another caption in place of the present one. None goes back to the model's."""
        self.sync()
        before = entry.review
        # What was checked is the caption that this replaces.
        checked = entry.checked and caption == entry.caption
        after = None if caption is None else Review(caption, not entry.model_of(caption), checked)
        self.set_reviews({entry.photo: after})
        if before and before.edited and before.caption != caption:
            note = f"Your caption for {entry.name} is kept under “Use another”."
            self._undoable = entry.photo, note
            self.noted.emit(note, {"Undo": partial(self.set_reviews, {entry.photo: before})})

    def check(self, entry: Entry, checked: bool) -> None:
        """Set the check mark, which fixes the caption as it reads now."""
        if entry.photo in self.sync():
            self.noted.emit("Another window has changed this caption. Read it, then check it.", {})
            return
        review = replace(
            entry.review or Review(entry.caption), checked=checked, photo_changed=False
        )
        if entry.caption:
            # A pick among the models' captions outlasts its check.
            is_pick = entry.model_of(review.caption) and review.caption != entry.model_caption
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
            self.set_reviews({e.photo: old for e, old, after in changes if e.review == after})

        return len(changes), undo

    def set_reviews(self, reviews: Reviews, draft: str | None = None) -> None:
        """Save and show them. What cannot be saved now is tried again at each `sync`."""
        self._unsaved |= reviews
        try:
            self._store.save_reviews(self._unsaved, draft)
            self._unsaved = {}
        except UserError as error:
            self.failed.emit(str(error))
        self._show(reviews)

    def _show(self, reviews: Reviews) -> None:
        if self._undoable and self._undoable[0] in reviews:  # Undo would now lose this change.
            self.withdrawn.emit(self._undoable[1])
            self._undoable = None
        shown = {
            self._rows[p.path]: review for p, review in reviews.items() if p.path in self._rows
        }
        for row, review in shown.items():
            self.entries[row].review = review
        self._changed(shown)

    def _changed(self, rows: Iterable[int]) -> None:
        if rows := list(rows):
            self.dataChanged.emit(self.index(min(rows)), self.index(max(rows)))
