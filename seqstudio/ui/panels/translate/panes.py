"""The source and its translation, linked sentence by sentence, with the marks on both."""

from collections import deque
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QColor, QTextCharFormat
from PySide6.QtWidgets import QTextEdit

from seqstudio.core.errors import UserError
from seqstudio.data.documents.document import Document
from seqstudio.data.languages import Pair
from seqstudio.tasks.translate.drafts import Draft, DraftStore, PieceKey
from seqstudio.tasks.translate.memory import CorrectionStore
from seqstudio.ui.panels.translate.bitext import Bitext, Change, Row, update
from seqstudio.ui.panels.translate.editing import Editor, Result
from seqstudio.ui.panels.translate.job import Rows
from seqstudio.ui.panels.translate.text_boxes import SourceBox, TextBox, TranslationBox
from seqstudio.ui.theme import theme, tinted
from seqstudio.ui.widgets.basics import delayed, marked, shaded, span

_MAX_MARKS, _PAUSE_MILLISECONDS = 600, 1200
_Line = QTextCharFormat.UnderlineStyle


class Panes(QObject):
    """The two text boxes, and which sentence of one belongs to which of the other."""

    changed = Signal()
    """The translation has, or another sentence is chosen."""
    failed = Signal(str)
    """To store an edit."""
    layout_restored = Signal()

    def __init__(self, parent: QObject, drafts: DraftStore, memory: CorrectionStore) -> None:
        super().__init__(parent)
        self.source, self.target = SourceBox(), TranslationBox()
        self._drafts, self._memory, self._draft = drafts, memory, Draft()
        self.document: Document | None = None
        """What the fresh rows are of."""
        self.finished = False
        self._linked = False
        """Whether the source is as the fresh rows have it."""
        self._chosen: PieceKey | None = None
        self._following = False
        self._arriving = deque[Rows]()
        # Made since the running job began, which may have read the memory before them.
        self._corrected_since: dict[str, str | None] = {}
        self._merging = delayed(self, 0, self._merge_next)
        self._marking = delayed(self, 0, self._mark)
        self._typing = delayed(self, _PAUSE_MILLISECONDS, lambda: self._show(Result()))
        self._sought = ""
        self.clear()

        for box in (self.source, self.target):
            box.cursorPositionChanged.connect(partial(self._moved, box))
            box.view_changed.connect(self._marking.start)
        self.source.textChanged.connect(self._source_changed)
        self.target.typed.connect(self._typed)
        self.target.undo_wanted.connect(lambda: self._show(self.editor.undo()))
        self.target.redo_wanted.connect(lambda: self._show(self.editor.redo()))
        theme().changed.connect(self._mark)

    @property
    def busy(self) -> bool:
        return bool(self._arriving) or self.source.is_loading

    @property
    def index(self) -> int | None:
        return self.bitext.places.get(self._chosen) if self._chosen else None

    @property
    def current(self) -> Row | None:
        return None if (index := self.index) is None else self.bitext.rows[index]

    @property
    def is_typing(self) -> bool:
        return self._typing.isActive() and self.editor.typing_in is not None

    def doubt(self, row: Row) -> str:
        """A row's doubt. An edit's waits until the typing pauses, as it may be half done."""
        translation = row.segment.translation
        is_open = translation.corrected and self.is_typing and row.key == self.editor.typing_in
        return "" if is_open else translation.doubt

    def highlight(self, words: str) -> None:
        """Mark these words wherever they are, on both sides."""
        self._sought = words
        self._mark()

    def clear(self, languages: Pair = ("", "")) -> None:
        self.bitext = Bitext(languages)
        self.editor = Editor(self.bitext, self._save)
        self._arriving.clear()
        self._chosen, self.document, self.finished = None, None, False
        self.target.empty()
        self._show(Result())

    def expect_job(self) -> None:
        """Drop what is still to come of the last job. What is on show stays meanwhile."""
        self._arriving.clear()
        self._corrected_since = {}
        self.finished = False

    def begin(
        self, draft: Draft, document: Document, languages: Pair, corrections: Mapping[str, str]
    ) -> None:
        """Get ready for the rows of a document."""
        if draft is not self._draft or languages != self.bitext.languages:
            self.clear(languages)
            try:
                self.bitext.edits = self._drafts.edits(draft.id, languages)
            except UserError as error:
                self.failed.emit(str(error))
        self._draft, self.document, self._linked = draft, document, True
        self.bitext.corrections = dict(corrections)
        update(self.bitext.corrections, self._corrected_since)
        self.bitext.marks = document.marks
        self.editor.layout_is_fixed = not document.editable
        self.bitext.begin()
        if not document.text.strip():  # What was deleted from one text is wanted in the next.
            self.editor.restore_deleted()
            self.clear()

    def add(self, rows: Rows) -> None:
        self._arriving.append(rows)
        self._merging.start()

    def drop_stale_rows(self) -> None:
        """End an unfinished translation where it has got to."""
        if not self._linked:
            self.bitext.begin()
        self.add(Rows([], is_last=True))

    def correct(self, translation: str) -> None:
        if (index := self.index) is not None:
            self._show(self.editor.correct(index, translation))

    def confirm(self) -> None:
        if (index := self.index) is not None:
            self._show(self.editor.confirm(index))

    def propose(self, translation: str, doubt: str) -> None:
        if (index := self.index) is not None:
            self._show(self.editor.propose(index, translation, doubt))

    def revert(self) -> None:
        """Go back to the model's translation of the selected sentences, or of the chosen one."""
        cursor, index = self.target.textCursor(), self.index
        rows = range(0) if index is None else range(index, index + 1)
        if cursor.hasSelection():
            ends = cursor.selectionStart(), cursor.selectionEnd() - 1
            first, last = map(self.bitext.row_at, ends)
            rows = range(first, last + 1) if index is None or first <= index <= last else rows
        self._show(self.editor.revert(rows))

    def restore_deleted(self) -> None:
        self._show(self.editor.restore_deleted())

    def follow_memory(self, corrections: Mapping[str, str | None]) -> None:
        self._corrected_since |= corrections
        self._show(self.editor.follow_memory(corrections))

    def go_to_doubt(self, step: int) -> None:
        """Choose the next doubtful sentence, or with a `step` of -1 the previous, going round."""
        rows, index = self.bitext.rows, self.index
        at = index if index is not None else -1 if step > 0 else len(rows)
        order = ((at + step * distance) % len(rows) for distance in range(1, len(rows) + 1))
        if (found := next((i for i in order if rows[i].segment.translation.doubt), None)) is None:
            return
        start = self.bitext.starts[found]
        self.target.reveal(start)
        self.target.setTextCursor(span(self.target, start, start))
        self.target.setFocus()
        self._choose(found, self.source)

    def _merge_next(self) -> None:
        """One part each turn of the event loop, so that the window answers meanwhile."""
        if not self._arriving:
            return
        rows, is_last = self._arriving.popleft()
        replacements, moved = self.bitext.merge(rows, is_last)
        self.target.replace(replacements)
        self._save(moved)
        self.finished = self.finished or (is_last and bool(rows))
        # After typing in the source, its sentence is chosen as soon as it has come.
        if self._following and self.bitext.fresh:
            reached = self.bitext.rows[self.bitext.fresh - 1].source_span[1]
            if reached >= self.source.textCursor().position():
                self._following = False
                self._moved(self.source)
        self._show(Result())
        if self._arriving:
            self._merging.start()

    def _source_changed(self) -> None:
        if not self.source.is_loading:
            self._linked, self._following, self.finished = False, True, False
            self._arriving.clear()

    def _typed(self, start: int, end: int, text: str) -> None:
        if self.bitext.rows:
            self._typing.start()
            self._show(result := self.editor.typed(start, end, text))
            if (index := self.bitext.places.get(self.editor.typing_in or ("", 0))) is not None:
                self._choose(index if self.bitext.rows[index].piece.sentence else None, self.source)
            if result.layout_restored:
                self.layout_restored.emit()

    def _show(self, result: Result) -> None:
        if result.replacements:
            self.target.replace(result.replacements)
        if result.cursor is not None:
            place = min(result.cursor, self.target.length)
            self.target.setTextCursor(span(self.target, place, place))
        if self.target.isReadOnly() == bool(self.bitext.rows):
            self.target.setReadOnly(not self.bitext.rows)
        self.target.can_undo, self.target.can_redo = self.editor.can_undo, self.editor.can_redo
        self._mark()
        self.changed.emit()

    def _save(self, change: Change) -> None:
        self._corrected_since |= change.corrections
        try:
            if change.corrections:
                self._memory.save(self.bitext.languages, change.corrections)
            if change.edits:
                self._drafts.save_edits(self._draft.id, self.bitext.languages, change.edits)
        except UserError as error:
            self.failed.emit(str(error))

    def _moved(self, box: TextBox) -> None:
        bitext, position = self.bitext, box.textCursor().selectionStart()
        if box is self.target:
            if self.target.is_changing:
                return
            at = bitext.row_at(position)
        elif self._linked and bitext.fresh:
            at = bitext.row_at_source(position)
            if position > bitext.rows[at].source_span[1]:
                at = -1
        else:
            return
        # Just after a sentence, as when it has been typed, that sentence is still meant.
        near = (index for index in (at, at - 1) if index >= 0 and bitext.rows[index].piece.sentence)
        index = next(near, None)
        if index is not None and box is self.source:
            index = bitext.place_of_translation(index)
        self._choose(index, self.source if box is self.target else self.target)

    def _choose(self, index: int | None, other: TextBox) -> None:
        key = None if index is None else self.bitext.rows[index].key
        if key == self._chosen:
            return
        self._chosen = key
        if index is not None and (place := self._span_of(index, other)):
            other.reveal(place[0])
        self._mark()
        self.changed.emit()

    def _span_of(self, index: int, box: TextBox) -> tuple[int, int] | None:
        if box is self.target:
            return self.bitext.starts[index], self.bitext.starts[index + 1]
        source = self.bitext.origin(self.bitext.rows[index])
        place, index = source.source_span, self.bitext.places[source.key]
        return (
            place if self._linked and index < self.bitext.fresh and place[1] <= box.length else None
        )

    def _mark(self) -> None:
        """Only what is in view, as a long text can have thousands of marks."""
        for box in (self.source, self.target):
            # Until the source has been read again, its old marks move with its text.
            if box is self.target or self._linked or not self.bitext.rows:
                box.setExtraSelections(list(self._marks(box)))

    def _marks(self, box: TextBox) -> Iterator[QTextEdit.ExtraSelection]:
        bitext, colours = self.bitext, theme().colours
        first, last = map(
            bitext.row_at if box is self.target else bitext.row_at_source, box.visible_span()
        )
        if (index := self.index) is not None and (place := self._span_of(index, box)):
            yield shaded(span(box, *place), QColor(colours.accent_soft))
        for each in range(max(first, 0), min(last + 1, first + _MAX_MARKS)):
            look = self._look(bitext.rows[each], box, is_chosen=each == index)
            if look and (place := self._span_of(each, box)):
                yield marked(span(box, *place), look)
        for found in islice(box.matches_in_view(self._sought), _MAX_MARKS):
            yield shaded(found, tinted(colours.accent, 90))

    def _look(self, row: Row, box: TextBox, is_chosen: bool) -> QTextCharFormat | None:
        """Each state has its own kind of line, so that none relies on colour."""
        colours, look = theme().colours, QTextCharFormat()
        if box is self.source:
            look.setFontStrikeOut(True)
            return look if row.is_deleted else None
        if row.is_deleted:
            return None
        if self.doubt(row):
            look.setUnderlineStyle(_Line.WaveUnderline)
            look.setUnderlineColor(QColor(colours.contrast))
            if not is_chosen:
                look.setBackground(tinted(colours.contrast, 34))
        elif row.segment.translation.corrected and not self.bitext.is_reused(row):
            look.setUnderlineStyle(_Line.DotLine)
            look.setUnderlineColor(QColor(colours.text))
        elif row.segment.translation.corrected or self.bitext.suggestion(row):
            solid = row.segment.translation.corrected
            look.setUnderlineStyle(_Line.SingleUnderline if solid else _Line.DashUnderline)
            look.setUnderlineColor(QColor(colours.own))
        else:
            return None
        return look
