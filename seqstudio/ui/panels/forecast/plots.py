"""The forecast's plots: a series with its bands and backtest, and its patterns."""

import html

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from seqstudio.core.wording import figure
from seqstudio.data.export import to_csv
from seqstudio.data.tables.calendars import Calendar, Steps
from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.results import (
    HI80,
    HI95,
    LO80,
    LO95,
    POINT,
    Diagnostics,
    Forecast,
    forecast_rows,
)
from seqstudio.ui.theme import Colours, tinted
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.basics import column, row
from seqstudio.ui.widgets.plot import Plot

_SECONDS_IN_TWO_DAYS = 172_800
_LATEST_SECOND = 2.5e11
# Smoothing the zigzag that stands for more points than this makes panning stutter.
_MAX_POINTS_TO_SMOOTH = 3000
# Enough history for context, and not so much that the forecast is a sliver.
_HORIZONS_IN_VIEW, _MIN_STEPS_IN_VIEW = 8, 150
_MAX_MARKS = 1500
_NOTHING = np.empty(0)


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
            unit = "D" if span[1] - span[0] < _SECONDS_IN_TWO_DAYS else "M"
            ends = (
                np.clip(span, -_LATEST_SECOND, _LATEST_SECOND).astype("M8[s]").astype(f"M8[{unit}]")
            )
            text = " to ".join(dict.fromkeys(map(str, ends)))
            if text != self._axis.labelText:
                self._axis.setLabel(text)

    def _smooth_if_few(self, _view: object, span: tuple[float, float]) -> None:
        first, last = np.searchsorted(self._x, span)
        smooth = bool(last - first <= _MAX_POINTS_TO_SMOOTH)
        self.curve.opts["antialias"] = self.curve.curve.opts["antialias"] = smooth


def _nearest(xs: np.ndarray, x: float) -> int:
    after = min(int(np.searchsorted(xs, x)), len(xs) - 1)
    return after - 1 if after and x - xs[after - 1] < xs[after] - x else after


