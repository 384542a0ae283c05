"""A plan's numbers: each series and total, by any period, before and after the user's changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from seqstudio.data.tables.calendars import Calendar
from seqstudio.data.tables.series import Kind, Series, Table
from seqstudio.tasks.forecast.effects import Effects
from seqstudio.tasks.forecast.planning.hierarchy import Hierarchy, filled, limits
from seqstudio.tasks.forecast.planning.overrides import Target, apply_targets
from seqstudio.tasks.forecast.planning.periods import Periods, periods_between, step_titles
from seqstudio.tasks.forecast.planning.plan import DriverEdit, Node, Override, Per
from seqstudio.tasks.forecast.planning.scenarios import edited_drivers, mean_drivers
from seqstudio.tasks.forecast.planning.sums import PastErrors, sum_bands
from seqstudio.tasks.forecast.results import POINT, Bands, Forecast, sort_bands
from seqstudio.tasks.forecast.wording import span_title

_CLOSING_KINDS: tuple[Kind, ...] = ("stock", "running total")


@dataclass(frozen=True, eq=False)
class Figures:
    """One series or total by period, with an entry for each period in every field.

    A period's figure is the sum of amounts, the mean of readings, and otherwise the last value.
    """

    times: list[str]
    """In ISO 8601."""
    titles: list[str]
    """For people. That of a period that the horizon cuts short says so."""
    spans: list[tuple[str, str]]
    """The first and last step, as an `Override` of the period names them."""
    model: Bands
    """The model's own figures, with no scenario and no override."""
    plan: Bands
    actual: np.ndarray
    """What has already happened of a period that has begun. Both figures above include it."""
    last_year: np.ndarray
    """NaN where it is not known."""
    overrides: list[Override | None]
    """That of exactly this series or total and period."""


