"""The plot of a series or total: its history, plan and bands, and what is unusual in it."""

import html
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent

from seqstudio.data.export import to_csv
from seqstudio.tasks.forecast.results import POINT, Forecast, forecast_rows
from seqstudio.ui.panels.forecast.curves import Curves, Points
from seqstudio.ui.panels.forecast.plots import TimePlot, limit_zoom, nearest
from seqstudio.ui.panels.forecast.shading import BAND_ALPHAS, BandShading, SpanShading, hatching
from seqstudio.ui.theme import Colours, theme, tinted
from seqstudio.ui.widgets.banner import Banner

# Enough history for context, and not so much that the forecast is a sliver.
_HORIZONS_IN_VIEW, _MIN_STEPS_IN_VIEW = 5, 36
_LONG_HORIZON, _LONG_HORIZONS_IN_VIEW = 50, 3
_MAX_MARKERS = 1500
_MAX_POINTS_TO_WIDEN = 400
_NOTHING = np.empty(0)


class ForecastPlot(TimePlot):
    """Draws `Curves`. It knows nothing of the plan that they come from."""

    keys_hint = ""
    saving = Signal()
    """A picture is about to be saved, perhaps while the plot is hidden and out of date."""

    def __init__(self, banner: Banner) -> None:
        super().__init__("Forecast", banner)
        self.curves: Curves | None = None
        self._ahead = _NOTHING
        self._hidden: set[object] = set()
        self._framed: list[list[float]] = []
        self.bands, self.spans = BandShading(self.item.vb), SpanShading(self.item.vb)
        # The legend cannot draw a band or a mark, so it is given a bar that looks like each.
        *self._swatches, self._marked = (
            pg.BarGraphItem(x=[], height=[], width=1) for _ in range(3)
        )
        self.backtest, self.last_year, self.model, self.line, self.gaps, self.same_part = (
            pg.PlotCurveItem(connect="finite", antialias=True) for _ in range(6)
        )
        self.overrides = pg.ScatterPlotItem(size=7, symbol="s")
        self.part = pg.ScatterPlotItem(size=9, symbol="o")
        self.filled = pg.ScatterPlotItem(size=6, symbol="o")
        self.anomalies = pg.ScatterPlotItem(size=9, symbol="x")
        self.kept = pg.ScatterPlotItem(size=9, symbol="t1")
        self.expected = pg.ScatterPlotItem(size=7, symbol="d")
        self._extras = {
            self.model: "Model",
            self.backtest: "Past forecasts",
            self.last_year: "Last year",
            self.overrides: "Override",
            self.same_part: "Same part of each period",
            self.filled: "Filled",
            self.anomalies: "Set aside",
            self.kept: "Unusual",
            self.expected: "Expected",
        }
        lines = self.gaps, self.backtest, self.last_year, self.model, self.line
        for item in dict.fromkeys((*lines, self.same_part, self.part, *self._extras)):
            self.item.addItem(item)
        self.backtest.setZValue(-1)  # Close forecasts must not hide what happened.
        keys = zip(
            (self.curve, self.line, *self._swatches), ("History", "Plan", "80%", "95%"), strict=True
        )
        for item, name in (*keys, *self._extras.items(), (self._marked, "Not typical")):
            self.add_key(item, name)
        self.add_key(self.part, "")
        self.show_key(self.part, False)
        self.restyle()

    @property
    def forecast(self) -> Forecast | None:
        return self.curves.forecast if self.curves else None

    def show_curves(self, curves: Curves) -> None:
        """Draw them. The user's zoom is kept while the same series is only changed or refined."""
        before, self.curves = self.curves, curves
        is_zoomed = self.item.viewRange() != self._framed
        self.use_calendar(curves.table)
        self.item.setLabels(left=html.escape(curves.node.column[:24]))
        self.item.getAxis("left").write = curves.written
        if not before or before.past is not curves.past:
            self.show_curve(*curves.past)
        self.tools[-1].setEnabled(curves.forecast is not None)
        self._show_ahead(curves)
        self._show_markers(curves)
        self._show_extras()
        xs, values = np.append(self._x, self._ahead), self._values(0)
        if np.isfinite(values).any():
            limit_zoom(self, xs, values)
        if not (is_zoomed and before and before.subject == curves.subject):
            self.reset_zoom()

    def set_shown(self, item: pg.GraphicsItem, shown: bool) -> None:
        if shown:
            self._hidden.discard(item)
        else:
            self._hidden.add(item)
        self._show_extras()
        if self.item.viewRange() == self._framed:
            self.reset_zoom()

    def show_marks(self, marks: Sequence[range]) -> None:
        self.spans.marked = [self._span(each) for each in marks]
        self.spans.update()
        self._show_extras()

    def show_selection(self, steps: range | None) -> None:
        self.spans.selected = self._span(steps) if steps else None
        self.spans.update()

    def bring_into_view(self, steps: range) -> None:
        (left, right), (low, high) = self._span(steps), self.item.viewRange()[0]
        if self.curves and not low <= left <= right <= high:
            reach = max(high - low, 1.5 * (right - left)) / 2
            self.item.setXRange((left + right) / 2 - reach, (left + right) / 2 + reach, padding=0)
            start, stop = np.searchsorted(self._x, self.item.viewRange()[0])
            self._fit_height(self._values(start, stop))

    def index_at(self, x: float) -> int | None:
        """The point of the history that is nearest, unless the forecast is nearer."""
        if not len(self._x) or (len(self._ahead) and x > (self._x[-1] + self._ahead[0]) / 2):
            return None
        return nearest(self._x, x)

    def point_to(self, index: int) -> None:
        self.read_out(self.read_at(self._x[index]))

    def reset_zoom(self) -> None:
        xs = np.append(self._x, self._ahead)
        if not self.curves or not len(xs):
            return
        start = 0
        if horizon := len(self._ahead):
            horizons = _HORIZONS_IN_VIEW if horizon <= _LONG_HORIZON else _LONG_HORIZONS_IN_VIEW
            start = max(len(self._x) - max(horizons * horizon, _MIN_STEPS_IN_VIEW), 0)
        self.item.setXRange(xs[start], xs[-1], padding=0.02)
        self._fit_height(self._values(start))
        self._framed = self.item.viewRange()

    def paint_with(self, colours: Colours) -> None:
        dashed, dotted = Qt.PenStyle.DashLine, Qt.PenStyle.DotLine
        self.curve.setPen(self.hairline(colours.text))
        self.gaps.setPen(self.hairline(colours.muted, dotted))
        # Qt takes a hundred times as long over a wide line, which tells on a long horizon.
        widen = len(self._ahead) <= _MAX_POINTS_TO_WIDEN
        for line, colour, width, style in (
            (self.line, colours.accent, 2, Qt.PenStyle.SolidLine),
            (self.model, colours.text, 1.2, dashed),
            (self.backtest, colours.contrast, 1.2, dashed),
            (self.last_year, colours.muted, 1.5, dotted),
            (self.same_part, colours.accent, 1.5, dotted),
        ):
            line.setPen(self.pen(colour, width, style) if widen else self.hairline(colour, style))
            line.opts["antialias"] = widen
        for marker, edge, inside in (
            (self.overrides, colours.surface, colours.own),
            (self.part, colours.surface, colours.accent),
            (self.filled, colours.muted, colours.surface),
            (self.anomalies, None, colours.error),
            (self.kept, colours.error, colours.surface),
            (self.expected, colours.text, colours.surface),
        ):
            marker.setPen(edge)
            marker.setBrush(inside)
        for swatch, alpha in zip(self._swatches, (sum(BAND_ALPHAS), BAND_ALPHAS[1]), strict=True):
            swatch.setOpts(brush=tinted(colours.accent, alpha), pen=pg.mkPen(None))
        self._marked.setOpts(brush=hatching(colours), pen=pg.mkPen(tinted(colours.own, 110)))

    def read_at(self, x: float) -> tuple[float, str] | None:
        if not (curves := self.curves) or not len(self._x) + len(self._ahead):
            return None
        if (index := self.index_at(x)) is not None:
            return self._x[index], " · ".join(curves.words_for_past(index))
        step = nearest(self._ahead, x)
        point, lo80, hi80, _, _ = map(curves.written, curves.plan[:, step])
        model = curves.written(curves.model[step])
        words = [curves.title(curves.ahead[step]), point, f"likely {lo80} to {hi80}"]
        return self._ahead[step], " · ".join(words + [f"model {model}"] * (model != point))

    def csv(self) -> str:
        return to_csv(forecast_rows([self.forecast] if self.forecast else []))

    def save_png(self) -> None:
        with self._named():
            super().save_png()

    def save_svg(self) -> None:
        with self._named():
            super().save_svg()

    @contextmanager
    def _named(self) -> Iterator[None]:
        """A saved picture names its series, which in the window the headline does."""
        self.saving.emit()
        axis = self.item.getAxis("left")
        before = axis.labelText
        axis.setLabel(html.escape(self.curves.series.name[:40]) if self.curves else before)
        try:
            yield
        finally:
            axis.setLabel(before)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.wrap_legend()

    def _show_ahead(self, curves: Curves) -> None:
        was_long = len(self._ahead) > _MAX_POINTS_TO_WIDEN
        self._ahead = self.x_of(curves.ahead)
        if was_long != (len(self._ahead) > _MAX_POINTS_TO_WIDEN):
            self.paint_with(theme().colours)
        whole = 0 if curves.part_title else len(self._ahead)
        x, bands = self._ahead[:whole], np.vstack([curves.plan, curves.model])[:, :whole]
        self._show_part(curves)
        if whole and len(self._x):
            # Starting from the last typical value joins the forecast to the history.
            x = np.append(self._x[-1], x)
            bands = np.column_stack([np.full(len(bands), curves.last_typical), bands])
        self.line.setData(x, bands[POINT])
        self.bands.show_bands(x, bands)
        differs = not np.allclose(bands[-1], bands[POINT], rtol=1e-6, atol=0)
        self.model.setData(*((x, bands[-1]) if differs else (_NOTHING, _NOTHING)))

    def _show_part(self, curves: Curves) -> None:
        """A period that the horizon cuts short continues the same part of the earlier ones."""
        self.rename_key(self.part, curves.part_title)
        if not curves.part_title:
            self.part.setData(_NOTHING, _NOTHING)
            self.same_part.setData(_NOTHING, _NOTHING)
            return
        x = np.append(self.x_of(curves.same_part.positions), self._ahead)
        values = np.append(curves.same_part.values, curves.plan[POINT])
        self.same_part.setData(x, values)
        self.part.setData(x[-1:], values[-1:])

    def _show_markers(self, curves: Curves) -> None:
        for line, points in ((self.backtest, curves.backtest), (self.last_year, curves.last_year)):
            line.setData(self.x_of(points.positions), points.values)
        for marker, points in (
            (self.overrides, curves.overrides),
            (self.filled, curves.filled),
            (self.anomalies, curves.set_aside),
            (self.kept, curves.kept),
            (self.expected, curves.expected),
        ):
            marker.setData(*self._latest(points))
        x, expected = self._latest(curves.expected)
        found = curves.past.values[np.searchsorted(self._x, x)]
        self.gaps.setData(x.repeat(2), np.column_stack([found, expected]).ravel(), connect="pairs")

    def _latest(self, points: Points) -> tuple[np.ndarray, np.ndarray]:
        return self.x_of(points.positions[-_MAX_MARKERS:]), points.values[-_MAX_MARKERS:]

    def _show_extras(self) -> None:
        for item in self._extras:
            xs = item.getData()[0]
            self.show_key(item, item not in self._hidden and xs is not None and len(xs) > 0)
        self.show_key(self.part, bool(self.curves and self.curves.part_title))
        self.gaps.setVisible(self.expected.isVisible())
        self.show_key(self._marked, bool(self.spans.marked))
        self.wrap_legend()

    def _values(self, start: int, stop: int | None = None) -> np.ndarray:
        """All that is drawn over this part of the history and, if it reaches the end, after it."""
        curves = self.curves
        assert curves
        positions, values = (each[start:stop] for each in curves.past)
        parts = [values]
        if len(positions):
            places = curves.expected.positions
            parts.append(
                curves.expected.values[(positions[0] <= places) & (places <= positions[-1])]
            )
        if stop is None or stop >= len(self._x):
            parts += [curves.plan.ravel(), curves.model, curves.same_part.values]
            parts += [curves.last_year.values] if self.last_year.isVisible() else []
        return np.concatenate(parts)

    def _fit_height(self, values: np.ndarray) -> None:
        if np.isfinite(values).any():
            self.item.setYRange(np.nanmin(values), np.nanmax(values), padding=0.06)

    def _span(self, steps: range) -> tuple[float, float]:
        """From half a period before the first of these steps to half a period after the last."""
        assert self.curves
        starts = self.curves.period_starts(steps)
        before, first, last, after = self.x_of(np.array(starts))
        return (before + first) / 2, (last + after) / 2