class ForecastPlot(TimePlot):
    """A series with its forecast, bands, backtest, filled gaps and anomalies."""

    def __init__(self, banner: Banner) -> None:
        super().__init__("Forecast", banner)
        self.forecast: Forecast | None = None
        self._series: Series | None = None
        self._values = self._ahead = self._anomalous = self._year_earlier = _NOTHING
        self._tested: dict[int, float] = {}
        self._hidden: set[object] = set()
        self._framed: list[float] = []
        self._edges = {band: pg.PlotCurveItem() for band in (LO80, HI80, LO95, HI95)}
        self._bands = [
            pg.FillBetweenItem(self._edges[low], self._edges[high])
            for low, high in ((LO80, HI80), (LO95, HI95))
        ]
        # The legend cannot draw a band, so it is given a bar of each one's colour.
        self._swatches = [pg.BarGraphItem(x=[], height=[], width=1) for _ in self._bands]
        self.backtest, self.last_year, self.line = (
            pg.PlotCurveItem(connect="finite", antialias=True) for _ in range(3)
        )
        self.filled = pg.ScatterPlotItem(size=6, symbol="o")
        self.anomalies = pg.ScatterPlotItem(size=10, symbol="x")
        self._extras = {
            self.backtest: "Backtest",
            self.last_year: "A year earlier",
            self.filled: "Filled",
            self.anomalies: "Anomaly",
        }
        for item in (*self._bands, *self._extras, self.line):
            self.item.addItem(item)
        keys = (self.curve, self.line, *self._swatches)
        for item, name in zip(keys, ("History", "Forecast", "80%", "95%"), strict=True):
            self.add_key(item, name)
        for item, name in self._extras.items():
            self.add_key(item, name)
        self.restyle()

    @property
    def has_last_year(self) -> bool:
        return bool(np.isfinite(self._year_earlier).any())

    def show_series(self, table: Table, series: Series) -> None:
        self._series, self._values = series, series.history()
        self.use_calendar(table)
        self.item.setLabels(left=html.escape(series.name[:40]))
        self.show_curve(series.positions(), self._values)
        self._mark(self.filled, np.flatnonzero(np.isnan(series.values)))
        self.show_anomalies(np.empty(0, int))
        self.show_forecast(None)
        self.reset_zoom()

    def show_anomalies(self, indices: np.ndarray) -> None:
        self._anomalous = indices
        self._mark(self.anomalies, indices)

    def show_forecast(self, forecast: Forecast | None) -> None:
        """Draw it. The view is kept while a forecast is only being refined."""
        reframe = len(self._ahead) != (forecast.bands.shape[1] if forecast else 0)
        self.forecast = forecast
        self.tools[-1].setEnabled(forecast is not None)
        x, bands = _NOTHING, np.empty((5, 0))
        self._ahead = self._year_earlier = _NOTHING
        if forecast:
            self._ahead = self.x_of(forecast.positions)
            # Starting from the last known value joins the forecast to the history.
            x = np.concatenate([self._x[-1:], self._ahead])
            bands = np.column_stack([np.full(5, self._values[-1]), forecast.bands])
        self.line.setData(x, bands[POINT])
        for band, edge in self._edges.items():
            edge.setData(x, bands[band])
        self._show_backtest(forecast)
        self._show_last_year(forecast)
        self._show_extras()
        if reframe:
            self.reset_zoom()
        elif forecast:
            self._fit_height_unless_zoomed()

    def set_shown(self, item: pg.GraphicsItem, shown: bool) -> None:
        if shown:
            self._hidden.discard(item)
        else:
            self._hidden.add(item)
        self._show_extras()
        if item is self.last_year:
            self._fit_height_unless_zoomed()

    def reset_zoom(self) -> None:
        if not self._series:
            return
        shown = len(self._x)
        if self.forecast:
            shown = min(shown, max(_HORIZONS_IN_VIEW * len(self._ahead), _MIN_STEPS_IN_VIEW))
        parts = [self._values[-shown:]]
        parts += [self.forecast.bands.ravel()] if self.forecast else []
        parts += [self._year_earlier] if self.last_year.isVisible() else []
        values = np.concatenate(parts)
        end = self._ahead[-1] if self.forecast else self._x[-1]
        self.item.setXRange(self._x[-shown], end, padding=0.02)
        self.item.setYRange(np.nanmin(values), np.nanmax(values), padding=0.05)
        self._framed = self.item.viewRange()[0]

    def paint_with(self, colours: Colours) -> None:
        dashed, dotted = Qt.PenStyle.DashLine, Qt.PenStyle.DotLine
        self.curve.setPen(self.hairline(colours.text))
        self.line.setPen(self.pen(colours.accent, width=2))
        self.backtest.setPen(self.pen(colours.contrast, width=1.5, style=dashed))
        self.last_year.setPen(self.pen(colours.muted, width=1.5, style=dotted))
        self.filled.setPen(colours.muted)
        self.filled.setBrush(colours.surface)
        self.anomalies.setPen(None)
        self.anomalies.setBrush(colours.error)
        for band, swatch, (own, seen) in zip(
            self._bands, self._swatches, ((55, 95), (45, 45)), strict=True
        ):
            band.setBrush(tinted(colours.accent, own))
            swatch.setOpts(brush=tinted(colours.accent, seen), pen=pg.mkPen(None))

    def read_at(self, x: float) -> tuple[float, str] | None:
        if not self._series:
            return None
        if self.forecast and x > (self._x[-1] + self._ahead[0]) / 2:
            step = _nearest(self._ahead, x)
            point, lo80, hi80, lo95, hi95 = map(figure, self.forecast.bands[:, step])
            time = self.time_label(self._series.end + step)
            text = f"{time} · {point} · 80%: {lo80} to {hi80} · 95%: {lo95} to {hi95}"
            return self._ahead[step], text
        index = _nearest(self._x, x)
        words = [self.time_label(self._series.first + index), figure(self._values[index])]
        if np.isnan(self._series.values[index]):
            words.append("filled in")
        if index in self._anomalous:
            words.append("anomaly")
        if index in self._tested:
            words.append(f"backtest {figure(self._tested[index])}")
        return self._x[index], " · ".join(words)

    def csv(self) -> str:
        return to_csv(forecast_rows([self.forecast] if self.forecast else []))

    def _fit_height_unless_zoomed(self) -> None:
        if self._series and self.item.viewRange()[0] == self._framed:
            self.reset_zoom()

    def _mark(self, item: pg.ScatterPlotItem, indices: np.ndarray) -> None:
        item.setData(self._x[indices[-_MAX_MARKS:]], self._values[indices[-_MAX_MARKS:]])
        self._show_extras()

    def _show_backtest(self, forecast: Forecast | None) -> None:
        test = forecast.backtest if forecast else None
        windows = zip(test.origins, test.forecasts, strict=True) if test else ()
        self._tested = {
            index: value
            for origin, bands in windows
            for index, value in enumerate(bands[POINT, : len(self._x) - origin], start=origin)
        }
        indices = np.array(list(self._tested), int)
        joined = np.append(np.diff(indices) == 1, False)[: len(indices)]
        self.backtest.setData(
            self._x[indices], np.array(list(self._tested.values())), connect=joined
        )

    def _show_last_year(self, forecast: Forecast | None) -> None:
        """What happened a year before each step, over the forecast and the stretch before it."""
        x = _NOTHING
        if forecast and (before := self.calendar.year_before(forecast.series.end)) is not None:
            length, horizon = len(self._values), len(self._ahead)
            steps = np.arange(max(0, length - 2 * horizon), length + horizon)
            earlier = steps - (forecast.series.end - before)
            known = (earlier >= 0) & (earlier < length)
            x, self._year_earlier = (
                self.x_of(forecast.series.first + steps[known]),
                self._values[earlier[known]],
            )
        self.last_year.setData(x, self._year_earlier)

    def _show_extras(self) -> None:
        for item in self._extras:
            xs = item.getData()[0]
            self.show_key(item, item not in self._hidden and xs is not None and len(xs) > 0)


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
        index = _nearest(self._x, x)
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
        self.reset_zoom()

    def paint_with(self, colours: Colours) -> None:
        self._bars.setOpts(brush=tinted(colours.accent, 200), pen=pg.mkPen(None))
        for line in self._limits:
            line.setPen(self.pen(colours.contrast, style=Qt.PenStyle.DashLine))

    def read_at(self, x: float) -> tuple[float, str] | None:
        if not len(self.xs):
            return None
        index = _nearest(self.xs, x)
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
        left = column(*self.parts, gap=0)
        self.setLayout(
            row((left, 3), (column(self.autocorrelation, self.histogram, gap=0), 2), gap=14)
        )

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
