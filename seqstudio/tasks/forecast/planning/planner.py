"""Forecasting a plan: its series and totals, reconciled so that all levels add up."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.series import MarkedSpan, Table
from seqstudio.tasks.forecast.effects import estimate_effects
from seqstudio.tasks.forecast.forecaster import Forecaster
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.hierarchy import Hierarchy, node_of
from seqstudio.tasks.forecast.planning.plan import Mark, Node
from seqstudio.tasks.forecast.planning.reconciliation import reconciled
from seqstudio.tasks.forecast.planning.totals import past_errors, sum_forecasts
from seqstudio.tasks.forecast.results import Forecast, ForecastRequest


def with_marks(table: Table, marks: Sequence[Mark], before: Table | None = None) -> Table:
    """The table as it was read, with the marks on its series.

    A series whose marks are as they were in `before` stays that object, and so keeps its
    cached forecasts.
    """
    position, series = table.calendar.position, []
    for index, each in enumerate(table.series):
        spans = each.marks + tuple(
            MarkedSpan(position(mark.first), position(mark.last) + 1, mark.typical, mark.typical)
            for mark in marks
            if mark.node.holds(node_of(each))
        )
        known = before.series[index] if before else each
        series.append(known if known.marks == spans else replace(each, marks=spans))
    return replace(table, series=series)


def series_plan(table: Table, forecasts: Sequence[Forecast]) -> PlanForecast:
    """The series that have been forecast so far, with no totals, to show while the rest are."""
    return PlanForecast(Hierarchy(table, False), {node_of(each.series): each for each in forecasts})


def forecast_plan(
    method: Forecaster,
    request: ForecastRequest,
    monitor: Monitor,
    totals: bool = True,
    before: PlanForecast | None = None,
) -> PlanForecast:
    """Forecast all of the table. Each series' own forecast is reported before it is reconciled.

    `before` is a forecast by the same method for the same horizon. Whatever it holds of series
    that have not changed is used again.
    """
    method, hierarchy = method.prepared(monitor), Hierarchy(request.table, totals)
    known = _unchanged(hierarchy, before) if before else {}
    kept = {
        node: replace(before.forecasts[node], bands=known[node])
        for node in hierarchy.leaves
        if before and node in known and (before.forecasts[node].tested or not request.backtest)
    }
    wanted = [hierarchy.history(node) for node in hierarchy.leaves if node not in kept]
    made = method.predict(replace(request, series=wanted), monitor) if wanted else []
    kept |= {node_of(each.series): each for each in made}
    effects = estimate_effects(request.table, method.horizon(request.table), request.cache)
    parts = [kept[node] for node in hierarchy.leaves]
    baselines = [
        replace(each.series, values=effects[each.series].take_out(each.typical), covariates=())
        for each in parts
    ]
    parts, own = reconciled(method, request, hierarchy, parts, baselines, effects, known, monitor)
    errors = past_errors(hierarchy, baselines)
    forecasts = sum_forecasts(hierarchy, parts, errors, monitor)
    forecasts |= dict(zip(hierarchy.leaves, parts, strict=True))
    own |= {node: each.bands for node, each in kept.items()}
    return PlanForecast(hierarchy, forecasts, unreconciled=own, effects=effects, errors=errors)


def _unchanged(hierarchy: Hierarchy, before: PlanForecast) -> Mapping[Node, np.ndarray]:
    """The unreconciled bands of the nodes whose series are the same as before."""
    return {
        node: bands
        for node, bands in before.unreconciled.items()
        if node in hierarchy.index and hierarchy.series(node) == before.hierarchy.series(node)
    }