@dataclass(frozen=True, eq=False)
class PlanForecast:
    """The forecasts of a table's series and totals, which add up. All calls are quick."""

    hierarchy: Hierarchy
    forecasts: Mapping[Node, Forecast]
    """The model's. The `series` of a total holds its summed history."""
    overrides: Sequence[Override] = ()
    edits: Sequence[DriverEdit] = ()
    unreconciled: Mapping[Node, Bands] = field(default_factory=dict)
    """The bands of each node that was forecast from its own history."""
    effects: Mapping[Series, Effects] = field(default_factory=dict)
    """Those of the table's series, from which scenarios are worked out."""
    errors: Mapping[Node, PastErrors] = field(default_factory=dict)
    """What sets the bands of each node's sums. Without it, its history as it is does."""

    @property
    def table(self) -> Table:
        return self.hierarchy.table

    def adjusted(
        self, overrides: Sequence[Override], edits: Sequence[DriverEdit] = ()
    ) -> "PlanForecast":
        """The same forecasts under other overrides and another scenario."""
        return replace(self, overrides=overrides, edits=edits)

    def forecast(self, node: Node) -> Forecast:
        """A node's forecast with the scenario and the overrides. Its bands move with it."""
        own, change = self.forecasts[node], self._change(node)
        if not change.any():
            return own
        return replace(own, bands=_within(own.bands + change, limits(own.series)))

    def drivers(self, node: Node) -> dict[str, np.ndarray]:
        """Each driver's values over the horizon in this scenario. Those of a total are averages."""
        return mean_drivers(self.hierarchy, self.effects, self._edited, node)

    @property
    def unmet(self) -> list[Override]:
        """The overrides that others leave no room for, as when all parts of a total are set."""
        return self._solution[1]

    def is_current(self, override: Override) -> bool:
        """Whether it applies: its series is still there, and its period ends in the horizon."""
        return self._target(override) is not None

    def model_figure(self, override: Override) -> float:
        """The model's own figure for the period of an override that is current."""
        own, start = self.forecasts[override.node], self._horizon(override.node)[0]
        first, last = map(self.table.calendar.position, (override.first, override.last))
        ahead = own.bands[POINT, max(first - start, 0) : last + 1 - start]
        steps = np.append(self._happened(own.series, first), ahead)
        return float(_by_period(steps, np.array([0]), own.series.kind)[0])

    def figures(self, node: Node, per: Per = "step") -> Figures:
        """A node's figures for each period of the horizon."""
        return self._figures(node, _in_periods(self.table.calendar, *self._horizon(node), per))

    def whole(self, node: Node) -> Figures:
        """A node's figures for the horizon as one period."""
        return self._figures(node, _in_periods(self.table.calendar, *self._horizon(node), None))

    def outline(self, node: Node) -> tuple[float, float]:
        """The plan's figure for the horizon, and last year's or NaN. Quicker than `whole`."""
        own, (start, stop) = self.forecasts[node], self._horizon(node)
        planned = own.bands[POINT] + self._change(node)
        both = np.array([planned, self._year_before(own.series, start, stop)])
        plan, last_year = _by_period(both, np.array([0]), own.series.kind)[:, 0]
        return float(plan), float(last_year)

    def past(self, node: Node, per: Per = "step") -> tuple[Periods, np.ndarray]:
        """The periods of a node's history, and what happened in each: NaN if not all is known."""
        series = self.hierarchy.history(node)
        periods = periods_between(self.table.calendar, series.first, series.end, per)
        start, stop = int(periods.starts[0]), int(periods.stops[-1])
        starts, history = periods.starts - start, series.history()
        known = ~np.isnan(_between(series.values, series.first, start, stop))
        values = _by_period(_between(history, series.first, start, stop), starts, series.kind)
        return periods, np.where(np.logical_or.reduceat(known, starts), values, np.nan)

    def _horizon(self, node: Node) -> tuple[int, int]:
        own = self.forecasts[node]
        start = own.series.end + own.series.gap
        return start, start + own.bands.shape[1]

    def _figures(self, node: Node, horizon: "_Horizon") -> Figures:
        own, stop = self.forecasts[node], self._horizon(node)[1]
        kind, starts = own.series.kind, horizon.starts - horizon.starts[0]
        begun, change = self._happened(own.series, int(horizon.starts[0])), self._change(node)
        bands = np.hstack([np.tile(begun, (len(own.bands), 1)), own.bands])
        model = _by_period(bands, starts, kind)
        if kind not in _CLOSING_KINDS and len(starts) < bands.shape[1]:
            model = self._period_bands(node, bands, starts, len(begun))
        plan = model + _by_period(np.append(0 * begun, change), starts, kind)
        actual = _by_period(np.append(begun, 0 * change), starts, kind)
        year_before = self._year_before(own.series, int(horizon.starts[0]), stop)
        spans = {(each.first, each.last): each for each in self.overrides if each.node == node}
        return Figures(
            horizon.times,
            horizon.titles,
            horizon.spans,
            _within(model, limits(own.series)),
            _within(plan, limits(own.series)),
            actual,
            _by_period(year_before, starts, kind),
            [spans.get(span) for span in horizon.spans],
        )

    def _period_bands(self, node: Node, bands: Bands, starts: np.ndarray, begun: int) -> Bands:
        """The bands of each period's sum or mean. The first `begun` steps have happened."""
        own = self.forecasts[node]
        errors, sums = self.errors.get(node) or PastErrors(own.typical, self.table.seasons), []
        for start, stop in zip(starts, [*starts[1:], bands.shape[1]], strict=True):
            correlation = errors.correlation(max(start - begun, 0), stop - begun)
            total = sum_bands(bands[:, start:stop].T[..., None], correlation)
            sums.append(total / (stop - start) if own.series.kind == "reading" else total)
        return np.hstack(sums)

    def _happened(self, series: Series, since: int) -> np.ndarray:
        """The values from a position up to the first forecast. Before the series began, zero."""
        start = series.end + series.gap
        if since >= start:
            return np.zeros(0)
        values = _between(filled(series, self.table.season), series.first, since, start)
        return np.nan_to_num(values, nan=series.values[0] if series.kind == "reading" else 0)

    def _year_before(self, series: Series, start: int, stop: int) -> np.ndarray:
        """For each step, the value a year earlier: what happened, or else NaN."""
        if (then := _year_before(self.table.calendar, start)) is None:
            return np.full(stop - start, np.nan)
        return _between(filled(series, self.table.season), series.first, then, then + stop - start)

    def _change(self, node: Node) -> np.ndarray:
        """What the scenario and the overrides add to a node at each step."""
        if not (self.overrides or self.edits):
            return np.zeros(self.forecasts[node].bands.shape[1])
        return self._changes[self.hierarchy.index[node]]

    @cached_property
    def _points(self) -> np.ndarray:
        """The model's forecasts, (series, steps). Zero for those that are still to be made."""
        horizon = max((each.bands.shape[1] for each in self.forecasts.values()), default=0)
        points = np.zeros((len(self.table.series), horizon))
        for node, each in self.forecasts.items():
            if not node.is_total:
                points[self.hierarchy.members[node]] = each.bands[POINT]
        return points

    @cached_property
    def _edited(self) -> dict[int, dict[str, np.ndarray]]:
        return edited_drivers(self.hierarchy, self.effects, self.edits)

    def _scenario_points(self) -> np.ndarray:
        points = self._points.copy()
        for index, changed in self._edited.items():
            series = self.table.series[index]
            points[index] = self.effects[series].apply(points[index], changed).clip(*limits(series))
        return points

    @cached_property
    def _changes(self) -> np.ndarray:
        return self.hierarchy.sums @ (self._solution[0] - self._points)

    @cached_property
    def _solution(self) -> tuple[np.ndarray, list[Override]]:
        """The series' figures under the scenario and the overrides, and the overrides not met."""
        series, points = self.table.series, self._scenario_points()
        targets = {each: target for each in self.overrides if (target := self._target(each))}
        bounds = np.tile([-np.inf, np.inf], (len(series), 1))
        for index in {index for target in targets.values() for index in target.series.tolist()}:
            bounds[index] = limits(series[index])
        # A running total is overridden by way of its increments, so that later steps follow.
        running = [index for index, each in enumerate(series) if each.kind == "running total"]
        reached = np.array([series[index].values[-1] for index in running])[:, None]
        points[running] = np.diff(points[running], prepend=reached)
        points, met = apply_targets(points, list(targets.values()), bounds)
        points[running] = reached + points[running].cumsum(axis=1)
        return points, [each for each, is_met in zip(targets, met, strict=True) if not is_met]

    def _target(self, override: Override) -> Target | None:
        if override.node not in self.forecasts:
            return None
        calendar, (start, stop) = self.table.calendar, self._horizon(override.node)
        first, last = calendar.position(override.first), calendar.position(override.last)
        if not start <= last < stop:
            return None
        series, members = (
            self.forecasts[override.node].series,
            self.hierarchy.members[override.node],
        )
        if series.kind == "stock":
            return Target(members, range(last - start, last + 1 - start), override.value)
        if series.kind == "running total":
            reached = sum(each.values[-1] for each in self.hierarchy.series(override.node))
            return Target(members, range(last + 1 - start), override.value - reached)
        total = override.value * (last + 1 - first if series.kind == "reading" else 1)
        steps = range(max(first - start, 0), last + 1 - start)
        return Target(members, steps, total - self._happened(series, first).sum(), first < start)


