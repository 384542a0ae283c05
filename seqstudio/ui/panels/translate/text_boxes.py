"""The page's two text boxes."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate, zip_longest

from PySide6.QtCore import QMimeData, QPoint, QSignalBlocker, Qt, Signal
from PySide6.QtGui import (
    QAction,
    QContextMenuEvent,
    QKeyEvent,
    QKeySequence,
    QResizeEvent,
    QTextCursor,
    QTextOption,
)
from PySide6.QtWidgets import QMenu, QPlainTextEdit

from seqstudio.data.languages import is_right_to_left
from seqstudio.ui.panels.translate.bitext import Replacement
from seqstudio.ui.widgets.basics import delayed, span, styled, text_of, utf16_length

# Laying out this many characters takes a text box about 20 ms.
_CHARACTERS_AT_ONCE = 50_000
_ALIGN_MILLISECONDS, _COLUMN_GAP = 60, 24
_Keys = QKeySequence.StandardKey


class TextBox(QPlainTextEdit):
    """A plain-text editor that follows its language's direction. Its actions join its menu."""

    view_changed = Signal()

    def __init__(self, name: str) -> None:
        super().__init__(tabChangesFocus=True)
        styled(self, "pane").setAccessibleName(name)
        self._right_to_left = False
        self.verticalScrollBar().valueChanged.connect(self.view_changed)
        self._aligning = delayed(self, _ALIGN_MILLISECONDS, self._align_columns)
        for signal in (self.textChanged, self.view_changed):
            signal.connect(self._aligning.start)

    @property
    def length(self) -> int:
        return self.document().characterCount() - 1

    def set_language(self, language: str) -> None:
        """Lay paragraphs out in its direction, even one that starts with a foreign name."""
        if self._right_to_left == (backwards := is_right_to_left(language)):
            return
        self._right_to_left = backwards
        option, ways = self.document().defaultTextOption(), Qt.LayoutDirection
        option.setTextDirection(ways.RightToLeft if backwards else ways.LayoutDirectionAuto)
        sides = Qt.AlignmentFlag
        option.setAlignment(sides.AlignRight if backwards else sides.AlignLeft)
        self._set_option(option)

    def visible_span(self) -> tuple[int, int]:
        """The positions on show, with a margin for a line in either direction."""
        corners = QPoint(0, 0), self.viewport().rect().bottomRight()
        first, last = (self.cursorForPosition(corner).position() for corner in corners)
        return max(first - 500, 0), min(last + 500, self.length)

    def reveal(self, position: int) -> None:
        """Scroll to a position if it is out of view. The selection stays."""
        place = span(self, position, position)
        if self.viewport().rect().contains(self.cursorRect(place).center()):
            return
        own, bar = self.textCursor(), self.verticalScrollBar()
        with QSignalBlocker(self):
            self.setTextCursor(place)
            self.centerCursor()
            scrolled = bar.value()
            self.setTextCursor(own)
        bar.setValue(scrolled)

    def matches_in_view(self, words: str) -> Iterator[QTextCursor]:
        """Where these words are, in any case."""
        if not words:
            return
        first, last = self.visible_span()
        text = span(self, first, last).selectedText().replace("\xa0", " ")
        for found in re.finditer(re.escape(words), text, re.IGNORECASE):
            yield span(self, *(first + utf16_length(text[:end]) for end in found.span()))

    def selected_text(self) -> str:
        return " ".join(self.textCursor().selectedText().split())

    def context_menu(self) -> QMenu:
        menu = self.createStandardContextMenu()
        menu.addSeparator()
        menu.addActions(self.actions())
        return menu

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if event.reason() == QContextMenuEvent.Reason.Mouse and not self.selected_text():
            self.setTextCursor(self.cursorForPosition(event.pos()))
        menu = self.context_menu()
        menu.exec(event.globalPos())
        menu.deleteLater()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.view_changed.emit()

    def _align_columns(self) -> None:
        """Set the tab stops by the widest cells in view, so that a table's columns line up."""
        lines = span(self, *self.visible_span()).selectedText().split("\u2029")
        if not (rows := [line.split("\t")[:-1] for line in lines if "\t" in line]):
            return
        columns, measure = list(zip_longest(*rows, fillvalue="")), self.fontMetrics()
        most = self.viewport().width() * 1.5 / (len(columns) + 1)
        widths = (max(map(measure.horizontalAdvance, cells)) + _COLUMN_GAP for cells in columns)
        stops = list(accumulate(float(min(width, most)) for width in widths))
        if stops != (option := self.document().defaultTextOption()).tabArray():
            option.setTabArray(stops)
            self._set_option(option)

    def _set_option(self, option: QTextOption) -> None:
        with QSignalBlocker(self), QSignalBlocker(self.document()):
            self.document().setDefaultTextOption(option)


