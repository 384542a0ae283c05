"""A series with its forecast, its bands, its backtest and its odd values."""

import html

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt

from seqstudio.core.wording import figure
from seqstudio.data.export import to_csv
from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.export import forecast_rows
from seqstudio.tasks.forecast.results import HI80, HI95, LO80, LO95, POINT, Forecast
from seqstudio.ui.panels.forecast.time_plot import TimePlot, nearest
from seqstudio.ui.theme import Colours, tinted
from seqstudio.ui.widgets.banner import Banner

# Enough history for context, and not so much that the forecast is a sliver.
_HORIZONS_IN_VIEW, _LEAST_STEPS_IN_VIEW = 8, 150
_MOST_MARKS = 1500
_NOTHING = np.empty(0)


class ForecastPlot(TimePlot):
    def __init__(self, banner: Banner) -> None:
        super().__init__("Forecast", banner)
        self.forecast: Forecast | None = None
        self._series: Series | None = None
        self._values = self._ahead = self._odd = self._year_earlier = _NOTHING
        self._tested: dict[int, float] = {}
        self._hidden: set[object] = set()
        self._framed: list[float] = []
        self._edges = {row: pg.PlotCurveItem() for row in (LO80, HI80, LO95, HI95)}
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
        self._odd = indices
        self._mark(self.anomalies, indices)

    def show_forecast(self, forecast: Forecast | None) -> None:
        """The view is kept while a forecast is only being refined."""
        reframe = len(self._ahead) != (forecast.bands.shape[1] if forecast else 0)
        self.forecast = forecast
        self.tools[-1].setEnabled(forecast is not None)
        x, bands = _NOTHING, np.empty((5, 0))
        self._ahead = self._year_earlier = _NOTHING
        if forecast:
            self._ahead = self.along(forecast.positions)
            # Starting from the last known value joins the forecast to the history.
            x = np.concatenate([self._x[-1:], self._ahead])
            bands = np.column_stack([np.full(5, self._values[-1]), forecast.bands])
        self.line.setData(x, bands[POINT])
        for row, edge in self._edges.items():
            edge.setData(x, bands[row])
        self._show_backtest(forecast)
        self._show_last_year(forecast)
        self._show_extras()
        if reframe:
            self.reset_zoom()
        elif forecast:
            self._fit_height_unless_zoomed()

    def set_shown(self, item: pg.GraphicsItem, shown: bool) -> None:
        (self._hidden.discard if shown else self._hidden.add)(item)
        self._show_extras()
        if item is self.last_year:
            self._fit_height_unless_zoomed()

    def reset_zoom(self) -> None:
        if not self._series:
            return
        shown = len(self._x)
        if self.forecast:
            shown = min(shown, max(_HORIZONS_IN_VIEW * len(self._ahead), _LEAST_STEPS_IN_VIEW))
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
            step = nearest(self._ahead, x)
            point, lo80, hi80, lo95, hi95 = map(figure, self.forecast.bands[:, step])
            time = self.time_label(self._series.end + step)
            return self._ahead[
                step
            ], f"{time} · {point} · 80%: {lo80} to {hi80} · 95%: {lo95} to {hi95}"
        index = nearest(self._x, x)
        words = [self.time_label(self._series.first + index), figure(self._values[index])]
        words += ["filled in"] * bool(np.isnan(self._series.values[index]))
        words += ["anomaly"] * (index in self._odd)
        words += [f"backtest {figure(self._tested[index])}"] if index in self._tested else []
        return self._x[index], " · ".join(words)

    def csv(self) -> str:
        return to_csv(forecast_rows([self.forecast] if self.forecast else []))

    def _fit_height_unless_zoomed(self) -> None:
        if self._series and self.item.viewRange()[0] == self._framed:
            self.reset_zoom()

    def _mark(self, item: pg.ScatterPlotItem, indices: np.ndarray) -> None:
        item.setData(self._x[indices[-_MOST_MARKS:]], self._values[indices[-_MOST_MARKS:]])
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
                self.along(forecast.series.first + steps[known]),
                self._values[earlier[known]],
            )
        self.last_year.setData(x, self._year_earlier)

    def _show_extras(self) -> None:
        for item in self._extras:
            xs = item.getData()[0]
            self.show_key(item, item not in self._hidden and xs is not None and len(xs) > 0)
