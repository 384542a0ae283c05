"""A series with its forecast, its bands and the forecasts made in the backtest."""

import html

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt

from seqstudio.core.wording import figure
from seqstudio.readers.tables.calendars import Calendar, Steps
from seqstudio.readers.tables.series import Series
from seqstudio.tasks.forecast.results import HI80, HI95, LO80, LO95, POINT, Forecast, forecast_csv
from seqstudio.ui.theme import Colours
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.plot import Plot, tinted

# Enough history for context, and not so much that the forecast is a sliver.
_HORIZONS_IN_VIEW, _LEAST_STEPS_IN_VIEW = 12, 150
_SECONDS_IN_A_WEEK = 604_800


class _TimeAxis(pg.DateAxisItem):
    """Shows dates, or plain numbers for a table that has no times."""

    dated = True

    def tickValues(self, low: float, high: float, size: float) -> list[object]:  # noqa: N802
        return (pg.DateAxisItem if self.dated else pg.AxisItem).tickValues(self, low, high, size)

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        if not self.dated:
            return [f"{value:,.10g}" for value in values]
        texts = super().tickStrings(values, scale, spacing)
        if texts and texts[0].isalpha() and spacing > _SECONDS_IN_A_WEEK:
            # A run of month names would not say which year it is in.
            texts[0] += f" {np.datetime64(int(values[0]), 's').astype('datetime64[Y]')}"
        return texts


class ForecastPlot(Plot):
    def __init__(self, banner: Banner) -> None:
        self._axis = _TimeAxis(utcOffset=0)
        super().__init__("Forecast", banner, self._axis)
        self.forecast: Forecast | None = None
        self._series: Series | None = None
        self._calendar: Calendar = Steps()
        self._x = self._ahead = np.empty(0)
        self._edges = {row: pg.PlotCurveItem() for row in (LO80, HI80, LO95, HI95)}
        self._bands = [
            pg.FillBetweenItem(self._edges[low], self._edges[high])
            for low, high in ((LO80, HI80), (LO95, HI95))
        ]
        # The legend cannot draw a band, so it is given a bar of each one's colour.
        self._swatches = [pg.BarGraphItem(x=[], height=[], width=1) for _ in self._bands]
        self.history = pg.PlotDataItem(connect="finite", antialias=True)
        self.backtest = pg.PlotCurveItem(connect="finite", antialias=True)
        self.line = pg.PlotCurveItem(antialias=True)
        for item in (*self._bands, self.history, self.backtest, self.line):
            self.item.addItem(item)
        self.history.setDownsampling(auto=True, method="peak")
        self.history.setClipToView(True)
        keys = (self.history, self.line, *self._swatches, self.backtest)
        for item, name in zip(keys, ("History", "Forecast", "80%", "95%", "Backtest"), strict=True):
            self.add_key(item, name)
        self.restyle()

    def show_series(self, series: Series, calendar: Calendar, time_column: str) -> None:
        self._series, self._calendar = series, calendar
        self._axis.dated = not isinstance(calendar, Steps)
        self._x = self._along(series.positions())
        bottom = "Time" if self._axis.dated else time_column or "Step"
        self.item.setLabels(left=html.escape(series.name[:40]), bottom=html.escape(bottom))
        self.history.setData(self._x, series.history())
        self.show_forecast(None)

    def show_forecast(self, forecast: Forecast | None) -> None:
        self.forecast = forecast
        self.tools[-1].setEnabled(forecast is not None)
        x, bands, tested = np.empty(0), np.empty((5, 0)), np.full(len(self._x), np.nan)
        self._ahead = x
        if forecast:
            self._ahead = self._along(forecast.positions)
            # Starting from the last known value joins the forecast to the history.
            x = np.concatenate([self._x[-1:], self._ahead])
            bands = np.column_stack([np.full(5, forecast.series.history()[-1]), forecast.bands])
        if forecast and forecast.backtest:
            for origin, past in zip(
                forecast.backtest.origins, forecast.backtest.forecasts, strict=True
            ):
                tested[origin : origin + past.shape[1]] = past[POINT]
        known = ~np.isnan(tested)
        self.backtest.setData(self._x[known], tested[known])
        self.line.setData(x, bands[POINT])
        for row, edge in self._edges.items():
            edge.setData(x, bands[row])
        self.reset_zoom()

    def reset_zoom(self) -> None:
        if not self._series:
            return
        shown = len(self._x)
        if self.forecast:
            shown = min(shown, max(_HORIZONS_IN_VIEW * len(self._ahead), _LEAST_STEPS_IN_VIEW))
        values = self._series.history()[-shown:]
        if self.forecast:
            values = np.concatenate([values, self.forecast.bands.ravel()])
        end = self._ahead[-1] if self.forecast else self._x[-1]
        self.item.setXRange(self._x[-shown], end, padding=0.02)
        self.item.setYRange(values.min(), values.max(), padding=0.05)

    def paint_with(self, colours: Colours) -> None:
        self.history.setPen(pg.mkPen(colours.text, width=1))
        self.line.setPen(pg.mkPen(colours.accent, width=2))
        self.backtest.setPen(pg.mkPen(colours.contrast, width=1.5, style=Qt.PenStyle.DashLine))
        for band, swatch, (own, seen) in zip(
            self._bands, self._swatches, ((55, 95), (45, 45)), strict=True
        ):
            band.setBrush(tinted(colours.accent, own))
            swatch.setOpts(brush=tinted(colours.accent, seen), pen=pg.mkPen(None))

    def read_at(self, x: float) -> tuple[float, str] | None:
        if not self._series:
            return None
        places = np.concatenate([self._x, self._ahead])
        index = int(np.abs(places - x).argmin())
        time = self._calendar.labels(np.array([self._series.first + index]))[0]
        if self.forecast and index >= len(self._x):
            point, lo80, hi80, lo95, hi95 = map(
                figure, self.forecast.bands[:, index - len(self._x)]
            )
            return places[
                index
            ], f"{time} · {point} · 80%: {lo80} to {hi80} · 95%: {lo95} to {hi95}"
        value = self._series.values[index]
        return places[index], f"{time} · {'missing' if np.isnan(value) else figure(value)}"

    def csv(self) -> str:
        return forecast_csv([self.forecast] if self.forecast else [])

    def _along(self, positions: np.ndarray) -> np.ndarray:
        times = self._calendar.times(positions)
        return times.astype(np.int64) / 1000 if self._axis.dated else times.astype(np.float64)
