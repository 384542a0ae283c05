"""The shaded parts of the forecast's plot: its bands, the user's marks and the selection."""

from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QBrush, QPainter
from PySide6.QtWidgets import QWidget

from seqstudio.tasks.forecast.results import HI80, HI95, LO80, LO95, Bands
from seqstudio.ui.theme import Colours, theme, tinted
from seqstudio.ui.widgets.plot import Overlay

BAND_ALPHAS = 55, 45
"""Of the 80% band, and of the 95% band that lies under it."""
_MIN_SPAN_PIXELS = 3


class BandShading(Overlay):
    """The 80% and 95% bands, with at most a point for each pixel.

    pyqtgraph's own fill takes a quarter of a second over thousands of steps.
    """

    def __init__(self, box: pg.ViewBox) -> None:
        super().__init__(box)
        self.setZValue(-1)
        self.xs, self.bands = np.empty(0), np.empty((5, 0))

    def show_bands(self, xs: np.ndarray, bands: Bands) -> None:
        self.xs, self.bands = xs, bands
        self.update()

    def paint(self, painter: QPainter, option: object, widget: QWidget | None = None) -> None:
        (left, right), (bottom, top) = self.box.viewRange()
        width, height = self.box.width(), self.box.height()
        start, stop = np.searchsorted(self.xs, (left, right))
        shown = slice(max(start - 1, 0), stop + 1)
        across = (self.xs[shown] - left) / (right - left) * width
        if len(across) < 2:
            return
        firsts = np.unique(np.floor(across), return_index=True)[1]
        outline = np.append(across[firsts], across[firsts][::-1])
        painter.setClipRect(self.boundingRect())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, len(across) < width / 2)
        for (low, high), alpha in zip(((LO80, HI80), (LO95, HI95)), BAND_ALPHAS, strict=True):
            lows = np.minimum.reduceat(self.bands[low, shown], firsts)
            highs = np.maximum.reduceat(self.bands[high, shown], firsts)
            down = (top - np.append(lows, highs[::-1])) / (top - bottom) * height
            painter.fillPath(pg.arrayToQPath(outline, down), tinted(theme().colours.accent, alpha))


class SpanShading(Overlay):
    """Shades stretches of time: the user's marks hatched, and the selection plain."""

    def __init__(self, box: pg.ViewBox) -> None:
        super().__init__(box)
        self.marked: Sequence[tuple[float, float]] = ()
        self.selected: tuple[float, float] | None = None

    def paint(self, painter: QPainter, option: object, widget: QWidget | None = None) -> None:
        colours = theme().colours
        painter.setClipRect(self.boundingRect())
        for span in self.marked:
            painter.fillRect(self._rect(span), tinted(colours.own, 24))
            painter.fillRect(self._rect(span), hatching(colours))
        if self.selected:
            painter.setPen(tinted(colours.accent, 200))
            painter.setBrush(tinted(colours.accent, 40))
            painter.drawRect(self._rect(self.selected).adjusted(0, -1, 0, 1))

    def _rect(self, span: tuple[float, float]) -> QRectF:
        (low, high), width = self.box.viewRange()[0], self.box.width()
        left, right = np.clip((np.array(span) - low) / (high - low) * width, -9, width + 9)
        return QRectF(left, 0, max(right - left, _MIN_SPAN_PIXELS), self.box.height())


def hatching(colours: Colours) -> QBrush:
    """The pattern of a mark, which does not rest on its colour."""
    return QBrush(tinted(colours.own, 110), Qt.BrushStyle.BDiagPattern)
