"""A translator's attention, drawn as a heat map."""

from itertools import product

from PySide6.QtCore import QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from seqstudio.models.translation import AttentionMap
from seqstudio.ui.theme import theme

_MIN_CELL, _MAX_CELL_HEIGHT, _MAX_CELL_WIDTH = 15, 26, 44
_MAX_LABEL, _GAP, _SLANT = 110, 6, 45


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
        self._corner = QPoint(
            max(down, _MAX_LABEL // 2) + _GAP, round(0.7 * across) + self.fontMetrics().height()
        )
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
