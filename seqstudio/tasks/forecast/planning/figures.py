"""A plan's numbers: each series and total, by any period, before and after the user's changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from seqstudio.core.wording import counted
from seqstudio.data.tables.calendars import Calendar, Months
from seqstudio.data.tables.series import Kind, Series, Table
from seqstudio.tasks.forecast.effects import Effects
from seqstudio.tasks.forecast.planning.hierarchy import Hierarchy, filled, limits
from seqstudio.tasks.forecast.planning.overrides import Target, apply_targets
from seqstudio.tasks.forecast.planning.periods import Periods, periods_between, step_titles
from seqstudio.tasks.forecast.planning.plan import DriverEdit, Node, Override, Per, Plan
from seqstudio.tasks.forecast.planning.scenarios import edited_drivers, mean_drivers
from seqstudio.tasks.forecast.planning.sums import PastErrors, sum_bands
from seqstudio.tasks.forecast.results import (
    HI80,
    HI95,
    LO80,
    LO95,
    POINT,
    Bands,
    Forecast,
    sort_bands,
)
from seqstudio.tasks.forecast.wording import span_title, step_noun

_CLOSING_KINDS: tuple[Kind, ...] = ("stock", "running total")


@dataclass(frozen=True, eq=False)
class Figures:
    """One series or total by period, with an entry for each period in every field.

    A period's figure is the sum of amounts, the mean of readings, and otherwise the last value.
    """

    times: list[str]
    """In ISO 8601."""
    titles: list[str]
    """For people. That of a period that has begun, or that the horizon cuts short, says so."""
    spans: list[tuple[str, str]]
    """The first and last step, as an `Override` of the period names them."""
    model: Bands
    """The model's own figures, with no scenario and no override."""
    before_overrides: np.ndarray
    """The model's figures under the scenario."""
    plan: Bands
    """Where overrides have moved it, its bands cover the model's and those moved along with it."""
    actual: np.ndarray
    """What has already happened of a period that has begun. The figures above include it."""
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
    scenario: str = ""
    """The name of the one that has those edits."""
    per: Per = "step"
    """The period on show. A figure for the whole horizon includes all of the first of them."""

    @property
    def table(self) -> Table:
        return self.hierarchy.table

    def adjusted(
        self, overrides: Sequence[Override], edits: Sequence[DriverEdit] = (), scenario: str = ""
    ) -> "PlanForecast":
        """The same forecasts under other overrides and another scenario."""
        return replace(self, overrides=overrides, edits=edits, scenario=scenario)

    def under(self, plan: Plan, scenario: str | None = None) -> "PlanForecast":
        """The same forecasts under a plan's overrides, and this scenario or else the one in use."""
        name = plan.scenario if scenario is None else scenario
        return self.adjusted(plan.overrides, plan.edits_of(name), name)

    def by(self, per: Per) -> "PlanForecast":
        """The same forecasts, with totals that agree with their figures by this period."""
        return self if per == self.per else replace(self, per=per)

    def forecast(self, node: Node) -> Forecast:
        """A node's forecast with the scenario and the overrides, and bands as in `Figures`."""
        own, (tried, typed) = self.forecasts[node], self._change(node)
        if not (tried.any() or typed.any()):
            return own
        return replace(own, bands=_within(_covering(own.bands + tried, typed), limits(own.series)))

    def before_overrides(self, node: Node) -> np.ndarray:
        """The model's forecast of a node under the scenario, by step."""
        return self.forecasts[node].bands[POINT] + self._change(node)[0]

    def drivers(self, node: Node) -> dict[str, np.ndarray]:
        """Each driver's values over the horizon in this scenario. Those of a total are averages."""
        return mean_drivers(self.hierarchy, self.effects, self._edited, node)

    @property
    def unmet(self) -> list[Override]:
        """The overrides that others leave no room for, as when all parts of a total are set."""
        return self._solution[1]

    def is_current(self, override: Override) -> bool:
        """Whether it applies: its series is still there, and its period ends in the horizon."""
        if override.node not in self.forecasts:
            return False
        start, stop = self._horizon(override.node)
        return start <= self.table.calendar.position(override.last) < stop

    def is_past(self, override: Override) -> bool:
        """Whether its period was over before the horizon."""
        if override.node not in self.forecasts:
            return False
        return self.table.calendar.position(override.last) < self._horizon(override.node)[0]

    def model_figure(self, override: Override) -> float:
        """The model's own figure for the period of a current override."""
        return sum(self._parts(override, self.forecasts[override.node].bands[POINT]))

    def figure_before(self, override: Override) -> float:
        """What a current override replaces: the figure with the scenario and narrower overrides."""
        return sum(self._parts_before(override))

    def wanted(self, override: Override) -> float:
        """The figure that an override asks for. A percentage is of `figure_before`."""
        if override.change is None or not self.is_current(override):
            return override.value
        happened, ahead = self._parts_before(override)
        value = happened + ahead + abs(ahead) * override.change
        return min(value, self.forecasts[override.node].series.bounds[1])

    def reached(self, node: Node) -> float:
        """The last value of a running total, which it cannot fall below."""
        return float(sum(each.values[-1] for each in self.hierarchy.series(node)))

    def absorbing(self, node: Node) -> list[Override]:
        """The fixed overrides that hold a node's series against the scenario, the largest first."""
        moved, members = np.abs(self._tried - self._points), self.hierarchy.members[node]
        sizes = {
            each: moved[self.hierarchy.members[each.node], steps.start : steps.stop].sum()
            for each, steps in self._current.items()
            if each.change is None and np.isin(self.hierarchy.members[each.node], members).any()
        }
        return sorted(filter(sizes.get, sizes), key=lambda each: -sizes[each])

    def figures(self, node: Node, per: Per = "step") -> Figures:
        """A node's figures for each period of the horizon."""
        has_actual = self.forecasts[node].series.kind not in _CLOSING_KINDS
        periods = _in_periods(self.table.calendar, *self._horizon(node), per, has_actual)
        return self._figures(node, periods)

    def whole(self, node: Node) -> Figures:
        """A node's figures for the horizon as one period."""
        return self._figures(node, _as_one_period(self.table.calendar, *self.span(node)))

    def outline(self, node: Node) -> tuple[float, float]:
        """The plan's figure for the horizon, and last year's or NaN. Quicker than `whole`."""
        own, (start, stop) = self.forecasts[node], self.span(node)
        ahead = own.bands[POINT] + sum(self._change(node))
        planned = np.append(self._happened(own.series, start), ahead)
        both = np.array([planned, self._year_before(own.series, start, stop)])
        plan, last_year = _by_period(both, np.array([0]), own.series.kind)[:, 0]
        return float(plan), float(last_year)

    def span(self, node: Node) -> tuple[int, int]:
        """The start and stop of what `whole` covers: the horizon, from its first period's start."""
        start, stop = self._horizon(node)
        if self.per != "step" and self.forecasts[node].series.kind not in _CLOSING_KINDS:
            start = int(periods_between(self.table.calendar, start, stop, self.per).starts[0])
        return start, stop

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
        begun = self._happened(own.series, int(horizon.starts[0]))
        bands = np.hstack([np.tile(begun, (len(own.bands), 1)), own.bands])
        model = _by_period(bands, starts, kind)
        if kind not in _CLOSING_KINDS and len(starts) < bands.shape[1]:
            model = self._period_bands(node, bands, starts, len(begun))
        tried, typed = (
            _by_period(np.append(0 * begun, change), starts, kind) for change in self._change(node)
        )
        actual = _by_period(np.append(begun, 0 * own.bands[POINT]), starts, kind)
        year_before = self._year_before(own.series, int(horizon.starts[0]), stop)
        spans = {(each.first, each.last): each for each in self.overrides if each.node == node}
        return Figures(
            horizon.times,
            horizon.titles,
            horizon.spans,
            _within(model, limits(own.series)),
            model[POINT] + tried,
            _within(_covering(model + tried, typed), limits(own.series)),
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

    def _change(self, node: Node) -> tuple[np.ndarray, np.ndarray]:
        """What the scenario adds to a node at each step, and what the overrides then add."""
        if not (self.overrides or self.edits):
            nothing = np.zeros(self.forecasts[node].bands.shape[1])
            return nothing, nothing
        at = self.hierarchy.index[node]
        return self._by_scenario[at], self._by_overrides[at]

    def _parts_before(self, override: Override) -> tuple[float, float]:
        if override not in self._known_parts:
            at = self.hierarchy.index[override.node]
            points = self.forecasts[override.node].bands[POINT] + self._by_scenario[at]
            if narrower := self._narrower(override):
                moved = self._solve(narrower)[0] - self._tried
                points = points + moved[self.hierarchy.members[override.node]].sum(axis=0)
            self._known_parts[override] = self._parts(override, points)
        return self._known_parts[override]

    def _narrower(self, override: Override) -> list[Override]:
        """The overrides of its node's parts, and those of its node for a part of its period."""
        node, own = override.node, self._steps(override)
        found = {
            each: steps
            for each, steps in self._current.items()
            if node.holds(each.node)
            if each.node != node
            or (own.start <= steps.start and steps.stop <= own.stop and steps != own)
        }
        # One that reaches past the period is itself shaped by the overrides out there.
        reach = {step for steps in found.values() if _overlap(steps, own) for step in steps}
        return [each for each, steps in found.items() if not reach.isdisjoint(steps)]

    def _steps(self, override: Override) -> range:
        """The steps of the horizon that an override sets. Of a running total, the increments."""
        start, kind = self._horizon(override.node)[0], self.forecasts[override.node].series.kind
        first, last = map(self.table.calendar.position, (override.first, override.last))
        first = {"stock": last, "running total": start}.get(kind, max(first, start))
        return range(first - start, last + 1 - start)

    def _parts(self, override: Override, points: np.ndarray) -> tuple[float, float]:
        """The parts of its period's figure that have happened, and that these points expect."""
        own, start = self.forecasts[override.node], self._horizon(override.node)[0]
        first, last = map(self.table.calendar.position, (override.first, override.last))
        ahead = points[max(first - start, 0) : last + 1 - start]
        if own.series.kind in _CLOSING_KINDS:
            return 0, float(ahead[-1])
        count = last + 1 - first if own.series.kind == "reading" else 1
        return float(self._happened(own.series, first).sum() / count), float(ahead.sum() / count)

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

    @cached_property
    def _tried(self) -> np.ndarray:
        """The same under the scenario."""
        points = self._points.copy()
        for index, changed in self._edited.items():
            series = self.table.series[index]
            points[index] = self.effects[series].apply(points[index], changed).clip(*limits(series))
        return points

    @cached_property
    def _by_scenario(self) -> np.ndarray:
        return self.hierarchy.sums @ (self._tried - self._points)

    @cached_property
    def _by_overrides(self) -> np.ndarray:
        return self.hierarchy.sums @ (self._solution[0] - self._tried)

    @cached_property
    def _known_parts(self) -> dict[Override, tuple[float, float]]:
        return {}

    @cached_property
    def _current(self) -> dict[Override, range]:
        return {each: self._steps(each) for each in self.overrides if self.is_current(each)}

    @cached_property
    def _solution(self) -> tuple[np.ndarray, list[Override]]:
        return self._solve(list(self._current))

    def _solve(self, overrides: Sequence[Override]) -> tuple[np.ndarray, list[Override]]:
        """The series' figures under the scenario and these overrides, and those not met."""
        series, points = self.table.series, self._tried.copy()
        targets = {each: self._target(each) for each in overrides}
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

    def _target(self, override: Override) -> Target:
        node, value, start = override.node, self.wanted(override), self._horizon(override.node)[0]
        first, last = map(self.table.calendar.position, (override.first, override.last))
        series, members = self.forecasts[node].series, self.hierarchy.members[node]
        steps = self._steps(override)
        if series.kind == "stock":
            return Target(members, steps, value)
        if series.kind == "running total":
            return Target(members, steps, value - self.reached(node), True)
        total = value * (last + 1 - first if series.kind == "reading" else 1)
        return Target(members, steps, total - self._happened(series, first).sum(), first < start)


@dataclass(frozen=True, eq=False)
class _Horizon:
    """The periods of a horizon, as `Figures` names them."""

    starts: np.ndarray
    times: list[str]
    titles: list[str]
    spans: list[tuple[str, str]]


@lru_cache(maxsize=32)
def _as_one_period(calendar: Calendar, start: int, stop: int) -> _Horizon:
    ends = np.array([start, stop - 1])
    first, last = calendar.labels(ends)
    return _Horizon(ends[:1], [first], [span_title(calendar, start, stop)], [(first, last)])


@lru_cache(maxsize=32)
def _in_periods(calendar: Calendar, start: int, stop: int, per: Per, has_actual: bool) -> _Horizon:
    """The periods from `start` to `stop`. `has_actual` if their figures include what happened."""
    periods = periods_between(calendar, start, stop, per)
    lasts, titles = np.minimum(periods.stops, stop) - 1, list(periods.titles)
    if has_actual and periods.starts[0] < start:
        titles[0] += f" (incl. {_steps_in_brief(calendar, int(periods.starts[0]), start)} actual)"
    if periods.stops[-1] > stop:
        end = f"{_up_to(calendar, int(periods.starts[-1]), stop)})"
        titles[-1] = f"{titles[-1][:-1]}, {end}" if "(" in titles[-1] else f"{titles[-1]} ({end}"
    spans = list(zip(calendar.labels(periods.starts), calendar.labels(lasts), strict=True))
    return _Horizon(periods.starts, periods.labels, titles, spans)


def _up_to(calendar: Calendar, start: int, stop: int) -> str:
    """How far a period goes that is cut short: "to May 2027", "to week of 12 Apr"."""
    [last] = step_titles(calendar, np.array([stop - 1]))
    if step_noun(calendar) != "week":
        return f"to {last}"
    # A week can begin in the month before its own, and "Apr (to 29 Mar)" makes no sense.
    return f"{'to ' * (stop - start > 1)}week of {last.rpartition(' ')[0]}"


def _steps_in_brief(calendar: Calendar, start: int, stop: int) -> str:
    """Some steps within a year: "Jan", "Jan–Feb", "17 days"."""
    if isinstance(calendar, Months):
        ends = step_titles(calendar, np.array([start, stop - 1]))
        return "–".join(dict.fromkeys(title.split()[0] for title in ends))
    return counted(stop - start, step_noun(calendar))


@lru_cache(maxsize=32)
def _year_before(calendar: Calendar, position: int) -> int | None:
    return calendar.year_before(position)


def _overlap(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop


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


def _covering(bands: Bands, change: np.ndarray) -> Bands:
    """The forecast moved by a change, with bands that cover both where they were and that move."""
    moved = bands + change
    moved[[LO80, LO95]] -= change.clip(min=0)
    moved[[HI80, HI95]] -= change.clip(max=0)
    return moved


def _within(bands: Bands, bounds: tuple[float, float]) -> Bands:
    """The bands inside the bounds. The forecast itself stays, as the user may have set it."""
    clipped = bands.clip(*bounds)
    clipped[POINT] = bands[POINT]
    return sort_bands(clipped)
