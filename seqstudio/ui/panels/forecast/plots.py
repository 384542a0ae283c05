"""Plots along a calendar, and those of a series' patterns."""

import html

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QDateTime, Qt, QTimeZone
from PySide6.QtWidgets import QWidget

from seqstudio.core.wording import figure
from seqstudio.data.export import to_csv
from seqstudio.data.tables.calendars import Calendar, Steps
from seqstudio.data.tables.series import Table
from seqstudio.tasks.forecast.results import Diagnostics
from seqstudio.ui.panels.forecast.entry import written
from seqstudio.ui.theme import Colours, tinted
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import column, row
from seqstudio.ui.widgets.plot import Plot

_SECONDS_IN_TWO_DAYS, _SECONDS_IN_TWO_YEARS = 172_800, 63_072_000
_LATEST_SECOND = 2.5e11
# Smoothing the zigzag that stands for more points than this makes panning stutter.
_MAX_POINTS_TO_SMOOTH = 3000
_MIN_STEPS_IN_VIEW = 3


class _TimeAxis(pg.DateAxisItem):
    """Shows dates, or plain numbers for a table that has no times."""

    dated = True

    def tickValues(self, low: float, high: float, size: float) -> list[object]:
        if not self.dated:
            return pg.AxisItem.tickValues(self, low, high, size)
        (spacing, major), *finer = super().tickValues(low, high, size)
        # Every fifth day can fall next to a month's start, and print over its name.
        clear = (
            (step, [at for at in ticks if all(abs(at - each) >= self.minSpacing for each in major)])
            for step, ticks in finer
        )
        return [(spacing, major), *clear]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        if not self.dated:
            return [f"{value:,.10g}" for value in values]
        return super().tickStrings(values, scale, spacing)


class TimePlot(Plot):
    """A plot along a table's calendar. Its one main curve may hold a million points."""

    def __init__(self, name: str, banner: Banner, small: bool = False) -> None:
        self._axis = _TimeAxis(utcOffset=0)
        super().__init__(name, banner, self._axis, small)
        self.item.getAxis("left").write = written
        self.calendar: Calendar = Steps()
        self.curve = pg.PlotDataItem(skipFiniteCheck=True, dynamicRangeLimit=None)
        self.item.addItem(self.curve)
        self.curve.setDownsampling(auto=True, method="peak")
        self.curve.setClipToView(True)
        self.curve.opts["autoDownsampleFactor"] = 1
        self._x = np.empty(0)
        self.item.sigXRangeChanged.connect(self._smooth_if_few)
        self.item.sigXRangeChanged.connect(self._label_span)

    def use_calendar(self, table: Table) -> None:
        self.calendar = table.calendar
        self._axis.dated = not isinstance(table.calendar, Steps)
        self._axis.picture = None
        if not self._small:
            self.item.setLabels(bottom=html.escape((table.time_column or "Step")[:40]))
            self._label_span(None, self.item.viewRange()[0])

    def show_curve(self, positions: np.ndarray, values: np.ndarray) -> None:
        self._x = self.x_of(positions)
        self.curve.setData(self._x, values, antialias=len(values) <= _MAX_POINTS_TO_SMOOTH)

    def x_of(self, positions: np.ndarray) -> np.ndarray:
        times = self.calendar.times(positions)
        return times.astype(np.int64) / 1000 if self._axis.dated else times.astype(np.float64)

    def time_label(self, position: int) -> str:
        return self.calendar.labels(np.array([position]))[0]

    def _label_span(self, _view: object, span: tuple[float, float]) -> None:
        """Label the axis with the dates in view, which ticks such as “Aug” do not give."""
        if self._axis.dated and not self._small:
            span = max(span[0], self._x[0] if len(self._x) else span[0]), span[1]
            layout = "d MMM yyyy" if span[1] - span[0] < _SECONDS_IN_TWO_DAYS else "MMM yyyy"
            seconds = np.clip(span, -_LATEST_SECOND, _LATEST_SECOND)
            ends = (QDateTime.fromSecsSinceEpoch(int(each), QTimeZone.utc()) for each in seconds)
            text = " to ".join(dict.fromkeys(each.toString(layout) for each in ends))
            if span[1] - span[0] > _SECONDS_IN_TWO_YEARS:
                text = ""  # The ticks name the years.
            if text != self._axis.labelText:
                self._axis.setLabel(text)
                self._axis.showLabel(bool(text))

    def _smooth_if_few(self, _view: object, span: tuple[float, float]) -> None:
        first, last = np.searchsorted(self._x, span)
        smooth = bool(last - first <= _MAX_POINTS_TO_SMOOTH)
        self.curve.opts["antialias"] = self.curve.curve.opts["antialias"] = smooth


