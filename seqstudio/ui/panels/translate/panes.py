"""The two texts, linked sentence by sentence, and the chosen sentence in detail."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from itertools import product

from PySide6.QtCore import QObject, QPoint, QRect, QRectF, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QFrame, QListWidget, QPlainTextEdit, QScrollArea, QWidget

from seqstudio.core.jobs import Failed, Monitor, Outcome
from seqstudio.models.translation import AttentionMap
from seqstudio.tasks.translate.routes import Route
from seqstudio.tasks.translate.translator import Segment, SentenceDetail
from seqstudio.ui.theme import theme
from seqstudio.ui.widgets.basics import (
    STRETCH,
    column,
    frame,
    label,
    marked,
    row,
    shaded,
    span,
    styled,
    text_box,
    utf16_length,
)
from seqstudio.ui.workers import Runner

_HINT = "Click a sentence, on either side, to see other ways to translate it."
_MIN_CELL, _MAX_CELL_HEIGHT, _MAX_CELL_WIDTH = 15, 26, 44
_MAX_LABEL, _GAP, _SLANT = 110, 6, 45


class Panes(QObject):
    """The two text boxes, and which sentence of one belongs to which of the other."""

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
        """Forget the sentences' offsets. The old translation stays until a new one arrives."""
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
        self._untranslated += (index for index, each in numbered if each.translation.doubt)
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
        offset, starts = pane.textCursor().selectionStart(), self._starts[pane]
        at = bisect_right(starts, offset) - 1
        # Just after a sentence, as when it has been typed, that sentence is still meant.
        near = (index for index in (at, at - 1) if 0 <= index < len(self.segments))
        sentences = (index for index in near if self.segments[index].piece.sentence)
        index = next(sentences, None) if offset <= starts[-1] else None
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
                    if self.segments[index].translation.doubt
                )
            pane.setExtraSelections(marks)


class DetailCard(QFrame):
    """The chosen sentence's other translations, and the model's attention."""

    picked = Signal(str)
    resized = Signal(bool)
    """Whether it now has a heat map, and so needs more room."""

    def __init__(self) -> None:
        super().__init__()
        styled(self, "card")
        self.runner = Runner(self)
        self._tall = False
        self.hint = label(_HINT, "muted", wrap=True)
        self.problem = label(wrap=True)
        self.alternatives = styled(QListWidget(), "choices")
        self.alternatives.setAccessibleName("Alternatives")
        self.alternatives.setWordWrap(True)
        self.alternatives.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.alternatives.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.alternatives.currentTextChanged.connect(self.picked)
        self.heat_map = HeatMap()
        area = styled(QScrollArea(widgetResizable=True), "focusable")
        area.setAccessibleName("Attention")
        area.setWidget(self.heat_map)
        self.heat_map.setAutoFillBackground(False)
        heading = row(
            label("Attention", "heading"), label("Stronger colour, closer look", "muted"), STRETCH
        )
        self.attention = frame(column(heading, (area, 1), gap=4))
        left = column(
            label("Alternatives", "heading"),
            self.problem,
            self.hint,
            (self.alternatives, 99),
            STRETCH,
            gap=4,
        )
        self.setLayout(row((left, 2), (self.attention, 3), gap=24, margin=14))
        self.runner.ended.connect(self._ended)
        self.clear()

    def clear(self) -> None:
        self.runner.stop()
        self._show_hint(_HINT)
        self.show_problem("")
        self.attention.hide()

    def show_problem(self, problem: str) -> None:
        self.problem.setText(f"Left untranslated: {problem}." if problem else "")
        self.problem.setVisible(bool(problem))

    def show_sentence(
        self, route: Route, beam: int, sentence: str, translation: str, picked: bool
    ) -> None:
        """Look up a sentence's detail. If `picked` from the alternatives on show, those stay."""

        def work(monitor: Monitor) -> SentenceDetail:
            return route.open(beam, {}, monitor).detail(sentence, translation, monitor)

        if not picked:
            self._show_hint("Looking for alternatives…")
        self.runner.run(work, self._show_attention if picked else self._show)

    def _show_hint(self, hint: str) -> None:
        self.hint.setText(hint)
        self.hint.show()
        self.alternatives.hide()

    def _show(self, detail: SentenceDetail) -> None:
        with QSignalBlocker(self.alternatives):
            self.alternatives.clear()
            self.alternatives.addItems(detail.alternatives)
            self.alternatives.setCurrentRow(0)
        self.hint.hide()
        self.alternatives.show()
        self._show_attention(detail)

    def _show_attention(self, detail: SentenceDetail) -> None:
        self.attention.setVisible(bool(detail.attention))
        if self._tall != bool(detail.attention):
            self._tall = not self._tall
            self.resized.emit(self._tall)
        if detail.attention:
            self.heat_map.show_attention(detail.attention)

    def _ended(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failed):
            self._show_hint(outcome.message)