@dataclass(frozen=True, eq=False)
class _Horizon:
    """The periods of a horizon, as `Figures` names them."""

    starts: np.ndarray
    times: list[str]
    titles: list[str]
    spans: list[tuple[str, str]]


@lru_cache(maxsize=32)
def _in_periods(calendar: Calendar, start: int, stop: int, per: Per | None) -> _Horizon:
    """The periods from `start` to `stop`, or with no `per` one for them all."""
    if per is None:
        ends = np.array([start, stop - 1])
        first, last = calendar.labels(ends)
        return _Horizon(ends[:1], [first], [span_title(calendar, start, stop)], [(first, last)])
    periods = periods_between(calendar, start, stop, per)
    lasts, titles = np.minimum(periods.stops, stop) - 1, list(periods.titles)
    if periods.stops[-1] > stop:
        titles[-1] += f" (to {step_titles(calendar, lasts[-1:])[0]})"
    spans = list(zip(calendar.labels(periods.starts), calendar.labels(lasts), strict=True))
    return _Horizon(periods.starts, periods.labels, titles, spans)


@lru_cache(maxsize=32)
def _year_before(calendar: Calendar, position: int) -> int | None:
    return calendar.year_before(position)


def _between(values: np.ndarray, first: int, start: int, stop: int) -> np.ndarray:
    """Values that begin at position `first`, from `start` to `stop`, with NaN where they lack."""
    indices = np.arange(start, stop) - first
    inside = (indices >= 0) & (indices < len(values))
    return np.where(inside, values.take(indices, mode="clip"), np.nan)


def _by_period(values: np.ndarray, starts: np.ndarray, kind: Kind) -> np.ndarray:
    """Each period's figure, along the last axis. A period runs from its start to the next."""
    stops = np.append(starts[1:], values.shape[-1])
    if kind in _CLOSING_KINDS:
        return values[..., stops - 1]
    sums = np.add.reduceat(values, starts, axis=-1)
    return sums / (stops - starts) if kind == "reading" else sums


def _within(bands: Bands, bounds: tuple[float, float]) -> Bands:
    """The bands inside the bounds. The forecast itself stays, as the user may have set it."""
    clipped = bands.clip(*bounds)
    clipped[POINT] = bands[POINT]
    return sort_bands(clipped)
