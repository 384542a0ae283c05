"""A plot along a table's calendar."""

import html

import numpy as np
import pyqtgraph as pg

from seqstudio.data.tables.calendars import Calendar, Steps
from seqstudio.data.tables.series import Table
from seqstudio.ui.widgets.banner import Banner
from seqstudio.ui.widgets.plot import Plot

_SECONDS_IN_TWO_DAYS = 172_800
_LATEST_SECOND = 2.5e11
# Smoothing the zigzag that stands for more points than this makes panning stutter.
_MOST_POINTS_TO_SMOOTH = 3000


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
    """Has one main curve, which may hold a million points."""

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
        self.item.sigXRangeChanged.connect(self._name_the_span)

    def use_calendar(self, table: Table) -> None:
        self.calendar = table.calendar
        self._axis.dated = not isinstance(table.calendar, Steps)
        self._axis.picture = None
        if not self._small:
            self.item.setLabels(bottom=html.escape((table.time_column or "Step")[:40]))
            self._name_the_span(None, self.item.viewRange()[0])

    def show_curve(self, positions: np.ndarray, values: np.ndarray) -> None:
        self._x = self.along(positions)
        self.curve.setData(self._x, values, antialias=len(values) <= _MOST_POINTS_TO_SMOOTH)

    def along(self, positions: np.ndarray) -> np.ndarray:
        times = self.calendar.times(positions)
        return times.astype(np.int64) / 1000 if self._axis.dated else times.astype(np.float64)

    def time_label(self, position: int) -> str:
        return self.calendar.labels(np.array([position]))[0]

    def _name_the_span(self, _view: object, span: tuple[float, float]) -> None:
        """Ticks such as “Aug” or “14:00” do not say which year or day they are in."""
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
        smooth = bool(last - first <= _MOST_POINTS_TO_SMOOTH)
        self.curve.opts["antialias"] = self.curve.curve.opts["antialias"] = smooth


def nearest(places: np.ndarray, x: float) -> int:
    after = min(int(np.searchsorted(places, x)), len(places) - 1)
    return after - 1 if after and x - places[after - 1] < places[after] - x else after
