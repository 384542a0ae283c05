"""Finding the photos whose translated caption a person should look at."""

from collections.abc import Iterable
from functools import partial
from itertools import islice

from PySide6.QtCore import QObject, Signal

from seqstudio.core.jobs import Failed, Outcome
from seqstudio.tasks.caption.entry import Entry
from seqstudio.tasks.caption.store import Photo
from seqstudio.tasks.caption.translations import stored_translations
from seqstudio.ui.panels.caption.photo_list import PhotoList
from seqstudio.ui.panels.caption.translation import CaptionTranslator, Translations
from seqstudio.ui.widgets.basics import delayed
from seqstudio.ui.workers import Runner

_PAUSE_MILLISECONDS = 300
_TRANSLATED_AT_ONCE, _READ_AT_ONCE = 32, 1000


class TranslationChecker(QObject):
    """Keeps the problem of each photo's translation, if it has one, up to date in the background.

    It reads the translations that are stored, and makes the others only while `translates`.
    """

    changed = Signal()
    failed = Signal(object)

    def __init__(
        self, photo_list: PhotoList, translator: CaptionTranslator, parent: QObject
    ) -> None:
        super().__init__(parent)
        self._photo_list, self._translator = photo_list, translator
        self.problems: dict[Entry, str] = {}
        self.translates = False
        self._waiting: dict[Entry, None] = {}
        self._runner = Runner(self)
        self._pause = delayed(self, _PAUSE_MILLISECONDS, self._check_waiting)
        photo_list.filled.connect(self._start_over)
        photo_list.changed.connect(self._add)
        translator.language_changed.connect(self._start_over)
        translator.translated.connect(self._add_photo)
        translator.offer.arrived.connect(self.check_all)
        self._runner.ended.connect(self._ended)

    @property
    def language(self) -> str:
        return self._translator.language

    @property
    def busy(self) -> bool:
        return bool(self._waiting) or self._runner.busy

    def set_translating(self, translates: bool) -> None:
        if translates != self.translates:
            self.translates = translates
            if translates:
                self.check_all()

    def check_all(self) -> None:
        self._add(self._photo_list.entries)

    def stop(self) -> None:
        self._waiting = {}
        self._runner.stop()

    def _start_over(self) -> None:
        self.stop()
        self.problems.clear()
        self.check_all()
        self.changed.emit()

    def _add_photo(self, photo: Photo | None) -> None:
        if photo and (entry := self._photo_list.entry_at(photo.path)):
            self._add([entry])

    def _add(self, entries: Iterable[Entry]) -> None:
        if self.language:
            self._waiting |= dict.fromkeys(entries)
            if not self._pause.isActive():
                self._pause.start()

    def _check_waiting(self) -> None:
        if self._runner.busy or not self._waiting:
            return
        most = _TRANSLATED_AT_ONCE if self.translates else _READ_AT_ONCE
        photos = {entry: entry.photo for entry in islice(self._waiting, most)}
        for entry in photos:
            del self._waiting[entry]
        captions = {photo: entry.caption for entry, photo in photos.items()}
        if self.translates:
            work = self._translator.translations_job(captions)
        else:
            work = partial(stored_translations, captions, self.language)
        self._runner.run(work, partial(self._take, photos))

    def _take(self, photos: dict[Entry, Photo], found: Translations) -> None:
        for entry, photo in photos.items():
            if photo in found and found[photo].problem:
                self.problems[entry] = found[photo].problem
            else:
                self.problems.pop(entry, None)
        self._check_waiting()
        self.changed.emit()

    def _ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed):
            self._waiting = {}
            self.changed.emit()
            if self.translates:  # Otherwise nobody asked, and the translation's own note says it.
                self.failed.emit(outcome)
        else:
            self._add(())
