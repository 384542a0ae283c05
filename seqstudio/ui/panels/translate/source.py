"""The text on the page: typing it, opening it, and coming back to earlier ones."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from seqstudio.core.errors import UserError
from seqstudio.core.jobs import Monitor
from seqstudio.core.paths import note_source
from seqstudio.data.documents.reader import open_document
from seqstudio.data.files import require_file
from seqstudio.data.languages import Pair, language_name
from seqstudio.tasks.translate.drafts import Draft, DraftStore, require_length
from seqstudio.ui.dialogs import confirm
from seqstudio.ui.panels.translate.text_boxes import SourceBox
from seqstudio.ui.widgets.basics import delayed, menu_button, text_of

# A larger file of text holds more than the page takes, whatever its markup and encoding.
_MAX_FILE_MB = 50
# A longer text is saved when the typing pauses, as that takes too long for every key.
_SAVED_AT_ONCE, _SAVE_MILLISECONDS = 100_000, 400


def read_draft(path: Path, encoding: str, monitor: Monitor) -> Draft:
    """A file as a draft."""
    repairs: list[str] = []
    if path.suffix.lower() not in (".docx", ".pdf"):  # Those hold pictures too.
        require_file(path, _MAX_FILE_MB)
    document = open_document(path, encoding, repairs)
    if not document.text.strip():
        raise UserError(f"{path.name} holds no text.")
    require_length(document.text, path.name)
    monitor.notice(*repairs)
    file = None if document.editable else path.read_bytes()
    return Draft(
        document.text, ("", ""), path.absolute(), document.suffix, encoding, file, opened=document
    )


class Source(QObject):
    """The draft in the source box, which is saved as it is typed."""

    edited = Signal()
    replaced = Signal()
    """Another draft is on show. The one before is among the recent ones."""
    failed = Signal(str)

    def __init__(
        self, parent: QObject, box: SourceBox, store: DraftStore, languages: Callable[[], Pair]
    ) -> None:
        """`languages` gives those that are chosen now."""
        super().__init__(parent)
        self._box, self._store, self._languages = box, store, languages
        self.draft = Draft()
        self.recent_button = menu_button("Recent", role="quiet", icon="history")
        self.recent_button.setToolTip("Go back to an earlier text")
        self.recent_button.menu().aboutToShow.connect(self._list_recent)
        self._saving = delayed(self, _SAVE_MILLISECONDS, self.save)
        self._is_saved = True
        box.edited.connect(self._edited)
        box.long_paste.connect(self._paste)

    def restore(self) -> bool:
        """Show the draft that was last used, if there is one."""
        try:
            return any(self.reopen(number) for number, *_ in self._store.recent()[:1])
        except UserError as error:
            self.failed.emit(str(error))
            return False

    def reopen(self, number: int) -> bool:
        self.save()
        if draft := self._store.load(number):
            self.show(draft)
        return bool(draft)

    def show(self, draft: Draft) -> None:
        """Put a draft, new or stored, in the place of this one."""
        self.save()
        before, failure = self.draft, ""
        try:
            if not before.text.strip():
                self._store.remove([before.id])
            draft = draft if draft.id else self._store.add(draft)
            self._store.mark_used(draft)
        except UserError as error:
            failure = str(error)
        if draft.path:
            note_source(draft.path)
        self.draft, self._is_saved = draft, True
        self._box.load(draft.text, editable=draft.file is None)
        self.replaced.emit()
        if failure:
            self.failed.emit(failure)

    def start_new(self) -> None:
        self.show(Draft(languages=self._languages()))
        self._box.setFocus()

    def discard(self, draft: Draft) -> bool:
        """Forget a draft, unless the user has changed it or its translation."""
        if draft.revision or self._store.has_edits(draft.id):
            return False
        self._store.remove([draft.id])
        return True

    def save(self) -> None:
        """Store what has been typed since the last time, if anything."""
        draft, languages = self.draft, self._languages()
        self._saving.stop()
        try:
            if not self._is_saved:
                draft.text, draft.languages = text_of(self._box), languages
                if not draft.text:  # What is typed next has nothing to do with a file or a swap.
                    draft.path, draft.suffix, draft.origin = None, "", 0
                self._store.save_text(draft)
                self._is_saved = True
        except UserError as error:
            self.failed.emit(str(error))

    def note_languages(self) -> None:
        if self.draft.languages != (languages := self._languages()):
            # From other languages, a swap is no longer a swap back.
            self.draft.languages, self.draft.origin = languages, 0
            self._store.mark_used(self.draft)

    def _edited(self) -> None:
        self._is_saved = False
        self.edited.emit()
        if self._box.length < _SAVED_AT_ONCE:
            self.save()
        else:
            self._saving.start()

    def _paste(self, text: str) -> None:
        try:
            require_length(text, "What you pasted")
        except UserError as error:
            self.failed.emit(str(error))
        else:
            self.show(Draft(text, self._languages()))

    def _list_recent(self) -> None:
        menu = self.recent_button.menu()
        menu.clear()
        others = [each for each in self._store.recent() if each[0] != self.draft.id and each[1]]
        for number, title, languages in others:
            way = " → ".join(filter(None, map(language_name, languages)))
            menu.addAction(f"{title.replace('&', '&&')}\t{way}", partial(self.reopen, number))
        if others:
            menu.addSeparator()
            menu.addAction("Forget these texts…", partial(self._forget, [n for n, *_ in others]))
        else:
            menu.addAction("No earlier texts").setEnabled(False)

    def _forget(self, numbers: list[int]) -> None:
        detail = "The text on show, your corrections and your own files stay."
        if confirm(self._box, "Forget the earlier texts?", detail, "Forget"):
            self._store.remove(numbers)
