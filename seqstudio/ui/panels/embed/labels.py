"""The words and arrows over the map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen, QPolygonF

from seqstudio.ui.theme import theme, tinted
from seqstudio.ui.widgets.plot import Overlay

_CELL = 4
_MOST_TRIED, _MOST_SHOWN = 700, 110
_LONGEST_LABEL = 24
_OFFSET, _ROOM = 6, 5


class Labels(Overlay):
    """The words come in order of importance. Those that have a colour are drawn in bold."""

    def __init__(self, box: pg.ViewBox) -> None:
        super().__init__(box)
        self.words: Sequence[str] = ()
        self.points = np.zeros((0, 2))
        self.colours: Sequence[str] = ()
        """Of the stressed words, by their names in the theme."""
        self.arrows: Sequence[tuple[int, int]] = ()
        self.placed: dict[int, QRectF] = {}
        self._widths: dict[tuple[str, bool], float] = {}

    def pixels(self) -> np.ndarray:
        (left, right), (bottom, top) = self.box.viewRange()
        scale = self.box.width() / (right - left), self.box.height() / (bottom - top)
        return (self.points - (left, top)) * scale

    def paint(self, painter: QPainter, *_: Any) -> None:
        colours, pixels = theme().colours, self.pixels()
        plain, bold = QFont(painter.font()), QFont(painter.font())
        bold.setWeight(QFont.Weight.DemiBold)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for start, end in self.arrows:
            _arrow(painter, QLineF(*pixels[start], *pixels[end]), QColor(colours.contrast))
        self.placed = self._place(pixels, (QFontMetricsF(plain), QFontMetricsF(bold)))
        for index, box in self.placed.items():
            stressed = index < len(self.colours)
            usual = colours.muted if self.colours else colours.text
            painter.fillRect(box, tinted(colours.surface, 190))
            painter.setFont(bold if stressed else plain)
            painter.setPen(QColor(getattr(colours, self.colours[index]) if stressed else usual))
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, _shortened(self.words[index]))

    def _place(self, pixels: np.ndarray, metrics: Sequence[QFontMetricsF]) -> dict[int, QRectF]:
        """Each label takes the first free side of its point, or is left out."""
        width, height, tall = self.box.width(), self.box.height(), metrics[0].height()
        taken = np.zeros((int(height) // _CELL + 1, int(width) // _CELL + 1), bool)
        inside = np.flatnonzero(((pixels >= 0) & (pixels < (width, height))).all(axis=1))
        for x, y in pixels[inside[inside < len(self.colours)]].astype(int) // _CELL:
            taken[y, x] = True
        placed: dict[int, QRectF] = {}
        tried = inside[:_MOST_TRIED]
        for index, (x, y) in zip(tried.tolist(), pixels[tried].tolist(), strict=True):
            key = word, stressed = self.words[index], index < len(self.colours)
            if key not in self._widths:
                self._widths[key] = metrics[stressed].horizontalAdvance(_shortened(word)) + 2
            wide, room = self._widths[key], 0 if stressed else _ROOM
            sides = [(x + _OFFSET, y - tall / 2)]
            if stressed:
                sides += [(x - _OFFSET - 2 - wide, y - tall / 2)]
                sides += [(x - wide / 2, y + lift) for lift in (-tall - _OFFSET - 2, _OFFSET)]
            for left, top in sides:
                cells = (
                    slice(max(int(top - room), 0) // _CELL, int(top + tall + room) // _CELL + 1),
                    slice(max(int(left - room), 0) // _CELL, int(left + wide + room) // _CELL + 1),
                )
                fits = 0 <= left <= width - wide and 0 <= top <= height - tall
                if fits and not taken[cells].any():
                    taken[cells] = True
                    placed[index] = QRectF(left, top, wide, tall)
                    break
            if len(placed) >= _MOST_SHOWN:
                break
        return placed


def _shortened(word: str) -> str:
    return word if len(word) <= _LONGEST_LABEL else word[: _LONGEST_LABEL - 1] + "…"


def _arrow(painter: QPainter, line: QLineF, colour: QColor) -> None:
    if line.length() < 3 * _OFFSET:
        return
    line.setLength(line.length() - _OFFSET)
    wings = (QLineF.fromPolar(10, line.angle() + turn).p2() for turn in (157, -157))
    painter.setPen(QPen(colour, 1.6))
    painter.setBrush(colour)
    painter.drawLine(line)
    painter.drawPolygon(QPolygonF([line.p2(), *(QPointF(line.p2() + wing) for wing in wings)]))
