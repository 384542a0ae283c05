"""What the forecast's plot draws, worked out for a series or total by step or by period."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from seqstudio.data.tables.series import Series, Table, interpolated
from seqstudio.tasks.forecast.planning.corrections import steps_of
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.periods import periods_between
from seqstudio.tasks.forecast.planning.plan import Node, Per
from seqstudio.tasks.forecast.results import POINT, Anomaly, Bands, Forecast
from seqstudio.ui.panels.forecast.units import with_unit


class Points(NamedTuple):
    """Values, each at the calendar position where its step or period starts."""

    positions: np.ndarray
    values: np.ndarray

    def where(self, chosen: np.ndarray) -> "Points":
        return Points(self.positions[chosen], self.values[chosen])

    def at(self, position: int) -> float | None:
        found = self.values[(self.positions == position) & np.isfinite(self.values)]
        return float(found[0]) if len(found) else None


_NONE = Points(np.empty(0, int), np.empty(0))


@dataclass(eq=False)
class Curves:
    """A node's history and, once it has a forecast, all that goes with that."""

    table: Table
    node: Node
    per: Per
    series: Series
    past: Points
    filled: Points
    forecast: Forecast | None = None
    ahead: np.ndarray = field(default_factory=lambda: _NONE.positions)
    plan: Bands = field(default_factory=lambda: np.empty((5, 0)))
    model: np.ndarray = field(default_factory=lambda: _NONE.values)
    part_title: str = ""
    """That of the only period ahead, if the horizon cuts it short."""
    same_part: Points = _NONE
    """The same steps of each earlier period, with which that one can be compared."""
    overrides: Points = _NONE
    backtest: Points = _NONE
    last_year: Points = _NONE
    set_aside: Points = _NONE
    kept: Points = _NONE
    expected: Points = _NONE

    @property
    def subject(self) -> object:
        """Equal for two that can share a zoom."""
        return self.node, self.per, self.table.calendar, len(self.past.positions), len(self.ahead)

    @property
    def last_typical(self) -> float:
        """The history's last value, or what stood in for it if it was set aside."""
        last = int(self.past.positions[-1])
        expected = self.expected.at(last) if last in self.set_aside.positions else None
        return float(self.past.values[-1]) if expected is None else expected

    def written(self, value: float, decimals: int | None = None) -> str:
        return with_unit(self.series, value, decimals)

    def title(self, position: int) -> str:
        return periods_between(self.table.calendar, position, position + 1, self.per).titles[0]

    def steps(self, one: int, other: int) -> range:
        """The steps of the history from one of its points to another."""
        first, last = (int(self.past.positions[at]) for at in sorted((one, other)))
        stop = periods_between(self.table.calendar, last, last + 1, self.per).stops[0]
        return range(max(first, self.series.first), min(int(stop), self.series.end))

    def period_starts(self, steps: range) -> list[int]:
        """Those of the periods before, at the start of, at the end of and after these steps."""
        first, last = (
            periods_between(self.table.calendar, at, at + 1, self.per)
            for at in (steps[0], steps[-1])
        )
        return [
            2 * first.starts[0] - first.stops[0],
            first.starts[0],
            last.starts[0],
            last.stops[0],
        ]

    def words_for_past(self, index: int) -> list[str]:
        position = int(self.past.positions[index])
        words = [self.title(position), self.written(self.past.values[index])]
        states = {"filled in": self.filled, "set aside": self.set_aside, "unusual": self.kept}
        words += [state for state, points in states.items() if points.at(position) is not None]
        for name, points in (("expected", self.expected), ("forecast then", self.backtest)):
            if (value := points.at(position)) is not None:
                words.append(f"{name} {self.written(value)}")
        return words


def history_curves(table: Table, node: Node, series: Series, before: Curves | None) -> Curves:
    """A series by step, with no forecast. A long history is not worked out again from `before`."""
    if before and before.per == "step" and before.series is series:
        return Curves(table, node, "step", series, before.past, before.filled)
    past = Points(series.positions(), series.history())
    return Curves(table, node, "step", series, past, past.where(np.isnan(series.values)))