class SourceBox(TextBox):
    """The box of the text to translate. It takes a long text a part at a time."""

    edited = Signal()
    """By the user."""
    long_paste = Signal(str)
    """The whole text that a long paste would make. The paste itself is not made."""

    def __init__(self) -> None:
        super().__init__("Text to translate")
        self._loading, self._loaded, self._editable = "", 0, True
        self.is_loading = False
        self._timer = delayed(self, 0, self._load_more)
        self.textChanged.connect(lambda: None if self.is_loading else self.edited.emit())

    def load(self, text: str, editable: bool) -> None:
        self._loading, self._loaded, self._editable = text, 0, editable
        self.is_loading = True
        self.setUndoRedoEnabled(False)
        self._set_editable(False)
        self.clear()
        self._load_more()

    def insertFromMimeData(self, source: QMimeData) -> None:
        if len(pasted := source.text()) < 4 * _CHARACTERS_AT_ONCE:
            super().insertFromMimeData(source)
            return
        units, cursor = text_of(self).encode("utf-16-le"), self.textCursor()
        head, tail = units[: 2 * cursor.selectionStart()], units[2 * cursor.selectionEnd() :]
        pasted = pasted.replace("\r\n", "\n").replace("\r", "\n")
        self.long_paste.emit(head.decode("utf-16-le") + pasted + tail.decode("utf-16-le"))

    def _load_more(self) -> None:
        start, self._loaded = self._loaded, self._loaded + _CHARACTERS_AT_ONCE
        span(self, self.length, self.length).insertText(self._loading[start : self._loaded])
        if not start:
            self.moveCursor(QTextCursor.MoveOperation.Start)
        if self._loaded < len(self._loading):
            self._timer.start()
            return
        self._timer.stop()
        self._set_editable(self._editable)
        self.setUndoRedoEnabled(True)
        self._loading, self.is_loading = "", False

    def _set_editable(self, editable: bool) -> None:
        self.setReadOnly(not editable)
        keyboard = Qt.TextInteractionFlag.TextSelectableByKeyboard
        self.setTextInteractionFlags(self.textInteractionFlags() | keyboard)


class TranslationBox(TextBox):
    """The box of the translation. Its own undo would also undo the model, so it has none."""

    typed = Signal(int, int, str)
    """The user has put this text in place of what was between two positions."""
    undo_wanted = Signal()
    redo_wanted = Signal()

    def __init__(self) -> None:
        super().__init__("Translation")
        self.setUndoRedoEnabled(False)
        self.can_undo = self.can_redo = False
        self._length, self._replacing = 0, False
        self._changed: tuple[int, int] | None = None
        self.document().contentsChange.connect(self._note_change)
        # The text may not be changed again until Qt has finished with the first change.
        self.textChanged.connect(self._announce)

    def undo(self) -> None:
        self.undo_wanted.emit()

    def redo(self) -> None:
        self.redo_wanted.emit()

    def replace(self, replacements: Iterable[Replacement]) -> None:
        """Make replacements, given in order by the positions that the text has now."""
        was_empty = not self.length
        with self._own_change():
            cursor = QTextCursor(self.document())
            cursor.beginEditBlock()
            for start, end, text in reversed(list(replacements)):
                span(self, start, end).insertText(text)
            cursor.endEditBlock()
            if was_empty:
                self.moveCursor(QTextCursor.MoveOperation.Start)

    def empty(self) -> None:
        with self._own_change():
            self.clear()

    def context_menu(self) -> QMenu:
        menu = super().context_menu()
        for name, enabled in (("undo", self.can_undo), ("redo", self.can_redo)):
            if action := menu.findChild(QAction, f"edit-{name}"):
                action.setEnabled(enabled)
                action.triggered.connect(getattr(self, f"{name}_wanted"))
        return menu

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(_Keys.Undo):
            self.undo()
        elif event.matches(_Keys.Redo):
            self.redo()
        else:
            super().keyPressEvent(event)

    @property
    def is_changing(self) -> bool:
        """Whether the text is ahead of whoever follows `typed`."""
        return self._replacing or self.length != self._length

    @contextmanager
    def _own_change(self) -> Iterator[None]:
        self._replacing = True
        try:
            yield
        finally:
            self._replacing, self._length = False, self.length

    def _note_change(self, start: int, removed: int, _added: int) -> None:
        if not self._replacing:
            # Qt's counts can take in the paragraph mark that ends every document.
            self._changed = min(start, self._length), min(start + removed, self._length)

    def _announce(self) -> None:
        if not self._changed:
            return
        (start, end), self._changed = self._changed, None
        text = span(self, start, end + self.length - self._length).selectedText()
        self._length = self.length
        self.typed.emit(start, end, text.replace("\u2029", "\n").replace("\u2028", "\n"))
