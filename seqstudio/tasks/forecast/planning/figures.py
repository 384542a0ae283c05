"""A plan's numbers: each series and total, by any period, before and after the user's changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from seqstudio.data.tables.series import Series, Table
from seqstudio.tasks.forecast.planning.hierarchy import Hierarchy
from seqstudio.tasks.forecast.planning.overrides import Target, apply_targets
from seqstudio.tasks.forecast.planning.periods import Periods, periods_between
from seqstudio.tasks.forecast.planning.plan import DriverEdit, Node, Override, Per
from seqstudio.tasks.forecast.results import POINT, Bands, Forecast


@dataclass(frozen=True, eq=False)
class Figures:
    """One series or total by period, with an entry for each period in every field."""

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
        own, change = self.forecasts[node], self._changes[self.hierarchy.index[node]]
        return replace(own, bands=own.bands + change) if change.any() else own

    @property
    def unmet(self) -> list[Override]:
        """The overrides that others leave no room for, as when all parts of a total are set."""
        return self._solution[1]

    def is_current(self, override: Override) -> bool:
        """Whether it applies: its series is still there, and its period is in the horizon."""
        return self._target(override) is not None

    def figures(self, node: Node, per: Per = "step") -> Figures:
        model, calendar = self.forecasts[node], self.table.calendar
        start, stop = int(model.positions[0]), int(model.positions[-1]) + 1
        periods = periods_between(calendar, start, stop, per)
        stops = np.minimum(periods.stops, stop)
        spans = list(zip(calendar.labels(periods.starts), calendar.labels(stops - 1), strict=True))
        own = {(each.first, each.last): each for each in self.overrides if each.node == node}

        def summed(bands: Bands) -> Bands:
            return np.add.reduceat(bands, np.maximum(periods.starts - start, 0), axis=1)

        return Figures(
            periods.labels,
            periods.titles,
            spans,
            summed(model.bands),
            summed(self.forecast(node).bands),
            np.zeros(len(spans)),
            np.full(len(spans), np.nan),
            [own.get(span) for span in spans],
        )

    def past(self, node: Node, per: Per = "step") -> tuple[Periods, np.ndarray]:
        """The whole periods of a node's history, and what happened in each: NaN if not known."""
        series = self.forecasts[node].series
        periods = periods_between(self.table.calendar, series.first, series.end, per)
        return periods, np.add.reduceat(series.values, np.maximum(periods.starts - series.first, 0))

    @cached_property
    def _points(self) -> np.ndarray:
        horizon = max((each.bands.shape[1] for each in self.forecasts.values()), default=0)
        points = np.zeros((len(self.table.series), horizon))
        for node, each in self.forecasts.items():
            if not node.is_total:
                points[self.hierarchy.members[node]] = each.bands[POINT]
        return points

    @cached_property
    def _solution(self) -> tuple[np.ndarray, list[Override]]:
        targets = {each: target for each in self.overrides if (target := self._target(each))}
        floors = np.array([_floor(each) for each in self.table.series])
        points, met = apply_targets(self._points, list(targets.values()), floors)
        return points, [each for each, is_met in zip(targets, met, strict=True) if not is_met]

    @cached_property
    def _changes(self) -> np.ndarray:
        return self.hierarchy.sums @ (self._solution[0] - self._points)

    def _target(self, override: Override) -> Target | None:
        if not (forecast := self.forecasts.get(override.node)):
            return None
        start, calendar = int(forecast.positions[0]), self.table.calendar
        first, last = (calendar.position(each) - start for each in (override.first, override.last))
        if last < 0 or last >= len(forecast.positions):
            return None
        members = self.hierarchy.members[override.node]
        return Target(members, range(max(first, 0), last + 1), override.value)


def _floor(series: Series) -> float:
    return 0 if np.nanmin(series.values) >= 0 else -np.inf