def plan_curves(plan: PlanForecast, node: Node, per: Per, before: Curves | None) -> Curves:
    """A node that has a forecast."""
    forecast = plan.forecast(node)
    if per == "step":
        curves = history_curves(plan.table, node, forecast.series, before)
        curves.ahead, curves.plan = forecast.positions, forecast.bands
        curves.model = plan.forecasts[node].bands[POINT]
        curves.backtest, curves.last_year = _backtest(forecast), _last_year(forecast, curves.past)
        stops, ends = curves.past.positions + 1, curves.ahead + 1
    else:
        periods, values = plan.past(node, per)
        # Part periods at either end have no figure. Gaps between others are filled.
        is_known = np.isfinite(values)
        inner = np.maximum.accumulate(is_known) & np.maximum.accumulate(is_known[::-1])[::-1]
        past = Points(periods.starts[inner], interpolated(values[inner]))
        curves = Curves(plan.table, node, per, forecast.series, past, past.where(~is_known[inner]))
        figures, stop = plan.figures(node, per), int(forecast.positions[-1]) + 1
        ahead = periods_between(forecast.calendar, int(forecast.positions[0]), stop, per)
        count = len(ahead.starts)
        is_cut_short = forecast.series.kind == "amount" and ahead.stops[-1] > stop
        if is_cut_short and count > 1:
            count -= 1  # Beside whole periods it would look like a collapse.
        elif is_cut_short:
            curves.part_title = figures.titles[0]
            curves.same_part = _first_steps(forecast.series, past.positions, stop - ahead.starts[0])
        curves.ahead, curves.plan = ahead.starts[:count], figures.plan[:, :count]
        curves.model = figures.model[POINT, :count]
        known = Points(curves.ahead, figures.last_year[:count])
        curves.last_year = known.where(np.isfinite(known.values))
        stops, ends = periods.stops[inner], np.minimum(ahead.stops[:count], stop)
    curves.forecast = forecast
    spans = (steps_of(forecast.calendar, each) for each in plan.overrides if each.node == node)
    own = {(each.start, each.stop) for each in spans}
    is_own = [span in own for span in zip(curves.ahead.tolist(), ends.tolist(), strict=True)]
    curves.overrides = Points(curves.ahead, curves.plan[POINT]).where(np.array(is_own, bool))
    _add_anomalies(curves, forecast.anomalies, stops)
    return curves


def _first_steps(series: Series, starts: np.ndarray, steps: int) -> Points:
    """The sum of so many steps from each of these positions."""
    history = series.history()
    return Points(
        starts, np.array([history[at : at + steps].sum() for at in starts - series.first])
    )


def _add_anomalies(curves: Curves, anomalies: Sequence[Anomaly], stops: np.ndarray) -> None:
    """Put each unusual value on the point whose period holds it."""
    past = curves.past
    if not anomalies or not len(stops):
        return
    # After a change of level every value is unusual, and only the first is news.
    runs = [(each, 1 if _is_new_level(each) else each.stop - each.start) for each in anomalies]
    steps = np.concatenate([each.start + np.arange(count) for each, count in runs])
    misses = np.concatenate([(each.expected - each.values)[:count] for each, count in runs])
    is_aside = np.concatenate([np.full(count, each.set_aside) for each, count in runs])
    inside = (steps >= past.positions[0]) & (steps < stops[-1]) & np.isfinite(misses)
    points = np.searchsorted(past.positions, steps[inside], side="right") - 1
    aside = np.unique(points[is_aside[inside]])
    curves.set_aside, curves.kept = past.where(aside), past.where(np.setdiff1d(points, aside))
    if curves.per == "step" or curves.series.kind == "amount":
        distinct, which = np.unique(points, return_inverse=True)
        found = past.where(distinct)
        curves.expected = Points(found.positions, found.values + np.bincount(which, misses[inside]))


def _is_new_level(anomaly: Anomaly) -> bool:
    return anomaly.kind == "change of level" and not anomaly.set_aside


def _backtest(forecast: Forecast) -> Points:
    """Forecasts from the past, the latest for each step, with a NaN where the line breaks."""
    test, series = forecast.backtest, forecast.series
    if not test:
        return _NONE
    start = min(test.origins)
    values = np.full(len(series.values) - start, np.nan)
    for origin, bands in zip(test.origins, test.forecasts, strict=True):
        points = bands[POINT, : len(series.values) - origin]
        values[origin - start : origin - start + len(points)] = points
    known = np.isfinite(values)
    return Points(series.positions(start), values).where(known | np.roll(known, 1))


def _last_year(forecast: Forecast, past: Points) -> Points:
    """What happened a year before each step, over the forecast and the stretch before it."""
    series = forecast.series
    if (before := forecast.calendar.year_before(series.end)) is None:
        return _NONE
    steps = np.arange(series.end - 2 * len(forecast.positions), forecast.positions[-1] + 1)
    earlier = steps - (series.end - before) - series.first
    known = (earlier >= 0) & (earlier < len(past.values))
    return Points(steps[known], past.values[earlier[known]])
