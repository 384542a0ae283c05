"""Forecasting a plan: its series and totals, reconciled so that all levels add up."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from seqstudio.core.jobs import Monitor
from seqstudio.data.tables.series import MarkedSpan, Series, Table
from seqstudio.tasks.forecast.forecaster import Forecaster
from seqstudio.tasks.forecast.planning.figures import PlanForecast
from seqstudio.tasks.forecast.planning.hierarchy import Hierarchy, node_of
from seqstudio.tasks.forecast.planning.plan import Mark
from seqstudio.tasks.forecast.results import Forecast, ForecastRequest


def with_marks(table: Table, marks: Sequence[Mark], before: Table | None = None) -> Table:
    """The table as it was read, with the marks on its series.

    A series whose marks are as they were in `before` stays that object, and so keeps its
    cached forecasts.
    """
    position, series = table.calendar.position, []
    for index, each in enumerate(table.series):
        spans = each.marks + tuple(
            MarkedSpan(position(mark.first), position(mark.last) + 1, mark.typical)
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
    method: Forecaster, request: ForecastRequest, monitor: Monitor, totals: bool = True
) -> PlanForecast:
    """Forecast all of the table. Each series' own forecast is reported before it is reconciled."""
    hierarchy = Hierarchy(request.table, totals)
    made = method.predict(replace(request, series=None), monitor)
    forecasts = {node_of(each.series): each for each in made}
    for node in hierarchy.totals:
        parts = [made[index] for index in hierarchy.members[node]]
        first, end = min(p.series.first for p in parts), max(p.series.end for p in parts)
        values = np.zeros(end - first)
        for part in parts:
            values[part.series.positions() - first] += part.series.history()
        series = Series(hierarchy.name(node), values, first, column=node.column)
        bands = np.sum([part.bands for part in parts], axis=0)
        forecasts[node] = Forecast(series, request.table.calendar, bands, {})
    return PlanForecast(hierarchy, forecasts)
