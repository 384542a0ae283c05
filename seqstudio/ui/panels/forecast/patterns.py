"""A series' trend, season and remainder, its autocorrelation and its histogram."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from seqstudio.core.wording import figure
from seqstudio.data.export import to_csv
from seqstudio.data.tables.series import Table
from seqstudio.tasks.forecast.results import Diagnosis
from seqstudio.ui.panels.forecast.time_plot import TimePlot, nearest
from seqstudio.ui.theme import Colours, tinted
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import column, row
from seqstudio.ui.widgets.plot import Plot


class _Part(TimePlot):
    def __init__(self, name: str, banner: Banner) -> None:
        super().__init__(name, banner, small=True)
        self._name = name
        self._positions = self._values = np.empty(0)
        self.item.getAxis("left").setWidth(52)
        self.add_key(self.curve, name)
        self.restyle()

    def show_part(self, table: Table, positions: np.ndarray, values: np.ndarray) -> None:
        self._positions, self._values = positions, values
        self.use_calendar(table)
        self.show_curve(positions, values)
        self.reset_zoom()

    def reset_zoom(self) -> None:
        if len(self._x):
            self.item.setRange(
                xRange=self._x[[0, -1]], yRange=(self._values.min(), self._values.max())
            )

    def paint_with(self, colours: Colours) -> None:
        self.curve.setPen(self.hairline(colours.accent))

    def read_at(self, x: float) -> tuple[float, str] | None:
        if not len(self._x):
            return None
        index = nearest(self._x, x)
        return self._x[
            index
        ], f"{self.time_label(self._positions[index])} · {figure(self._values[index])}"

    def csv(self) -> str:
        rows = zip(self.calendar.labels(self._positions), self._values.tolist(), strict=True)
        return to_csv([("time", self._name.lower()), *rows])


class _Bars(Plot):
    def __init__(self, name: str, banner: Banner, bottom: str, left: str) -> None:
        super().__init__(name, banner, small=True)
        self._headings = bottom, left
        self.places = self.heights = np.empty(0)
        self._bars = pg.BarGraphItem(x=[], height=[], width=1)
        self._limits = [pg.InfiniteLine(angle=0) for _ in range(2)]
        for item in (self._bars, *self._limits):
            self.item.addItem(item)
        self.add_key(self._bars, name)
        self.item.setLabels(bottom=bottom, left=left)
        self.item.getAxis("left").setWidth(52)
        self.restyle()

    def show_bars(self, places: np.ndarray, heights: np.ndarray, chance: float = 0) -> None:
        """`chance` is the height that noise alone can reach, either way."""
        self.places, self.heights = places, heights
        step = places[1] - places[0] if len(places) > 1 else 1
        self._bars.setOpts(x=places, height=heights, width=0.8 * step)
        for line, side in zip(self._limits, (chance, -chance), strict=True):
            line.setPos(side)
            line.setVisible(bool(chance))
        self.reset_zoom()

    def paint_with(self, colours: Colours) -> None:
        self._bars.setOpts(brush=tinted(colours.accent, 200), pen=pg.mkPen(None))
        for line in self._limits:
            line.setPen(self.pen(colours.contrast, style=Qt.PenStyle.DashLine))

    def read_at(self, x: float) -> tuple[float, str] | None:
        if not len(self.places):
            return None
        index = nearest(self.places, x)
        pair = zip(self._headings, (self.places[index], self.heights[index]), strict=True)
        return self.places[index], " · ".join(f"{name} {figure(value)}" for name, value in pair)

    def csv(self) -> str:
        return to_csv(
            [self._headings, *zip(self.places.tolist(), self.heights.tolist(), strict=True)]
        )


class Patterns(QWidget):
    def __init__(self, banner: Banner) -> None:
        super().__init__()
        self.parts = [_Part(name, banner) for name in ("Trend", "Season", "Remainder")]
        self.autocorrelation = _Bars("Autocorrelation", banner, "Lag", "Correlation")
        self.histogram = _Bars("Histogram", banner, "Value", "Count")
        for part in self.parts[1:]:
            part.item.setXLink(self.parts[0].item)
        left = column(*self.parts, gap=0)
        self.setLayout(
            row((left, 3), (column(self.autocorrelation, self.histogram, gap=0), 2), gap=14)
        )

    def show_diagnosis(self, table: Table, found: Diagnosis) -> None:
        positions = found.series.positions(found.start)
        for part, values in zip(
            self.parts, (found.trend, found.season, found.remainder), strict=True
        ):
            part.show_part(table, positions, values)
        lags = np.arange(1, len(found.autocorrelation) + 1)
        self.autocorrelation.show_bars(lags, found.autocorrelation, 1.96 / np.sqrt(len(positions)))
        counts, edges = found.histogram
        self.histogram.show_bars((edges[1:] + edges[:-1]) / 2, counts)

    def clear(self) -> None:
        for part in self.parts:
            part.curve.clear()
        for bars in (self.autocorrelation, self.histogram):
            bars.show_bars(np.empty(0), np.empty(0))
