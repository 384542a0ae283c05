"""The map of words: zoom, pan, point at a word, and click it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen, QPolygonF

from seqstudio.data.export import to_csv
from seqstudio.tasks.embed.embeddings import WordMap
from seqstudio.ui.theme import Colours, theme, tinted
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.plot import Overlay, Plot

_REACH_PIXELS = 12
# A search zooms in, but never so far that the surroundings are lost.
_MIN_SHARE_IN_VIEW = 0.12
_CELL = 4
_MAX_TRIED, _MAX_SHOWN = 700, 110
_LONGEST_LABEL = 24
_OFFSET, _ROOM = 6, 5


class MapPlot(Plot):
    """A word map, on which a search's words are marked."""

    clicked = Signal(str)

    def __init__(self, banner: Banner) -> None:
        super().__init__("Word map", banner)
        self.map: WordMap | None = None
        self._indices: list[int] = []
        self.dots = pg.ScatterPlotItem(size=4, pen=None)
        self.nearest, self.asked = (pg.ScatterPlotItem(size=size, pen=None) for size in (8, 10))
        self.asked.setSymbol("d")
        self._ring = pg.ScatterPlotItem(size=14, brush=None)
        for name, item in (("Words", self.dots), ("Nearest", self.nearest), ("Yours", self.asked)):
            self.item.addItem(item)
            self.add_key(item, name)
        self.item.addItem(self._ring, ignoreBounds=True)
        self.item.showGrid(x=False, y=False)
        for side in ("left", "bottom"):
            self.item.getAxis(side).setStyle(showValues=False)
        self.labels = Labels(self.item.vb)
        self.view.scene().sigMouseClicked.connect(self._click)
        self.restyle()

    def show_map(self, word_map: WordMap) -> None:
        self.map = word_map
        self.dots.setData(pos=word_map.points)
        name = "Principal component" if word_map.axes else "t-SNE"
        self.item.setLabels(bottom=f"{name} 1", left=f"{name} 2")
        self.mark([], [], [])
        self.reset_zoom()

    def mark(
        self, asked: Sequence[str], nearest: Sequence[str], arrows: Sequence[tuple[str, str]]
    ) -> None:
        if not self.map:
            return
        embeddings, labels = self.map.embeddings, self.labels
        own = list(dict.fromkeys(map(embeddings.index_of, asked)))
        marked = [*own, *map(embeddings.index_of, nearest)]
        points = self.map.locate(marked)
        others = np.setdiff1d(np.arange(len(self.map.points)), marked)
        self._indices = [*marked, *others.tolist()]
        labels.words = [embeddings.words[index] for index in self._indices]
        labels.points = np.concatenate([points, self.map.points[others]])
        labels.colours = ["contrast"] * len(own) + ["accent"] * len(nearest)
        ends = ((marked.index(embeddings.index_of(word)) for word in arrow) for arrow in arrows)
        labels.arrows = [(start, end) for start, end in ends]
        labels.update()
        for item, part in ((self.asked, points[: len(own)]), (self.nearest, points[len(own) :])):
            item.setData(pos=part)
            self.show_key(item, bool(len(part)))
        self._ring.setData([], [])
        if marked:
            low, high = points.min(axis=0), points.max(axis=0)
            reach = np.maximum(
                0.65 * (high - low), np.ptp(self.map.points, axis=0) * _MIN_SHARE_IN_VIEW / 2
            )
            across, down = np.column_stack([(low + high) / 2 - reach, (low + high) / 2 + reach])
            self.item.setRange(xRange=across, yRange=down, padding=0)

    def point_at(self, position: QPointF) -> None:
        index = self._under(position)
        self._ring.setData(pos=self.labels.points[[] if index is None else [index]])
        self.readout.setVisible(index is not None)
        self.view.setCursor(
            Qt.CursorShape.ArrowCursor if index is None else Qt.CursorShape.PointingHandCursor
        )
        if index is not None:
            self.readout.setText(
                f"{self.labels.words[index][:60]} · word {self._indices[index] + 1:,}"
            )

    def paint_with(self, colours: Colours) -> None:
        self.dots.setBrush(tinted(colours.faint, 110))
        self.nearest.setBrush(colours.accent)
        self.asked.setBrush(colours.contrast)
        self._ring.setPen(self.pen(colours.text, width=1.5))

    def csv(self) -> str:
        rows = zip(self.labels.words, self.labels.points.tolist(), strict=True)
        return to_csv([("word", "x", "y"), *((word, x, y) for word, (x, y) in rows)])

    def _under(self, position: QPointF) -> int | None:
        """The word whose label or point is there."""
        point = self.labels.mapFromScene(position)
        if not (self._indices and self.labels.boundingRect().contains(point)):
            return None
        for index, box in self.labels.placed.items():
            if box.contains(point) and index < len(self._indices):
                return index
        distances = np.hypot(*(self.labels.pixels() - (point.x(), point.y())).T)
        return int(distances.argmin()) if distances.min() <= _REACH_PIXELS else None

    def _click(self, event: Any) -> None:
        if (index := self._under(event.scenePos())) is not None:
            self.clicked.emit(self.labels.words[index])


class Labels(Overlay):
    """The words and arrows over the map. Earlier words win, and coloured ones are bold."""

    def __init__(self, box: pg.ViewBox) -> None:
        super().__init__(box)
        self.words: Sequence[str] = ()
        self.points = np.zeros((0, 2))
        self.colours: Sequence[str] = ()
        """Those of the first words, by their names in the theme."""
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
            is_bold = index < len(self.colours)
            usual = colours.muted if self.colours else colours.text
            painter.fillRect(box, tinted(colours.surface, 190))
            painter.setFont(bold if is_bold else plain)
            painter.setPen(QColor(getattr(colours, self.colours[index]) if is_bold else usual))
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, _shortened(self.words[index]))

    def _place(self, pixels: np.ndarray, metrics: Sequence[QFontMetricsF]) -> dict[int, QRectF]:
        """Lay out the labels. Each takes the first free side of its point, or is left out."""
        width, height, tall = self.box.width(), self.box.height(), metrics[0].height()
        taken = np.zeros((int(height) // _CELL + 1, int(width) // _CELL + 1), bool)
        inside = np.flatnonzero(((pixels >= 0) & (pixels < (width, height))).all(axis=1))
        for x, y in pixels[inside[inside < len(self.colours)]].astype(int) // _CELL:
            taken[y, x] = True
        placed: dict[int, QRectF] = {}
        tried = inside[:_MAX_TRIED]
        for index, (x, y) in zip(tried.tolist(), pixels[tried].tolist(), strict=True):
            key = word, is_bold = self.words[index], index < len(self.colours)
            if key not in self._widths:
                self._widths[key] = metrics[is_bold].horizontalAdvance(_shortened(word)) + 2
            wide, room = self._widths[key], 0 if is_bold else _ROOM
            sides = [(x + _OFFSET, y - tall / 2)]
            if is_bold:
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
            if len(placed) >= _MAX_SHOWN:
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
