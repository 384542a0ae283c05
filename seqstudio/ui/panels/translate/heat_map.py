"""Which source words a model looked at while it wrote each word."""

from PySide6.QtCore import QPoint, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from seqstudio.tasks.translate.results import Gaze
from seqstudio.ui.theme import theme

_LEAST_CELL, _MOST_CELL_HEIGHT, _MOST_CELL_WIDTH = 15, 26, 44
_LONGEST_LABEL, _GAP, _SLANT = 110, 6, 45


class HeatMap(QWidget):
    """Source words run across, and the translation runs down."""

    def __init__(self) -> None:
        super().__init__()
        self.gaze = Gaze((), (), ())
        self._pointed: tuple[int, int] | None = None
        self._corner = QPoint()
        self.setAccessibleName("Attention heat map")
        self.setMouseTracking(True)

    def show_gaze(self, gaze: Gaze) -> None:
        self.gaze, self._pointed = gaze, None
        across, down = (
            min(max(map(self.fontMetrics().horizontalAdvance, words)), _LONGEST_LABEL)
            for words in (gaze.source, gaze.target)
        )
        self._corner = QPoint(down + _GAP, round(0.7 * across) + self.fontMetrics().height())
        self.setMinimumSize(
            self._corner.x() + (_LEAST_CELL + 5) * len(gaze.source) + _LONGEST_LABEL // 2,
            self._corner.y() + _LEAST_CELL * len(gaze.target),
        )
        strongest = (
            f"{word}: {gaze.source[row.index(max(row))]}"
            for word, row in zip(gaze.target, gaze.shares, strict=True)
        )
        self.setAccessibleDescription("; ".join(strongest))
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        place = event.position().toPoint()
        self._pointed = next((at for at in self._places() if self._cell(*at).contains(place)), None)
        self.update()

    def leaveEvent(self, event: object) -> None:
        self._pointed = None
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, gaze = theme().colours, self.gaze
        pointed_row, pointed_column = self._pointed or (-1, -1)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            for row, column in self._places():
                shade = QColor(colours.accent)
                shade.setAlphaF(0.05 + 0.95 * min(gaze.shares[row][column], 1.0))
                painter.setBrush(shade)
                painter.drawRoundedRect(
                    QRectF(self._cell(row, column)).adjusted(1, 1, -1, -1), 2, 2
                )
            for row, word in enumerate(gaze.target):
                cell = self._cell(row, 0)
                painter.setPen(QColor(colours.accent if row == pointed_row else colours.text))
                painter.drawText(
                    QRect(0, cell.top(), cell.left() - _GAP, cell.height()),
                    Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter,
                    self._label(word),
                )
            for column, word in enumerate(gaze.source):
                cell = self._cell(0, column)
                painter.setPen(
                    QColor(colours.accent if column == pointed_column else colours.muted)
                )
                painter.resetTransform()
                painter.translate(cell.center().x() - 2, cell.top() - 3)
                painter.rotate(-_SLANT)
                painter.drawText(0, 0, self._label(word))

    def _label(self, word: str) -> str:
        return self.fontMetrics().elidedText(word, Qt.TextElideMode.ElideRight, _LONGEST_LABEL + 1)

    def _places(self) -> list[tuple[int, int]]:
        return [(r, c) for r in range(len(self.gaze.target)) for c in range(len(self.gaze.source))]

    def _cell(self, row: int, column: int) -> QRect:
        left, top = self._corner.x(), self._corner.y()
        across = (self.width() - left - _LONGEST_LABEL // 2) // len(self.gaze.source)
        width = min(across, _MOST_CELL_WIDTH)
        height = min((self.height() - top) // len(self.gaze.target), _MOST_CELL_HEIGHT)
        return QRect(left + column * width, top + row * height, width, height)
