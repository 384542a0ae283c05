"""The two texts, and which sentence of one belongs to which of the other."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QObject, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

from seqstudio.tasks.translate.results import Segment
from seqstudio.ui.theme import theme
from seqstudio.ui.widgets.text import marked, shaded, span, text_box, utf16_length


class Panes(QObject):
    chosen = Signal()
    """Another sentence is chosen, or none."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.source = text_box("Text to translate", "", "pane")
        self.target = text_box(
            "Translation", "The translation appears as you type.", "pane", read_only=True
        )
        flags = Qt.TextInteractionFlag
        self.target.setTextInteractionFlags(
            flags.TextSelectableByMouse | flags.TextSelectableByKeyboard
        )
        self.target.setUndoRedoEnabled(False)
        self.segments: list[Segment] = []
        self._index: int | None = None
        self._untranslated: list[int] = []
        # Where each segment starts, and the last one ends, in Qt's UTF-16 units.
        self._starts = {self.source: [0], self.target: [0]}
        for pane in self._starts:
            pane.cursorPositionChanged.connect(partial(self._moved, pane))
        self.source.textChanged.connect(self.unlink)
        theme().changed.connect(self._highlight)

    @property
    def current(self) -> Segment | None:
        return None if self._index is None else self.segments[self._index]

    def unlink(self) -> None:
        """Forget the sentences' places. The old translation stays until a new one arrives."""
        self.segments, self._index, self._untranslated = [], None, []
        self._starts = {self.source: [0], self.target: [0]}
        self._highlight()

    def add(self, segments: Sequence[Segment]) -> None:
        cursor = QTextCursor(self.target.document())
        if self.segments:
            cursor.movePosition(QTextCursor.MoveOperation.End)
        else:
            cursor.select(QTextCursor.SelectionType.Document)
        scrolled = self.target.verticalScrollBar().value()
        with QSignalBlocker(self.target):
            cursor.insertText("".join(segment.text for segment in segments))
            if not self.segments:
                self.target.moveCursor(QTextCursor.MoveOperation.Start)
        self.target.verticalScrollBar().setValue(scrolled)
        numbered = enumerate(segments, start=len(self.segments))
        self._untranslated += (index for index, each in numbered if each.problem)
        self.segments += segments
        for pane, starts in self._starts.items():
            for segment in segments:
                text = segment.text if pane is self.target else segment.piece.text
                starts.append(starts[-1] + utf16_length(text))
        self._highlight()

    def replace_current(self, segment: Segment) -> None:
        assert self._index is not None
        starts, after = self._starts[self.target], self._index + 1
        growth = utf16_length(segment.text) - utf16_length(self.segments[self._index].text)
        with QSignalBlocker(self.target):
            self._span(self.target).insertText(segment.text)
        starts[after:] = [start + growth for start in starts[after:]]
        self.segments[self._index] = segment
        self._highlight()

    def follow_cursor(self) -> None:
        self._moved(self.source)

    def _moved(self, pane: QPlainTextEdit) -> None:
        if self._starts[self.source][-1] >= self.source.document().characterCount():
            return  # A new text moves the cursor before it says that the text has changed.
        place, starts = pane.textCursor().selectionStart(), self._starts[pane]
        at = bisect_right(starts, place) - 1
        # Just after a sentence, as when it has been typed, that sentence is still meant.
        near = (index for index in (at, at - 1) if 0 <= index < len(self.segments))
        sentences = (index for index in near if self.segments[index].piece.sentence)
        index = next(sentences, None) if place <= starts[-1] else None
        if index != self._index:
            self._index = index
            self._highlight()
            if index is not None:
                self._reveal(self.target if pane is self.source else self.source)
            self.chosen.emit()

    def _reveal(self, pane: QPlainTextEdit) -> None:
        start = self._span(pane)
        start.setPosition(start.selectionStart())
        with QSignalBlocker(pane):
            pane.setTextCursor(start)

    def _span(self, pane: QPlainTextEdit) -> QTextCursor:
        assert self._index is not None
        return span(pane, *self._starts[pane][self._index : self._index + 2])

    def _highlight(self) -> None:
        colours = theme().colours
        # The line tells it from the chosen sentence without relying on colour.
        warning = QTextCharFormat()
        warning.setBackground(QColor(colours.error_soft))
        warning.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
        warning.setUnderlineColor(QColor(colours.error))
        for pane, starts in self._starts.items():
            marks = [shaded(self._span(pane), QColor(colours.accent_soft))] if self.current else []
            if pane is self.target:
                marks += (
                    marked(span(pane, *starts[index : index + 2]), warning)
                    for index in self._untranslated
                    if self.segments[index].problem
                )
            pane.setExtraSelections(marks)