class HeatMap(QWidget):
    """A grid of attention weights. Source words run across, and the translation runs down."""

    def __init__(self) -> None:
        super().__init__()
        self.attention = AttentionMap((), (), ())
        self._pointed: tuple[int, int] | None = None
        self._corner = QPoint()
        self.setAccessibleName("Attention heat map")
        self.setMouseTracking(True)

    def show_attention(self, attention: AttentionMap) -> None:
        self.attention, self._pointed = attention, None
        across, down = (
            min(max(map(self.fontMetrics().horizontalAdvance, words)), _MAX_LABEL)
            for words in (attention.source, attention.target)
        )
        self._corner = QPoint(down + _GAP, round(0.7 * across) + self.fontMetrics().height())
        self.setMinimumSize(
            self._corner.x() + (_MIN_CELL + 5) * len(attention.source) + _MAX_LABEL // 2,
            self._corner.y() + _MIN_CELL * len(attention.target),
        )
        strongest = (
            f"{word}: {attention.source[weights.index(max(weights))]}"
            for word, weights in zip(attention.target, attention.weights, strict=True)
        )
        self.setAccessibleDescription("; ".join(strongest))
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        self._pointed = next((at for at in self._cells() if self._cell(*at).contains(point)), None)
        self.update()

    def leaveEvent(self, event: object) -> None:
        self._pointed = None
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, attention = theme().colours, self.attention
        pointed_y, pointed_x = self._pointed or (-1, -1)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            for y, x in self._cells():
                shade = QColor(colours.accent)
                shade.setAlphaF(0.05 + 0.95 * min(attention.weights[y][x], 1.0))
                painter.setBrush(shade)
                painter.drawRoundedRect(QRectF(self._cell(y, x)).adjusted(1, 1, -1, -1), 2, 2)
            for y, word in enumerate(attention.target):
                cell = self._cell(y, 0)
                painter.setPen(QColor(colours.accent if y == pointed_y else colours.text))
                painter.drawText(
                    QRect(0, cell.top(), cell.left() - _GAP, cell.height()),
                    Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter,
                    self._label(word),
                )
            for x, word in enumerate(attention.source):
                cell = self._cell(0, x)
                painter.setPen(QColor(colours.accent if x == pointed_x else colours.muted))
                painter.resetTransform()
                painter.translate(cell.center().x() - 2, cell.top() - 3)
                painter.rotate(-_SLANT)
                painter.drawText(0, 0, self._label(word))

    def _label(self, word: str) -> str:
        return self.fontMetrics().elidedText(word, Qt.TextElideMode.ElideRight, _MAX_LABEL + 1)

    def _cells(self) -> list[tuple[int, int]]:
        return list(product(range(len(self.attention.target)), range(len(self.attention.source))))

    def _cell(self, y: int, x: int) -> QRect:
        left, top = self._corner.x(), self._corner.y()
        across = (self.width() - left - _MAX_LABEL // 2) // len(self.attention.source)
        width = min(across, _MAX_CELL_WIDTH)
        height = min((self.height() - top) // len(self.attention.target), _MAX_CELL_HEIGHT)
        return QRect(left + x * width, top + y * height, width, height)