def limit_zoom(plot: Plot, xs: np.ndarray, values: np.ndarray) -> None:
    """Keep the data in reach: no panning away from it, and no zoom past a few of its points."""
    step = (xs[-1] - xs[0]) / (len(xs) - 1) if len(xs) > 1 else 1
    margin = max(0.03 * (xs[-1] - xs[0]), step / 2)
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    height = high - low if high - low > 1e-9 * abs(high) else abs(high) or 1
    plot.item.setLimits(
        xMin=xs[0] - margin,
        xMax=xs[-1] + margin,
        minXRange=step * min(_MIN_STEPS_IN_VIEW, len(xs)),
        yMin=low - height / 2,
        yMax=high + height / 2,
        minYRange=height / 1000,
    )


def nearest(xs: np.ndarray, x: float) -> int:
    """The index of the closest of these sorted values."""
    after = min(int(np.searchsorted(xs, x)), len(xs) - 1)
    return after - 1 if after and x - xs[after - 1] < xs[after] - x else after


class _ComponentPlot(TimePlot):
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
        limit_zoom(self, self._x, values)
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
        time = self.time_label(self._positions[index])
        return self._x[index], f"{time} · {figure(self._values[index])}"

    def csv(self) -> str:
        rows = zip(self.calendar.labels(self._positions), self._values.tolist(), strict=True)
        return to_csv([("time", self._name.lower()), *rows])


class _BarPlot(Plot):
    def __init__(self, name: str, banner: Banner, bottom: str, left: str) -> None:
        super().__init__(name, banner, small=True)
        self._headings = bottom, left
        self.xs = self.heights = np.empty(0)
        self._bars = pg.BarGraphItem(x=[], height=[], width=1)
        self._limits = [pg.InfiniteLine(angle=0) for _ in range(2)]
        for item in (self._bars, *self._limits):
            self.item.addItem(item)
        self.add_key(self._bars, name)
        self.item.setLabels(bottom=bottom, left=left)
        self.item.getAxis("left").setWidth(52)
        self.restyle()

    def show_bars(self, xs: np.ndarray, heights: np.ndarray, noise_limit: float = 0) -> None:
        """Draw the bars, and lines at the height that noise alone can reach, either way."""
        self.xs, self.heights = xs, heights
        step = xs[1] - xs[0] if len(xs) > 1 else 1
        self._bars.setOpts(x=xs, height=heights, width=0.8 * step)
        for line, side in zip(self._limits, (noise_limit, -noise_limit), strict=True):
            line.setPos(side)
            line.setVisible(bool(noise_limit))
        if len(xs):
            limit_zoom(self, xs, np.append(heights, [noise_limit, -noise_limit]))
        self.reset_zoom()

    def paint_with(self, colours: Colours) -> None:
        self._bars.setOpts(brush=tinted(colours.accent, 200), pen=pg.mkPen(None))
        for line in self._limits:
            line.setPen(self.pen(colours.contrast, style=Qt.PenStyle.DashLine))

    def read_at(self, x: float) -> tuple[float, str] | None:
        if not len(self.xs):
            return None
        index = nearest(self.xs, x)
        pair = zip(self._headings, (self.xs[index], self.heights[index]), strict=True)
        return self.xs[index], " · ".join(f"{name} {figure(value)}" for name, value in pair)

    def csv(self) -> str:
        return to_csv([self._headings, *zip(self.xs.tolist(), self.heights.tolist(), strict=True)])


class Patterns(QWidget):
    """A series' trend, season and remainder, its autocorrelation and its histogram."""

    def __init__(self, banner: Banner) -> None:
        super().__init__()
        self.parts = [_ComponentPlot(name, banner) for name in ("Trend", "Season", "Remainder")]
        self.autocorrelation = _BarPlot("Autocorrelation", banner, "Lag", "Correlation")
        self.histogram = _BarPlot("Histogram", banner, "Value", "Count")
        for part in self.parts[1:]:
            part.item.setXLink(self.parts[0].item)
        left = column(*((part, 1) for part in self.parts), gap=0)
        right = column((self.autocorrelation, 1), (self.histogram, 1), gap=0)
        self.setLayout(row((left, 3), (right, 2), gap=14))

    def show_diagnostics(self, table: Table, found: Diagnostics) -> None:
        positions, components = found.positions, (found.trend, found.season, found.remainder)
        for part, values in zip(self.parts, components, strict=True):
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
